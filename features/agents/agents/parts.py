"""The features as an agent may use them, under the same names as on `Node`."""

from collections.abc import AsyncIterable, AsyncIterator, Sequence
from typing import Any, NoReturn

from ....base.errors import Forbidden, NotFound, TooLarge
from ....store import Event, Post, Snapshot
from ...chat.messages import Outgoing
from ...chat.presence import Discovered
from ...contract import DEFAULT_LIMIT, Order, Page, page_of
from ...core.contacts import Contact, PeerName, Trust
from ...core.delivery import QUIET, Message, no_message
from ...core.files import File, FileName, FileStatus
from ...core.places import PlaceName
from ..approvals import Approval, no_approval
from ..tasks import TYPES, Task, TaskRecord, Tasks
from .acts import write
from .inbox import AgentInbox
from .permissions import AgentPermissions

MAX_UPLOAD = 64 << 20


class _Part:
    def __init__(self, mandate: AgentPermissions) -> None:
        self._mandate, self._kit = mandate, mandate.kit


class AgentMessages(_Part):
    def __init__(self, mandate: AgentPermissions, postbag: AgentInbox) -> None:
        super().__init__(mandate)
        self.inbox = postbag.inbox

    def _event(self, id: str) -> Event:
        event = self._kit.messages.event(id)
        with self._kit.store.read() as snapshot:
            if self._mandate.is_own(snapshot, event) or self._mandate.is_readable(snapshot, event):
                return event
        raise no_message(id)

    async def send(
        self,
        to: PlaceName,
        type: str,
        body: Any,
        *,
        in_reply_to: str | None = None,
        idempotency_key: str | None = None,
        attachments: Sequence[FileName] = (),
    ) -> Message:
        if type in TYPES or type in QUIET:
            raise Forbidden(f"an agent cannot send {type} as a message: use the routes of tasks")
        item = Outgoing(
            to=to if isinstance(to, str) else self._kit.places.get(to).id,
            type=type,
            body=body,
            in_reply_to=in_reply_to and self._event(in_reply_to).id.hex(),
            idempotency_key=idempotency_key,
            attachments=attachments,
        )
        event = await write(self._mandate, item, "agent.sent", None)
        return self._kit.messages.get(event.id.hex())

    async def _given(self, page: Page[Message]) -> Page[Message]:
        me = self._mandate.me
        await self._mandate.has_read({m.author if m.to == me else m.to for m in page.items})
        # What is void may be a thief's, and must not instruct an agent.
        return Page(items=[m for m in page.items if not m.void], next=page.next)

    async def get(self, id: str) -> Message:
        event = self._kit.messages.event(id)
        with self._kit.store.read() as snapshot:
            if not self._mandate.is_readable(snapshot, event):
                raise no_message(id)
        return (await self._given(Page(items=[self._kit.messages.get(id)], next=None))).items[0]

    async def conversation(
        self,
        peer: PlaceName,
        *,
        order: Order = "asc",
        unread: bool = False,
        after: str | None = None,
        limit: int = DEFAULT_LIMIT,
    ) -> Page[Message]:
        if unread:
            raise Forbidden("what is unread is the owner's own: ask for the inbox")
        place = await self._mandate.reading(peer)
        page = self._kit.messages.conversation(place.id, order=order, after=after, limit=limit)
        return await self._given(page)

    async def search(
        self,
        query: str,
        *,
        peer: PlaceName | None = None,
        after: str | None = None,
        limit: int = DEFAULT_LIMIT,
    ) -> Page[Message]:
        mandate = self._mandate
        places = [await mandate.reading(peer)] if peer else self._kit.places.trusted()
        readable = [*filter(mandate.may_read, places)]
        page = await self._kit.messages.search_in(readable, query, after, limit)
        # Mail may have been given meanwhile.
        if not all(map(mandate.may_read, readable)):
            return await self.search(query, peer=peer, after=after, limit=limit)
        return await self._given(page)


class AgentContacts(_Part):
    def known(self) -> Sequence[str]:
        records = self._kit.contacts.people.records
        heard = (peer for peer in sorted(records) if records[peer].trust is not Trust.BLOCKED)
        return [*filter(self._mandate.knows, heard)]

    def get(self, peer: PeerName) -> Contact:
        place, _ = self._mandate.place(peer)
        if not place or place.id not in self.known():
            raise NotFound("no peer in this agent's scope is called that")
        private = {"rules": dict[str, str](), "introduced_by": None}
        return self._kit.contacts.get(place.id).model_copy(update=private)

    def list(self, *, after: str | None = None, limit: int = DEFAULT_LIMIT) -> Page[Contact]:
        page = page_of(self.known(), str, after, limit)
        return Page(items=[*map(self.get, page.items)], next=page.next)

    async def add(self, link: str, alias: str | None = None) -> NoReturn:
        address, detail = self._kit.contacts.address_in(link), {"link": link, "alias": alias}
        await self._mandate.ask(
            "befriend", detail, "making a friend needs approval", address, detail
        )


class AgentPresence(_Part):
    def discover(
        self, query: str = "", *, after: str | None = None, limit: int = DEFAULT_LIMIT
    ) -> Page[Discovered]:
        direct = self._kit.contacts.people.direct()
        known = [peer for peer in AgentContacts(self._mandate).known() if peer in direct]
        peers = [] if self._mandate.agent.sensitivity == "public" else known
        return self._kit.presence.discover_among(peers, query, after, limit)


class AgentTasks(Tasks):
    def __init__(self, mandate: AgentPermissions) -> None:
        kit, self._mandate = mandate.kit, mandate
        super().__init__(kit.store, kit.contacts, kit.messages, kit.audit)

    def _is_visible(self, snapshot: Snapshot, found: TaskRecord) -> bool:
        return self._mandate.may_recall(snapshot, found.request)

    def _is_known(self, snapshot: Snapshot, found: TaskRecord) -> bool:
        return self._mandate.is_own(snapshot, found.request)

    def present(self, snapshot: Snapshot, found: TaskRecord) -> Task:
        """Of one that it may not read now it is told only the state, so that it can finish it."""
        task = super().present(snapshot, found)
        if self._is_visible(snapshot, found):
            return task
        kept = task.model_dump(include={"id", "state", "version", "created_at", "expires_at"})
        blank = dict.fromkeys(("agent", "to_agent", "tool", "args", "context", "parent"))
        texts = dict.fromkeys(("author", "to", "title", "description"), "")
        return Task.model_validate({**kept, **blank, **texts, "attachments": [], "subtasks": []})

    async def _send(
        self, item: Outgoing, action: str | None, found: TaskRecord | None, *beside: Post
    ) -> Event:
        return await write(self._mandate, item, action, found, *beside)


class AgentFiles(_Part):
    async def add(
        self,
        source: bytes | AsyncIterable[bytes],
        *,
        name: str | None = None,
        type: str | None = None,
    ) -> File:
        """Each MiB counts as a write. It can be attached only with approval."""
        mandate = self._mandate
        if not mandate.trail.has_room(mandate.agent.rate, mandate.now):
            raise Forbidden("this agent is past its hourly rate: try later")
        mandate.trail.spent += 1
        pieces = source if isinstance(source, bytes) else _limited(source)
        file = await self._kit.files.add(pieces, name=name, type=type)
        mandate.trail.spent += file.size >> 20
        return file

    def get(self, file: FileName) -> FileStatus:
        """By its whole id, and under the name that it has in a message which may be read."""
        said = self._mandate.file((file if isinstance(file, str) else file.id).strip().lower())
        labels = {"name": said.name, "type": said.type}
        return self._kit.files.get(said.id.hex()).model_copy(update=labels)

    def read(
        self, file: FileName, start: int = 0, end: int | None = None, *, wait: float = 10
    ) -> AsyncIterator[bytes]:
        return self._kit.files.read(self.get(file), start, end, wait=wait)

    async def propose(self, to: str, path: str, sensitivity: str, summary: str | None) -> NoReturn:
        """The path is looked up only on approval, so it learns nothing of what the vault holds."""
        place, _ = self._mandate.place(to)
        detail = {
            "to": place.id if place else to,
            "path": path,
            "sensitivity": sensitivity,
            "summary": summary,
        }
        await self._mandate.ask(
            "share",
            detail | {"to": to},
            "sharing a file needs approval",
            place and place.id,
            detail,
        )


async def _limited(pieces: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    size = 0
    async for piece in pieces:
        if (size := size + len(piece)) > MAX_UPLOAD:
            raise TooLarge(f"an agent's file is at most {MAX_UPLOAD:,} bytes")
        yield piece


class AgentApprovals(_Part):
    def get(self, id: str) -> Approval:
        """Only how it stands."""
        if (entry := self._kit.approvals.entry(id)).asker != self._mandate.box.name:
            raise no_approval(id)
        found = self._kit.approvals.get(entry.id)
        error = found.error and "it could not be done"
        return found.model_copy(update={"peer": None, "detail": None, "error": error})
