"""Healing a home's logs and files, by itself and on request."""

from collections.abc import Callable, Sequence

from ...base.errors import Forbidden
from ...store import Store
from ...store.abandoning import abandon, own_damaged_keys
from ...sync import Healer, Replicator
from .values import Repaired


class Repairs:
    """Runs the healer of a node's own home, with its peers and its mailboxes."""

    def __init__(
        self, store: Store, replicators: Sequence[Replicator], has_owner_key: Callable[[], object]
    ) -> None:
        self._store, self._replicators, self._has_owner_key = store, replicators, has_owner_key
        self._healer = Healer(store.mender, replicators)
        self._healer.scrubbers += store.blobs.verify, store.views_check.scrub
        self.run = self._healer.run

    def damaged(self) -> list[str]:
        """The places that are known to be damaged, and are not yet healed."""
        store = self._store
        files = (f"file {blob.attachment.id.hex()[:8]}" for blob in store.blobs.known_damage())
        menders = store.mender, *store.hosted
        return [*(each.place for m in menders for each in m.logs.known_damage()), *files]

    async def repair(self, *, give_up: bool = False) -> Repaired:
        """Try every way to heal the logs now. With `give_up`, go on without what stays damaged."""
        store, lost = self._store, 0
        await store.verify()
        await store.logs.review()
        await store.blobs.verify()
        await store.verify_hosted()
        found = len(self.damaged())
        for mender in store.hosted:  # its own healer asks the devices that connect
            await mender.mend()
            await mender.correct()
        await self._healer.heal(is_last_resort=True)
        if give_up and store.logs.damage:
            lost = await self._give_up()
        return Repaired(found=found, lost=lost, damaged=self.damaged())

    async def _give_up(self) -> int:
        store, peers = self._store, self._replicators[0]
        if store.logs.key in own_damaged_keys(store) and not self._has_owner_key():
            raise Forbidden(
                "giving up entries of this device's own log takes a new device key: write your "
                f"recovery phrase into {store.directory / 'owner.key'} first"
            )
        # Connections count on a run never to shrink.
        was_paused = peers.paused
        peers.pause()
        try:
            return await abandon(store)
        finally:
            peers.pause(was_paused)
