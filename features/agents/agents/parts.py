"""The features as an agent may use them, under the same names as on `Node`."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence
from typing import Any, NoReturn

from ....base.errors import Forbidden, NotFound, TooLarge
from ....store import Event, Post, Snapshot
from ...chat.messages import Outgoing
from ...chat.presence import Discovered
from ...contract import reference_to
from ...contract.pages import DEFAULT_LIMIT, Order, Page, page_of
from ...core.contacts import Contact, PeerName, Trust
from ...core.delivery import QUIET, Message, no_message
from ...core.files import File, FileName, FileStatus
from ...core.identity import Me
from ...core.places import PlaceName
from ..approvals import Approval, no_approval
from ..tasks import TYPES, Task, TaskRecord, Tasks, TaskTable
from .inbox import AgentInbox
from .permissions import AgentPermissions
from .writing import write

MAX_UPLOAD = 64 << 20


class AgentPart:
    """One attribute of an `AgentView`. Its methods take what those of the node's part take."""

    def __init__(self, permissions: AgentPermissions) -> None:
        self._permissions, self._owner = permissions, permissions.owner


class AgentIdentity(AgentPart):
    """Who the agent's owner is."""

    def get(self) -> Me:
        return self._owner.identity.get()


class AgentMessages(AgentPart):
    """The agent's mail, and the conversations that it may read and write."""

    def __init__(self, permissions: AgentPermissions, inbox: AgentInbox) -> None:
        super().__init__(permissions)
        self.inbox = inbox.inbox

    def _event(self, id: str) -> Event:
        permissions, event = self._permissions, self._owner.messages.event(id)
        with self._owner.store.read() as snapshot:
            if permissions.is_own(snapshot, event) or permissions.is_readable(snapshot, event):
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
            to=to if isinstance(to, str) else self._owner.places.get(to).id,
            type=type,
            body=body,
            in_reply_to=in_reply_to and self._event(in_reply_to).id.hex(),
            idempotency_key=idempotency_key,
            attachments=attachments,
        )
        event = await write(self._permissions, item, "agent.sent", None)
        return self._owner.messages.get(event.id.hex())

    async def _given(self, page: Page[Message]) -> Page[Message]:
        me = self._permissions.me
        await self._permissions.has_read({m.author if m.to == me else m.to for m in page.items})
        # What is void may be a thief's, and must not instruct an agent.
        return Page(items=[m for m in page.items if not m.void], next=page.next)

    async def get(self, id: str) -> Message:
        event = self._owner.messages.event(id)
        with self._owner.store.read() as snapshot:
            if not self._permissions.is_readable(snapshot, event):
                raise no_message(id)
        return (await self._given(Page(items=[self._owner.messages.get(id)], next=None))).items[0]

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
        place = await self._permissions.reading(peer)
        page = self._owner.history.conversation(place.id, order=order, after=after, limit=limit)
        return await self._given(page)

    async def search(
        self,
        query: str,
        *,
        peer: PlaceName | None = None,
        after: str | None = None,
        limit: int = DEFAULT_LIMIT,
    ) -> Page[Message]:
        permissions = self._permissions
        places = [await permissions.reading(peer)] if peer else self._owner.places.trusted()
        readable = [*filter(permissions.may_read, places)]
        page = await self._owner.search.search_in(readable, query, after, limit)
        # Mail may have been given meanwhile.
        if not all(map(permissions.may_read, readable)):
            return await self.search(query, peer=peer, after=after, limit=limit)
        return await self._given(page)


class AgentContacts(AgentPart):
    """The contacts whom the agent may know of."""

    def known(self) -> Sequence[str]:
        records = self._owner.contacts.people.records
        heard = (peer for peer in sorted(records) if records[peer].trust is not Trust.BLOCKED)
        return [*filter(self._permissions.knows, heard)]

    def get(self, peer: PeerName) -> Contact:
        place, _ = self._permissions.place(peer)
        if not place or place.id not in self.known():
            raise NotFound("no peer in this agent's scope is called that")
        private = {"rules": dict[str, str](), "introduced_by": None}
        return self._owner.contacts.get(place.id).model_copy(update=private)

    def list(self, *, after: str | None = None, limit: int = DEFAULT_LIMIT) -> Page[Contact]:
        page = page_of(self.known(), str, after, limit)
        return Page(items=[*map(self.get, page.items)], next=page.next)

    async def add(self, link: str, alias: str | None = None) -> NoReturn:
        address, detail = self._owner.contacts.address_in(link), {"link": link, "alias": alias}
        await self._permissions.ask(
            "befriend", detail, "making a friend needs approval", address, detail
        )


class AgentPresence(AgentPart):
    """What those contacts offer."""

    def discover(
        self, query: str = "", *, after: str | None = None, limit: int = DEFAULT_LIMIT
    ) -> Page[Discovered]:
        direct = self._owner.contacts.people.direct()
        known = [peer for peer in AgentContacts(self._permissions).known() if peer in direct]
        peers = [] if self._permissions.agent.sensitivity == "public" else known
        return self._owner.presence.discover_among(peers, query, after, limit)


class AgentTasks(Tasks):
    """The agent's own tasks. Each token has one of these, and no hook of it is connected."""

    def __init__(self, permissions: AgentPermissions) -> None:
        owner, self._permissions = permissions.owner, permissions
        super().__init__(owner.store, owner.contacts, owner.messages, owner.audit)

    def _is_visible(self, snapshot: Snapshot, found: TaskRecord) -> bool:
        return self._permissions.may_recall(snapshot, found.request)

    def _is_known(self, snapshot: Snapshot, found: TaskRecord) -> bool:
        return self._permissions.is_own(snapshot, found.request)

    def present(
        self, snapshot: Snapshot, found: TaskRecord, among: Iterable[TaskTable] | None = None
    ) -> Task:
        """A task that the agent may not read now shows only its state, so it can be finished."""
        task = super().present(snapshot, found, among)
        if self._is_visible(snapshot, found):
            return task
        kept = task.model_dump(include={"id", "state", "version", "created_at", "expires_at"})
        blank = dict.fromkeys(("agent", "to_agent", "tool", "args", "context", "parent"))
        texts = dict.fromkeys(("author", "to", "title", "description"), "")
        return Task.model_validate({**kept, **blank, **texts, "attachments": [], "subtasks": []})

    async def _send(
        self, item: Outgoing, action: str | None, found: TaskRecord | None, *beside: Post
    ) -> Event:
        return await write(self._permissions, item, action, found, *beside)


class AgentFiles(AgentPart):
    """The files in messages that the agent may read, and those that it adds."""

    async def add(
        self,
        source: bytes | AsyncIterable[bytes],
        *,
        name: str | None = None,
        type: str | None = None,
    ) -> File:
        """Each MiB counts as a write. The file can be attached only with approval."""
        self._permissions.spend()
        pieces = source if isinstance(source, bytes) else _limited(source)
        file = await self._owner.files.add(pieces, name=name, type=type)
        self._permissions.trail.spent += file.size >> 20
        return file

    def get(self, file: FileName) -> FileStatus:
        """A file by its whole id, under the name that it has in a message which may be read."""
        said = self._permissions.file(reference_to(file).strip().lower())
        labels = {"name": said.name, "type": said.type}
        return self._owner.files.get(said.id.hex()).model_copy(update=labels)

    def read(
        self, file: FileName, start: int = 0, end: int | None = None, *, wait: float = 10
    ) -> AsyncIterator[bytes]:
        return self._owner.files.read(self.get(file), start, end, wait=wait)

    async def propose(self, to: str, path: str, sensitivity: str, summary: str | None) -> NoReturn:
        """The path is looked up only on approval, so the agent learns nothing of the vault."""
        place, _ = self._permissions.place(to)
        typed = {"to": to, "path": path, "sensitivity": sensitivity, "summary": summary}
        detail = typed | {"to": place.id if place else to}
        reason, peer = "sharing a file needs approval", place and place.id
        await self._permissions.ask("share", typed, reason, peer, detail)


async def _limited(pieces: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    size = 0
    async for piece in pieces:
        if (size := size + len(piece)) > MAX_UPLOAD:
            raise TooLarge(f"an agent's file is at most {MAX_UPLOAD:,} bytes")
        yield piece


class AgentApprovals(AgentPart):
    """How the agent's own requests for approval stand, and nothing of what they hold."""

    def get(self, id: str) -> Approval:
        if (entry := self._owner.approvals.entry(id)).asker != self._permissions.box.name:
            raise no_approval(id)
        found = self._owner.approvals.get(entry.id)
        error = found.error and "it could not be done"
        return found.model_copy(update={"peer": None, "detail": None, "error": error})
