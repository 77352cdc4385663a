"""Acting on takeovers: keeping a retired key's duties, and standing down when replaced."""

from ...store import Channel, Event, Kind, Store, Topic, View
from ...store.channels import CERTIFICATES
from ...store.takeover import TAKEOVERS
from ..contract import (
    Address,
    Feature,
    Service,
    Stream,
    Table,
    TypedProjection,
    Value,
    on_change,
    reacts_to,
)


class Claim(Value):
    """Says that a device's duties have passed to another."""

    device: Address
    by: Address


CLAIMS = Stream(TAKEOVERS, [Kind.PUBLIC], {"claim": Claim})
_BY_DEVICE = Table("claims", Claim)


class Claims(TypedProjection):
    """The newest claim on each device."""

    name = "takeovers"
    events = CLAIMS
    version = 3

    def update(self, event: Event, body: Claim, view: View) -> None:
        _BY_DEVICE(view)[body.device] = body


class TakeoverHandler(Service):
    """Keeps `store.takeovers` up to date, and writes what follows from it."""

    def __init__(self, store: Store) -> None:
        self._store, self._takeovers, self._is_loaded = store, store.takeovers, False

    @on_change(first=True)
    def _notice(self, topics: set[Topic]) -> None:
        if not self._is_loaded or any(topic.stream == TAKEOVERS for topic in topics):
            with self._store.read() as snapshot:
                claims = _BY_DEVICE(snapshot.view(Claims, Channel.public(self._store.me).id))
                self._takeovers.load({each.device: each.by for each in claims.values()})
            self._is_loaded = True
            self._store.wake_reactors()

    @reacts_to(CERTIFICATES)
    async def _settle(self, _: object) -> None:
        # Under a key that was taken over, whatever is set up here would go to the other machine.
        if self._takeovers.is_replaced:
            await self._store.logs.retire()
            await self._store.succession.ensure("was taken over from by another machine")
        await self._store.write(*map(self._takeovers.claim, self._takeovers.unclaimed))


FEATURE = Feature("takeovers", events=[CLAIMS], projections=[Claims], services=[TakeoverHandler])
