"""Acting on the owner's answers. Only the device that asked does so."""

from collections.abc import Sequence
from dataclasses import dataclass

from ....base.errors import KithError, StoreFailed
from ....store import Channel, Post, Store
from ...contract import Service, reacts_to
from .approvals import Approvals
from .queue import APPROVALS, BEGUN, ApprovalEntry, Decided, Done, Listing, Proposed


@dataclass(eq=False)
class ApprovalPerformer(Service):
    """Does what was approved, and audits each answer that did not hold."""

    _store: Store
    _approvals: Approvals

    def _here(self, listing: Listing) -> Sequence[tuple[ApprovalEntry, Proposed]]:
        """Those of a list on which this device acts."""
        with self._store.read() as snapshot:
            table = self._approvals.table(snapshot)
            return [
                (e, table.asked(e)) for e in table.listed(listing) if self._store.is_here(e.device)
            ]

    @reacts_to(APPROVALS)
    async def _perform(self, _: object) -> None:
        for entry, asked in self._here("due"):
            perform = self._approvals.perform.by_key.get(asked.kind)
            if perform and (decided := await self._begin(entry.id)):
                try:
                    done = Done(result=await perform(asked, decided, entry.id))
                except StoreFailed:
                    raise
                except KithError as error:
                    done = Done(error=str(error))
                await self._store.write(self._approvals.reply(entry, done))

    async def _begin(self, id: str) -> Decided | None:
        """The decision to act on, once nothing can undo it. None if it is no longer approved."""
        # A refusal may be stored, and not yet in the views.
        heads, own = self._store.logs.heads, Channel.own(self._store.me)
        await self._store.engine.reach([run for run in heads if run.channel == own.id])
        async with self._approvals.deciding:
            if (entry := self._approvals.entry(id)).state != "approved" or not entry.decided:
                return None
            if not entry.begun:
                await self._store.write(self._approvals.reply(entry, entry.decided, BEGUN))
            return entry.decided

    @reacts_to(APPROVALS)
    async def _settle_overruled(self, _: object) -> None:
        """A refusal that came too late still ends what the approval left in force."""
        for entry, asked in self._here("overruled"):
            posts = [self._approvals.note("overruled", asked, entry.id, once=entry.overruled)]
            if (entry.begun and not entry.done) or self._is_written(posts[0]):
                continue
            if entry.begun and entry.overruled == "refused":
                posts += await self._approvals.withdraw(asked, entry.begun)
            await self._store.write(*posts)

    def _is_written(self, post: Post) -> bool:
        id = self._store.id_of(post)
        with self._store.read() as snapshot:
            return snapshot.timeline.get(id) is not None
