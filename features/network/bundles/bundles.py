"""Syncing with a peer through a file, under the same policy as over a connection."""

import os
from collections.abc import Iterable, Iterator
from typing import IO

import trio

from ....base.errors import Forbidden, Invalid
from ....base.progress import Job
from ....crypto import from_did
from ....store import Batch, Channel, Run, Store
from ....store.log import Quota
from ....sync import Bundle, Peer, Standing, write_bundle
from ...contract import Feature, Service, operation
from ...core.access import Access, Credential
from ...core.contacts import Contacts, PeerName
from ...core.resealing import Resealer
from ..connections import Network
from .values import ImportedBundle


class Bundles(Service):
    """Syncs with a peer through a file, where there is no connection."""

    part = "bundles"

    def __init__(
        self, store: Store, contacts: Contacts, access: Access, network: Network, resealer: Resealer
    ) -> None:
        self._resealer = resealer
        self._store, self._contacts, self._access, self._network = store, contacts, access, network

    @operation()
    async def export(self, peer: PeerName) -> Iterator[bytes]:
        """Export all that is shared with a peer, as the pieces of a bundle file."""
        address = self._contacts.resolve(peer, writing=True)
        if address == self._store.me:
            raise Invalid("a bundle is for someone else: name a contact")
        # So that it carries the acks and answers that are due.
        await self._store.settle()
        await self._resealer.reseal({address})
        await self._store.logs.check_whole(self._access.held_for(address))
        return self._pieces(address)

    def _pieces(self, address: str) -> Iterator[bytes]:
        logs, runs = self._store.logs, self._access.held_for(address)
        credential = self._access.credential_for(address)
        with self._store.jobs.track("export", sum(logs.head(run).taken for run in runs)) as job:
            for piece in write_bundle(logs, runs, credential, from_did(address)):
                job.done = min(job.total, job.done + len(piece))
                yield piece

    @operation()
    async def import_(self, file: IO[bytes]) -> ImportedBundle:
        """Check a whole bundle file, and only then store what is new in it."""
        size, store = file.seek(0, os.SEEK_END), self._store
        bundle = Bundle(file)
        amounts: dict[Run, Quota] = {}
        with store.jobs.track("check", size) as job:
            for batch in bundle.check():
                before = amounts.get(batch.run, Quota(0, 0))
                amounts[batch.run] = Quota(batch.next, before.bytes + len(batch.span.records))
                job.done = file.tell()
                await trio.lowlevel.checkpoint()
        owner, new = self._admit(bundle, amounts), 0
        await self._heal_from(bundle, amounts)
        with store.jobs.track("import", size) as job:
            # An invitation or an act in the file can make runs welcome that came before it.
            while taken := await self._take_all(bundle, file, job):
                new += taken
        if new:  # or it may be older than what is known
            self._network.meet([bundle.sender])
            await store.settle()
        return ImportedBundle(
            address=owner, entries=sum(a.entries for a in amounts.values()), new=new
        )

    async def _heal_from(self, bundle: Bundle, runs: Iterable[Run]) -> None:
        logs, mender = self._store.logs, self._store.mender
        if await logs.survey(run for run in runs if run in logs.heads):
            await mender.mend()
            for batch in bundle.batches():
                if batch.run in logs.damage:
                    await mender.take(batch.verify())
            await mender.mend()

    async def _take_all(self, bundle: Bundle, file: IO[bytes], job: Job) -> int:
        new = 0
        for batch in bundle.batches():
            new += await self._take(bundle.sender, batch)
            job.done = max(job.done, file.tell())
        await self._store.settle()
        return new

    def _admit(self, bundle: Bundle, amounts: dict[Run, Quota]) -> str:
        """The sender's owner, if they may send this much."""
        if bundle.recipient != from_did(self._store.me):
            raise Invalid("this bundle is for someone else: ask for one exported for you")
        sender = bundle.sender
        if self._access.standing(sender) is Standing.REFUSED or self._access.is_revoked(sender):
            raise Forbidden(
                "this bundle's sender is blocked or revoked, or the requests list is full: "
                "see `kith contacts` and `kith requests`"
            )
        owner = Credential.of(bundle.sender).owner
        theirs = Channel.public(owner).id, Channel.between(self._store.me, owner).id
        for run, amount in amounts.items():
            quota = self._access.quota(bundle.sender, run)
            is_past = amount.entries > quota.entries or amount.bytes > quota.bytes
            if is_past and run.channel in theirs:
                raise Forbidden(
                    f"this bundle holds more than a stranger may send: if you know them, "
                    f"run `kith add {owner}` first"
                )
        return owner

    async def _take(self, sender: Peer, batch: Batch) -> int:
        logs, run = self._store.logs, batch.run
        if not self._access.shares(sender, run) or logs.is_closed(run.log):
            return 0
        head, quota = logs.head(run), self._access.quota(sender, run)
        self._access.heard(sender, run, batch.next)
        is_old = (
            batch.next < head.count and not head.lacking and batch.checkpoint == head.checkpoint
        )
        # The run may have become welcome only since its first batch went by.
        if is_old or batch.span.first >= max(head.count, 1) or batch.next > quota.entries:
            return 0
        verified, before = batch.verify(), head.count
        self._access.vet(sender, batch)
        await logs.stored(logs.queue_batch(verified, quota))
        # One batch at a time, which keeps the progress true and shows whose a new log is.
        await self._store.engine.reach([run])
        return logs.head(run).count - before


FEATURE = Feature("bundles", services=[Bundles])
