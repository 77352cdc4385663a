"""Asking the owner, who may answer on any device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import trio
from pydantic import Field

from ....base.errors import Conflict, Forbidden, Invalid, NotFound
from ....store import Channel, Event, Post, Snapshot, Store
from ....store.channels import Arrival
from ...contract import AGENT, OWNER, Service, Value, find, multiport, operation, port, provides
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, paged, place_cursor
from ...core.audit import AuditTrail
from ...core.delivery import Deliveries
from ...core.files import Files
from ...core.news import News
from ...knowledge.folders import Shares
from .queue import APPROVALS, ASKED, BEGUN, ApprovalEntry, ApprovalTable, Decided, Done, Proposed
from .values import Approval

# Of one peer, or of one agent's token.
MAX_PENDING = 50
# How long `approve` waits for the deed. A call may have nobody to take it, so it gets less.
_ACTING_SECONDS, _STARTING_SECONDS = 10, 2


@dataclass(eq=False)
class Approvals(Service):
    """What waits for the owner's answer, and what came of each."""

    part = "approvals"

    _store: Store
    _files: Files
    _audit: AuditTrail
    _shares: Shares
    _deliveries: Deliveries

    def __post_init__(self) -> None:
        self.deciding = trio.Lock()  # held from reading how an approval stands until changing it

    @multiport
    async def perform(self, asked: Proposed, decided: Decided, id: str, /) -> str | None:
        """Does what was approved, and returns what came of it. It may be repeated after a crash.

        Keyed by kind. For a kind with no provider, `fulfilment` is written along with the deed.
        """

    @port
    async def withdraw(self, asked: Proposed, decided: Decided, /) -> Sequence[Post]:
        """Ends what an approval left in force, by the posts that it returns. It may be repeated."""
        return []

    @port
    def was_done(self, snapshot: Snapshot, id: str, /) -> bool:
        """Whether the call with that id was done. The owner can do one by hand on any device."""
        return False

    def table(self, snapshot: Snapshot) -> ApprovalTable:
        return ApprovalTable(snapshot, self._store.me)

    def about(self, subject: str) -> ApprovalEntry | None:
        with self._store.read() as snapshot:
            return self.table(snapshot).about(subject)

    async def ask(self, asked: Proposed) -> ApprovalEntry:
        """A peer's request is asked about once. An agent may ask again when the last is over."""
        async with self.deciding:
            if (entry := self.about(asked.subject)) and entry.state != "closed":
                is_past = entry.done or entry.state == "refused"
                if not (asked.token and is_past):
                    return entry
            with self._store.read() as snapshot:
                theirs = self.table(snapshot).open_of(asked.token or asked.peer or "")
                waiting = sum(each.state == "pending" for each in theirs)
            if waiting >= MAX_PENDING:
                raise Forbidden(f"{MAX_PENDING} requests already wait for the owner: try later")
            # Two devices that ask the same make one event.
            key = f"{asked.subject} {entry and entry.id}"
            post = APPROVALS.post(Channel.own(self._store.me), asked)._replace(idempotency_key=key)
            noted = self.note("asked", asked, None)
            return self.entry((await self._store.write(post, noted))[0].id.hex())

    def note(self, what: str, asked: Proposed, id: str | None, once: object = None) -> Post:
        fields = {"peer": asked.peer, "agent": asked.agent, "subject": id}
        return self._audit.post(
            f"approval.{what}", once=once, **fields, detail=f"{asked.kind}: {asked.reason}"
        )

    def entry(self, id: str) -> ApprovalEntry:
        with self._store.read() as snapshot:
            event = find(snapshot, id, lambda e: (e.stream, e.type) == (APPROVALS.name, ASKED))
            if entry := event and self.table(snapshot).entry(event.id):
                return entry
        raise no_approval(id)

    def _present(self, snapshot: Snapshot, entry: ApprovalEntry) -> Approval:
        event = snapshot.timeline.get(bytes.fromhex(entry.id))
        assert event
        asked = Proposed.model_validate(event.body)
        is_refused_call = (asked.kind, entry.state) == ("call", "refused")
        if is_refused_call and self.was_done(snapshot, asked.subject):
            entry = entry.model_copy(update={"done": Done()})
        fields: dict[str, Any] = dict(asked) | dict(entry.done or ())
        # A peer's text is not copied, so that erasing it erases it here too.
        if not asked.token and (cause := snapshot.timeline.get(bytes.fromhex(asked.subject))):
            fields["detail"] = self._deliveries.present(snapshot, [cause])[0].model_dump(
                mode="json"
            )
        elif self._is_taken_back(snapshot, asked, entry):
            fields["detail"] = None
        fields |= {"asked_at": event.time, "decided_at": entry.decided_at}
        fields["overruled"] = entry.overruled
        return Approval(**fields, id=entry.id, state=entry.state, done=bool(entry.done))

    def _is_taken_back(self, snapshot: Snapshot, asked: Proposed, entry: ApprovalEntry) -> bool:
        """Whether the message that came of it has been erased."""
        if asked.kind not in ("send", "share"):
            return False
        ids = [entry.done and entry.done.result, *(each.sent for each, _ in entry.decisions)]
        sent = (find(snapshot, id, lambda _: True) for id in ids if id)
        return any(each and each.erased for each in sent)

    @operation("GET /approvals/{approval}", OWNER | AGENT, id="get_approval")
    def get(self, id: str) -> Approval:
        """Show an approval. An agent is told only how its own stand."""
        entry = self.entry(id)
        with self._store.read() as snapshot:
            return self._present(snapshot, entry)

    @operation("GET /approvals", OWNER, id="list_approvals")
    def list(
        self, *, all: bool = False, after: After = None, limit: Limit = DEFAULT_LIMIT
    ) -> Page[Approval]:
        """List the approvals that wait, oldest first; or with `all` every one, newest first."""
        with self._store.read() as snapshot:
            entries = self.table(snapshot).listed("all" if all else "pending", place_cursor(after))
            rows = ((entry.place, self._present(snapshot, entry)) for entry in entries)
            items, cursor = paged(rows, limit, lambda item: len(str(item.detail)))
        return Page(items=items, next=cursor)

    @operation("POST /approvals/{approval}/approve", OWNER, id="approve", body="Approving")
    async def approve(
        self,
        id: str,
        *,
        always: Annotated[
            bool, Field(description="Also put the peer in the agent's scope")
        ] = False,
        file: Annotated[
            str | None, Field(description="For a proposal to share: a file held here")
        ] = None,
    ) -> Approval:
        """Approve a request, which is then done. A `file` is shared instead of the vault's."""
        approval = self.get(id)
        if approval.kind == "share" and file is None:
            file = await self._shares.as_file(approval.detail["path"])
        if (approval.kind == "share") != (file is not None):
            raise Invalid(
                "--file is for a proposal to share"
                if file
                else "the vault has no such file to share: name one with --file PATH"
            )
        if always and not (approval.kind == "send" and approval.peer):
            raise Invalid("--always is for an agent's message to a peer: see `kith policy`")
        held = file and self._files.attachments([file])[0].id.hex()
        entry = await self._decide(id, Decided(state="approved", always=always, file=held))
        if self._store.is_here(entry.device):
            seconds = _ACTING_SECONDS if approval.kind in self.perform.by_key else _STARTING_SECONDS
            with trio.move_on_after(seconds):
                await self._store.engine.stepped.until(lambda: self._is_over(entry.id))
        return self.get(entry.id)

    def _is_over(self, id: str) -> bool:
        return bool((entry := self.entry(id)).done) or entry.state != "approved"

    @operation("POST /approvals/{approval}/refuse", OWNER, id="refuse")
    async def refuse(self, id: str) -> Approval:
        """Refuse a request, even an approved one that has yet to be acted on.

        The caller of a tool is told. A message stays among the requests.
        """
        return self.get((await self._decide(id, Decided(state="refused"))).id)

    def closing(self, entry: ApprovalEntry | None, *, sent: str | None = None) -> Sequence[Post]:
        """Says that there is no longer anything to decide, or to do."""
        closed = Decided(state="closed", sent=sent)
        return [self.reply(entry, closed)] if entry and entry.is_open else []

    def fulfilment(self, entry: ApprovalEntry | None) -> Sequence[Post]:
        """For one commit with the deed. That closes an approval which it no longer needed."""
        if entry and entry.state == "approved" and not entry.done:
            return [self.reply(entry, Done())]
        return self.closing(entry)

    def reply(self, entry: ApprovalEntry, body: Decided | Done, type: str | None = None) -> Post:
        post = APPROVALS.post(Channel.own(self._store.me), body, type=type)
        return post._replace(reply_to=bytes.fromhex(entry.id))

    async def _decide(self, id: str, decided: Decided) -> ApprovalEntry:
        async with self.deciding:
            if (entry := self.entry(id)).fulfils(decided):
                return entry
            if not entry.is_open:
                state = "approved and acted on" if entry.state == "approved" else entry.state
                raise Conflict(f"that one is {state} already: see `kith approvals --all`")
            with self._store.read() as snapshot:
                noted = self.note(decided.state, self.table(snapshot).asked(entry), entry.id)
            await self._store.write(self.reply(entry, decided), noted)
        return entry

    @provides(News.describe, APPROVALS.name)
    def _describe(self, snapshot: Snapshot, _: Arrival, event: Event) -> tuple[str, Value] | None:
        entry = self.table(snapshot).entry(event.reply_to or event.id)
        if not entry or event.type == BEGUN:  # its `done` follows
            return None
        return "approval", self._present(snapshot, entry)


def no_approval(id: str) -> NotFound:
    return NotFound(f"no approval has the id {id[:70]!r}: see `kith approvals`")
