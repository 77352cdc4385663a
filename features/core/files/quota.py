"""How much of the disk the files that are fetched from others may take."""

from pydantic import Field

from ....store import Channel, Event, Kind, Store, View
from ....store.channels.attachments import Attachment
from ...contract import Stream, Table, TypedProjection, Value
from .values import Space

_DEFAULT_QUOTA = 16 << 30
# A file takes at least a block of the disk, and a task while it is fetched.
_LEAST_COST = 64 << 10


class Quota(Value):
    """Sets the quota of the device that writes it."""

    bytes: int = Field(ge=0, lt=1 << 64)


QUOTAS = Stream("kith.files", [Kind.SELF], {"quota": Quota})
_BY_DEVICE = Table("quotas", int)


class Quotas(TypedProjection):
    """Each device's newest quota."""

    name = "quotas"
    events = QUOTAS
    version = 2

    def update(self, event: Event, body: Quota, view: View) -> None:
        _BY_DEVICE(view)[event.log] = body.bytes


def cost_of(attachment: Attachment) -> int:
    return max(_LEAST_COST, attachment.size)


def space_in(store: Store) -> Space:
    """A device that has set no quota has the one that it set under a former key."""
    with store.read() as snapshot:
        quotas = _BY_DEVICE(snapshot.view(Quotas, Channel.own(store.me).id))
        chosen = [quotas[log] for log in (store.logs.own, *store.former) if log in quotas]
    used = sum(cost_of(blob.attachment) for blob in store.blobs.held.values() if not blob.is_own)
    return Space(quota=chosen[0] if chosen else _DEFAULT_QUOTA, used=used)
