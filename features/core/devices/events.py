"""The links and the names of the owner's devices, as stored."""

from ....store import Event, Kind, View
from ...contract import Address, Stream, Table, TypedProjection, Value
from ..tickets import IssuedTicket


class DeviceLink(IssuedTicket):
    """A link for one new device."""

    device: Address  # which alone decides on it, also if an heir posts this again
    owner_key: bool
    used: bool = False


class DeviceName(Value):
    """What a device is called, and whether it was given the owner key."""

    device: Address
    name: str
    owner_key: bool


DEVICES = Stream[DeviceLink | DeviceName](
    "kith.devices", [Kind.SELF], {"link": DeviceLink, "device": DeviceName}
)
LINKS = Table("links", DeviceLink)  # by device and digest
NAMES = Table("names", DeviceName)  # by device


class OwnDevices(TypedProjection):
    """The newest state of each link, and the newest name of each device."""

    name = "devices"
    events = DEVICES
    version = 3

    def update(self, event: Event, body: DeviceLink | DeviceName, view: View) -> None:
        if isinstance(body, DeviceLink):
            LINKS(view)[body.device, body.digest] = body
        else:
            NAMES(view)[body.device] = body
