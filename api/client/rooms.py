"""The methods of `Client.rooms` that are not generated."""

from ...features.contract import reference_to
from ...features.core.contacts import PeerName
from ...features.core.rooms import Room, RoomName
from ..generated.client import rooms as generated
from .transport import segment


class Rooms(generated.Rooms):
    """Groups, and who is in them."""

    def appoint(self, room: RoomName, peer: PeerName, *, admin: bool = True) -> Room:
        """Make a member an admin, or an ordinary member again. Only the creator can."""
        path = f"/rooms/{segment(reference_to(room))}/admins/{segment(reference_to(peer))}"
        return Room.model_validate_json(self._http.request("PUT" if admin else "DELETE", path))
