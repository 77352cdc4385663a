"""Notes as an agent may read them: what its sensitivity allows, and each whom it may be obeying."""

from ....base.errors import Forbidden, Invalid
from ...contract import MAX_LIMIT
from ...core.contacts import PeerName
from ...knowledge.asking import DEADLINE_SECONDS, EVERYONE, Asked, PassageResults
from ...knowledge.vault import Note
from ...knowledge.vault.query import Query
from ...knowledge.vault.visibility import OWNER, Viewer, Viewers
from .permissions import AgentPermissions
from .trail import PRIVATE_NOTES


class AgentKnowledge:
    def __init__(self, mandate: AgentPermissions) -> None:
        self._mandate, self._knowledge = mandate, mandate.kit.knowledge

    def _viewers(self) -> Viewers:
        mandate, clearance = self._mandate, self._mandate.agent.sensitivity
        own = OWNER if clearance == "private" else Viewers([Viewer(clearance)])
        return own.union(*map(mandate.kit.vault.viewers_of, mandate.audience))

    async def _has_read_own(self) -> None:
        """Before any of it is read. After private notes, `auto` lets it write to nobody."""
        mandate = self._mandate
        noted = mandate.note(
            "agent.read", peer=mandate.me, detail="vault", once=int(mandate.now // 60)
        )
        await mandate.kit.store.write(noted)
        if self._viewers() == OWNER and PRIVATE_NOTES not in mandate.trail.dealt_with:
            mandate.trail.dealt_with.add(PRIVATE_NOTES)
            await mandate.box.save()

    def _is_own(self, peer: PeerName | None) -> bool:
        place = None if peer in (None, EVERYONE) else self._mandate.place(peer)[0]
        return peer is None or bool(place and place.id == self._mandate.me)

    async def _asking(self, peer: PeerName) -> list[str]:
        """A question carries its words out, so it is a write; and the answer is for the owner."""
        mandate, places = self._mandate, self._mandate.kit.places
        named = places.trusted() if peer == EVERYONE else [mandate.place(peer)[0]]
        peers = [each.id for each in named if each and mandate.may_ask(each)]
        if not peers:
            raise Forbidden("that is outside this agent's scope: it may ask no such contact now")
        if not mandate.trail.has_room(mandate.agent.rate, mandate.now):
            raise Forbidden("this agent is past its hourly rate: try later")
        mandate.trail.spent += 1
        mandate.trail.consulted |= {*peers}
        once = int(mandate.now // 60)
        await mandate.kit.store.write(
            *(mandate.note("agent.asked", peer=p, once=once) for p in peers)
        )
        await mandate.box.save()
        return peers

    def _check_still(self, peers: list[str]) -> None:
        if any(not self._mandate.audience <= {peer} for peer in peers):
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
            if self._mandate.kit.vault.settings.current:
                await self._has_read_own()
                hits = await self._knowledge.answers.search(self._viewers, asked, limit)
            return PassageResults(
                items=hits, next=None, peers=[Asked(peer=self._mandate.me, state="answered")]
            )
        found = await self._knowledge.among(
            peers := await self._asking(peer), query, limit, timeout
        )
        self._check_still(peers)
        if peer != EVERYONE:
            self._knowledge.check(found.peers[0])
        return found

    async def note(
        self, path: str, *, peer: PeerName | None = None, timeout: float = DEADLINE_SECONDS
    ) -> Note:
        if peer is None or self._is_own(peer):
            await self._has_read_own()
            return await self._knowledge.answers.note(self._viewers, path)
        if peer == EVERYONE:
            raise Invalid("a note is read from one contact: name them")
        peers = await self._asking(peer)
        note = await self._knowledge.note(path, peer=peers[0], timeout=timeout)
        self._check_still(peers)
        return note
