"""Acting on takeovers: keeping a retired key's duties, and standing down when replaced."""

from ...store import Store, Topic
from ...store.channels import CERTIFICATES
from ...store.takeover import TAKEOVERS
from ..contract import Feature, Service


class TakeoverHandler(Service):
    """Keeps `store.takeovers` up to date, and writes what follows from it."""

    def __init__(self, store: Store) -> None:
        self._store, self._takeovers, self._is_loaded = store, store.takeovers, False
        store.engine.projections.append(store.takeovers)
        store.engine.listeners.insert(0, self._notice)
        store.react(self._settle, CERTIFICATES)

    def _notice(self, topics: set[Topic]) -> None:
        if not self._is_loaded or any(topic.stream == TAKEOVERS for topic in topics):
            with self._store.read() as snapshot:
                self._takeovers.load(snapshot)
            self._is_loaded = True
            self._store.wake_reactors()

    async def _settle(self, _: object) -> None:
        # Under a key that was taken over, whatever is set up here would go to the other machine.
        if self._takeovers.is_replaced:
            await self._store.logs.retire()
            await self._store.succession.ensure("was taken over from by another machine")
        await self._store.write(*map(self._takeovers.claim, self._takeovers.unclaimed))


FEATURE = Feature("takeovers", services=[TakeoverHandler])
