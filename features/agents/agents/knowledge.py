"""Notes as an agent may read them: what its sensitivity allows, and what its audience may read."""

from ....base.errors import Forbidden, Invalid
from ...contract.pages import MAX_LIMIT
from ...core.contacts import PeerName
from ...knowledge.asking import DEADLINE_SECONDS, EVERYONE, Asked, PassageResults
from ...knowledge.vault import OWNER, Note, Query, Viewer, Viewers
from .parts import AgentPart
from .trail import PRIVATE_NOTES


class AgentKnowledge(AgentPart):
    """Searching and reading notes, in the owner's vault and in contacts'."""

    def _viewers(self) -> Viewers:
        permissions, clearance = self._permissions, self._permissions.agent.sensitivity
        own = OWNER if clearance == "private" else Viewers([Viewer(clearance)])
        return own.union(*map(self._owner.vault.viewers_of, permissions.audience))

    async def _has_read_own(self) -> None:
        """Record a reading of the owner's vault. After private notes, `auto` admits no peer."""
        permissions = self._permissions
        await permissions.audit("agent.read", [permissions.me], "vault")
        if self._viewers() == OWNER and PRIVATE_NOTES not in permissions.trail.dealt_with:
            permissions.trail.dealt_with.add(PRIVATE_NOTES)
            await permissions.box.save()

    def _is_own(self, peer: PeerName | None) -> bool:
        place = None if peer in (None, EVERYONE) else self._permissions.place(peer)[0]
        return peer is None or bool(place and place.id == self._permissions.me)

    async def _asking(self, peer: PeerName) -> list[str]:
        """A question carries its words out, so it is a write; and the answer is for the owner."""
        permissions, places = self._permissions, self._owner.places
        named = places.trusted() if peer == EVERYONE else [permissions.place(peer)[0]]
        peers = [each.id for each in named if each and permissions.may_ask(each)]
        if not peers:
            raise Forbidden("that is outside this agent's scope: it may ask no such contact now")
        permissions.spend()
        permissions.trail.consulted |= {*peers}
        await permissions.audit("agent.asked", peers)
        await permissions.box.save()
        return peers

    def _check_still(self, peers: list[str]) -> None:
        if any(not self._permissions.audience <= {peer} for peer in peers):
            raise Forbidden("mail has come meanwhile, from one for whom that answer is not meant")

    async def search(
        self,
        query: str,
        *,
        peer: PeerName | None = None,
        timeout: float = DEADLINE_SECONDS,
        after: str | None = None,
        limit: int = 20,
    ) -> PassageResults:
        if after is not None or not 0 < limit <= MAX_LIMIT:
            raise Invalid(f"an agent gets one page, with a limit from 1 to {MAX_LIMIT}")
        asked = Query(query)
        if peer is None or self._is_own(peer):
            hits = []
            if self._owner.vault.settings.current:
                await self._has_read_own()
                hits = await self._owner.knowledge.answers.search(self._viewers, asked, limit)
            return PassageResults(
                items=hits, next=None, peers=[Asked(peer=self._permissions.me, state="answered")]
            )
        peers = await self._asking(peer)
        found = await self._owner.knowledge.among(peers, query, limit, timeout)
        self._check_still(peers)
        if peer != EVERYONE:
            self._owner.knowledge.check(found.peers[0])
        return found

    async def note(
        self, path: str, *, peer: PeerName | None = None, timeout: float = DEADLINE_SECONDS
    ) -> Note:
        if peer is None or self._is_own(peer):
            await self._has_read_own()
            return await self._owner.knowledge.answers.note(self._viewers, path)
        if peer == EVERYONE:
            raise Invalid("a note is read from one contact: name them")
        peers = await self._asking(peer)
        note = await self._owner.knowledge.note(path, peer=peers[0], timeout=timeout)
        self._check_still(peers)
        return note
