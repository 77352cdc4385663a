"""The methods of `Client.knowledge` that are not generated."""

from collections.abc import Sequence

from ...features.contract import reference_to
from ...features.core.contacts import PeerName
from ...features.knowledge.asking import DEADLINE_SECONDS, EVERYONE, Answer, PassageResults
from ...features.knowledge.vault import (
    Note,
)
from ..generated.client import knowledge as generated
from .transport import escaped


class Knowledge(generated.Knowledge):
    def search(
        self,
        query: str,
        *,
        peer: PeerName | None = None,
        timeout: float = DEADLINE_SECONDS,
        after: str | None = None,
        limit: int | None = None,
    ) -> PassageResults:
        given = {"q": query, "peer": peer and reference_to(peer), "timeout": timeout}
        return self._call(PassageResults, "GET", "/knowledge", **given, after=after, limit=limit)

    def note(
        self, path: str, *, peer: PeerName | None = None, timeout: float = DEADLINE_SECONDS
    ) -> Note:
        given = {"peer": peer and reference_to(peer), "timeout": timeout}
        return self._call(Note, "GET", f"/notes/{escaped(path)}", **given)

    def ask(
        self,
        question: str,
        *,
        peers: Sequence[PeerName] = (EVERYONE,),
        timeout: float = DEADLINE_SECONDS,
        limit: int = 8,
    ) -> Answer:
        names = peers if isinstance(peers, str) else [*map(reference_to, peers)]
        body = {"question": question, "peers": names, "timeout": timeout, "limit": limit}
        return self._call(Answer, "POST", "/ask", body)
