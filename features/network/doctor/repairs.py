"""Healing a home's logs and files, by itself and on request."""

from typing import Annotated

from ....base.errors import Forbidden
from ....store import Channel, Store, abandoning
from ....store.channels import is_room, room_of
from ....store.channels.envelope import time_of
from ....sync import Healer
from ...contract import IN_QUERY, OWNER, Service, Setup, background_task, operation
from ...core.peers import Peers
from ...core.rooms import name_of_room
from ..mailboxes import MailboxReplicator
from .values import Loss, Repaired


class Repairs(Service):
    """Runs the healer of a node's own home, with its peers and its mailboxes."""

    part = "doctor"

    def __init__(self, store: Store, setup: Setup, peers: Peers, mail: MailboxReplicator) -> None:
        self._store, self._peers, self._has_owner_key = store, peers, setup.owner
        scrubbers = store.blobs.verify, store.views_check.scrub
        self._healer = Healer(store.mender, [peers, mail], scrubbers)

    @background_task()
    async def _heal(self) -> None:
        await self._healer.run()

    def damaged(self) -> list[str]:
        """The places that are known to be damaged, and are not yet healed."""
        store = self._store
        files = (f"file {blob.attachment.id.hex()[:8]}" for blob in store.blobs.known_damage())
        menders = store.mender, *store.hosted
        return [*(each.place for m in menders for each in m.logs.known_damage()), *files]

    @operation("POST /repair", OWNER, id="repair")
    async def repair(self, *, give_up: Annotated[bool, IN_QUERY] = False) -> Repaired:
        """Try every way to heal the logs now. With `give_up`, go on without what stays damaged."""
        store, losses = self._store, list[Loss]()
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
            losses = [self._located(each) for each in await self._give_up()]
        lost = sum(each.entries for each in losses)
        return Repaired(found=found, lost=lost, losses=losses, damaged=self.damaged())

    def _located(self, loss: abandoning.Loss) -> Loss:
        (log, channel), me = loss.run, self._store.me
        with self._store.read() as snapshot:
            author, owners = snapshot.directory.author(log), snapshot.directory.owners()
            events = snapshot.timeline.within(channel)
            copies = (copy for event in events for copy in snapshot.timeline.copies(event))
            before = (copy for copy in copies if copy.log == log and copy.seq < loss.seq)
            last = max(before, key=lambda copy: copy.seq, default=None)
        others = (owner for owner in owners if Channel.between(me, owner).id == channel)
        conversation = name_of_room(room_of(channel)) if is_room(channel) else next(others, None)
        after = time_of(last.sent_at) if last else None
        return Loss(entries=loss.entries, author=author, conversation=conversation, after=after)

    async def _give_up(self) -> list[abandoning.Loss]:
        store, peers = self._store, self._peers
        if store.logs.key in abandoning.own_damaged_keys(store) and not self._has_owner_key():
            raise Forbidden(
                "giving up entries of this device's own log takes a new device key: write your "
                f"recovery phrase into {store.directory / 'owner.key'} first"
            )
        # Connections count on a run never to shrink.
        was_paused = peers.paused
        peers.pause()
        try:
            return await abandoning.abandon(store)
        finally:
            peers.pause(was_paused)
