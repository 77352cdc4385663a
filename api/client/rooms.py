"""The methods of `Client.rooms` that are not generated."""

from collections.abc import Sequence

from ...features.contract import Page, reference_to
from ...features.core.contacts import PeerName
from ...features.core.rooms import Member, Room, RoomName, RoomState
from ...features.core.tickets import WEEK_SECONDS, Invitation
from ..generated.client import rooms as generated
from .transport import segment


def path_of(room: RoomName) -> str:
    return f"/rooms/{segment(reference_to(room))}"


class Rooms(generated.Rooms):
    def create(
        self, name: str, members: Sequence[PeerName] = (), *, shared_history: bool = True
    ) -> Room:
        listed = members if isinstance(members, str) else [*map(reference_to, members)]
        new = {"name": name, "members": listed, "shared_history": shared_history}
        return self._call(Room, "POST", "/rooms", new)

    def invite(self, room: RoomName, peer: PeerName) -> Room:
        return self._call(Room, "POST", f"{path_of(room)}/members", {"address": reference_to(peer)})

    def link(
        self,
        room: RoomName,
        *,
        uses: int = 1,
        expires_in: int = WEEK_SECONDS,
        advertise: Sequence[str] = (),
    ) -> Invitation:
        options = {"uses": uses, "expires_in": expires_in, "advertise": advertise}
        return self._call(Invitation, "POST", f"{path_of(room)}/links", options)

    def join(self, link: str) -> Room:
        return self._call(Room, "POST", "/rooms/join", {"link": link})

    def accept(self, room: RoomName) -> Room:
        return self._call(Room, "POST", f"{path_of(room)}/accept")

    def leave(self, room: RoomName) -> Room:
        return self._call(Room, "POST", f"{path_of(room)}/leave")

    def remove(self, room: RoomName, peer: PeerName, *, keep_later: bool = False) -> Room:
        return self._call(
            Room,
            "DELETE",
            f"{path_of(room)}/members/{segment(reference_to(peer))}",
            keep_later=keep_later,
        )

    def appoint(self, room: RoomName, peer: PeerName, *, admin: bool = True) -> Room:
        path = f"{path_of(room)}/admins/{segment(reference_to(peer))}"
        return self._call(Room, "PUT" if admin else "DELETE", path)

    def get(self, room: RoomName) -> Room:
        return self._call(Room, "GET", path_of(room))

    def members(
        self, room: RoomName, *, after: str | None = None, limit: int | None = None
    ) -> Page[Member]:
        return self._call(Page[Member], "GET", f"{path_of(room)}/members", after=after, limit=limit)

    def list(
        self,
        *,
        state: RoomState | str = "joined",
        after: str | None = None,
        limit: int | None = None,
    ) -> Page[Room]:
        return self._call(Page[Room], "GET", "/rooms", state=state, after=after, limit=limit)
