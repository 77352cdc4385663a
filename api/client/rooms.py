"""Rooms and their documents over HTTP."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ...features.contacts import PeerName
from ...features.documents import Change, Doc, Draft, Heads, Operation, Ops, Patched, parse_ops
from ...features.pages import Order, Page
from ...features.rooms import Member, Room, RoomName, RoomState
from ...features.tickets import WEEK_SECONDS, Invitation
from .transport import Part, name_of, segment


def _room(room: RoomName) -> str:
    return f"/rooms/{segment(name_of(room))}"


class Rooms(Part):
    def create(
        self, name: str, members: Sequence[PeerName] = (), *, shared_history: bool = True
    ) -> Room:
        listed = members if isinstance(members, str) else [*map(name_of, members)]
        new = {"name": name, "members": listed, "shared_history": shared_history}
        return self._call(Room, "POST", "/rooms", new)

    def invite(self, room: RoomName, peer: PeerName) -> Room:
        return self._call(Room, "POST", f"{_room(room)}/members", {"address": name_of(peer)})

    def link(
        self,
        room: RoomName,
        *,
        uses: int = 1,
        expires_in: int = WEEK_SECONDS,
        advertise: Sequence[str] = (),
    ) -> Invitation:
        options = {"uses": uses, "expires_in": expires_in, "advertise": advertise}
        return self._call(Invitation, "POST", f"{_room(room)}/links", options)

    def join(self, link: str) -> Room:
        return self._call(Room, "POST", "/rooms/join", {"link": link})

    def accept(self, room: RoomName) -> Room:
        return self._call(Room, "POST", f"{_room(room)}/accept")

    def leave(self, room: RoomName) -> Room:
        return self._call(Room, "POST", f"{_room(room)}/leave")

    def remove(self, room: RoomName, peer: PeerName) -> Room:
        return self._call(Room, "DELETE", f"{_room(room)}/members/{segment(name_of(peer))}")

    def appoint(self, room: RoomName, peer: PeerName, *, admin: bool = True) -> Room:
        path = f"{_room(room)}/admins/{segment(name_of(peer))}"
        return self._call(Room, "PUT" if admin else "DELETE", path)

    def get(self, room: RoomName) -> Room:
        return self._call(Room, "GET", _room(room))

    def members(
        self, room: RoomName, *, after: str | None = None, limit: int | None = None
    ) -> Page[Member]:
        return self._call(Page[Member], "GET", f"{_room(room)}/members", after=after, limit=limit)

    def list(
        self,
        *,
        state: RoomState | str = "joined",
        after: str | None = None,
        limit: int | None = None,
    ) -> Page[Room]:
        return self._call(Page[Room], "GET", "/rooms", state=state, after=after, limit=limit)


def _checked(ops: Ops) -> list[Any]:
    """Refused here if `json` would quietly change one."""
    parse_ops(ops)
    return [op.model_dump(exclude_unset=True) if isinstance(op, Operation) else op for op in ops]


class Documents(Part):
    def get(self, room: RoomName, *, heads: Heads | None = None) -> Doc:
        at = None if heads is None else ",".join(heads)
        return self._call(Doc, "GET", f"{_room(room)}/doc", heads=at)

    def patch(self, room: RoomName, ops: Ops, *, heads: Heads | None = None) -> Patched:
        patch = {"ops": _checked(ops), "heads": heads}
        return self._call(Patched, "PATCH", f"{_room(room)}/doc", patch)

    def patch_batch(
        self, room: RoomName, patches: Sequence[Ops], *, heads: Heads | None = None
    ) -> list[Patched]:
        batch = {"patches": [*map(_checked, patches)], "heads": heads}
        return self._call(Page[Patched], "POST", f"{_room(room)}/doc/batch", batch).items

    @contextmanager
    def edit(self, room: RoomName) -> Generator[Draft]:
        found = self._call(Room, "GET", _room(room))
        doc = self.get(found)
        yield (draft := Draft(doc.value, None, []))
        self.patch(found, draft.ops, heads=doc.heads)

    def follow(self, room: RoomName) -> Iterator[Doc]:
        for _, _, data in self._http.events(f"{_room(room)}/doc/events", {}):
            yield Doc.model_validate_json(data)

    def export(self, room: RoomName) -> bytes:
        return self._http.get(f"{_room(room)}/doc.automerge")

    def history(
        self,
        room: RoomName,
        *,
        order: Order = "asc",
        after: str | None = None,
        limit: int | None = None,
    ) -> Page[Change]:
        path = f"{_room(room)}/doc/history"
        return self._call(Page[Change], "GET", path, order=order, after=after, limit=limit)
