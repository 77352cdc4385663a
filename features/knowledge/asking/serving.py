"""Answering peers. Neither a question nor its answer is logged."""

from collections import deque
from contextlib import suppress

import trio
from pydantic import Field, ValidationError

from ....base.errors import NotFound
from ....sync import Peer
from ....sync.frames import MAX_FRAME
from ...contract import Service, Value, provides
from ...core.access import Access, Credential
from ...core.contacts import Contacts, Trust
from ...core.peers import Peers
from ...core.policy import Action
from ..vault import NOBODY, STRANGER, Answers, Hit, Note, Query, Vault, Viewers

TOPIC = "knowledge"
MAX_HITS = 50
# At six bytes of JSON for a character, it still fits a frame.
_MAX_TEXT = 300_000
_MAX_LISTED = 500
# So many questions in so many seconds. Keys cost nothing, so strangers are also limited together.
ONE_STRANGER, ALL_STRANGERS, ONE_CONTACT = ((5, 60), (50, 3600)), ((120, 60),), ((600, 60),)


class Question(Value):
    """What a peer asks for: a search, or else a note."""

    search: str | None = None
    limit: int = Field(default=10, ge=1, le=MAX_HITS)
    note: str = ""


class PeerReply(Value):
    """What a peer is answered."""

    hits: list[Hit] = Field(default=[], max_length=MAX_HITS)
    note: Note | None = None
    limited: bool = False


class RateLimiter:
    """Counts each asker's questions in sliding windows."""

    def __init__(self) -> None:
        self._times: dict[str, deque[float]] = {}  # the latest to ask last

    def admit(self, limits: dict[str, tuple[tuple[int, int], ...]]) -> bool:
        """Whether a question is within every limit. One that is refused does not count."""
        now, times = trio.current_time(), self._times
        while times and now - times[oldest := next(iter(times))][-1] > 3600:
            del times[oldest]
        for name, pairs in limits.items():
            past = times.get(name, ())
            if any(len(past) >= most and now - past[-most] < span for most, span in pairs):
                return False
        for name in limits:
            times[name] = times.pop(name, None) or deque(maxlen=ONE_CONTACT[0][0])
            times[name].append(now)
        return True


class QuestionServer(Service):
    """Answers a peer's search or request for a note with what that peer may see."""

    def __init__(self, vault: Vault, answers: Answers, contacts: Contacts, access: Access) -> None:
        self._vault, self._answers, self._contacts, self._access = vault, answers, contacts, access
        self._rates = RateLimiter()

    @provides(Peers.answer_question, TOPIC)
    async def _answer(self, peer: Peer, body: bytes) -> bytes | None:
        owner = Credential.of(peer).owner

        def who() -> Viewers:
            return NOBODY if self._access.is_revoked(peer) else self._vault.viewers_of(owner)

        try:
            asked = Question.model_validate_json(body)
        except ValidationError:
            return None
        record = self._contacts.people.record(owner)
        is_stranger = who() == STRANGER and record.trust is Trust.PUBLIC
        limits = {owner: ONE_STRANGER, "": ALL_STRANGERS} if is_stranger else {owner: ONE_CONTACT}
        reply = PeerReply() if self._rates.admit(limits) else PeerReply(limited=True)
        # With no vault, the reply is that of one which hides all.
        with suppress(NotFound):
            if not reply.limited and asked.search is None:
                reply = PeerReply(note=_fitted(await self._answers.note(who, asked.note)))
            elif not reply.limited and record.rules.get(Action.SEARCH, "allow") == "allow":
                hits = await self._answers.search(who, Query(asked.search or ""), asked.limit)
                reply = PeerReply(hits=hits)
        return reply.model_dump_json().encode()


def _fitted(note: Note) -> Note:
    lists = {
        name: getattr(note, name)[:_MAX_LISTED]
        for name in ("links", "backlinks", "tags", "aliases")
    }
    cut = note.model_copy(update={**lists, "text": note.text[:_MAX_TEXT]})
    if len(cut.model_dump_json().encode()) > MAX_FRAME // 8 * 7:
        cut = Note(path=note.path, title=note.title, text=cut.text, tags=[], links=[], backlinks=[])
    return cut.model_copy(update={"truncated": cut != note})
