"""A question for a contact: which of your posts have these words?"""

import trio
from pydantic import Field, ValidationError

from ....base.errors import Invalid, KithError
from ....sync import Peer, Questions
from ...contract import Service, Value, provides
from ...core.access import Access, Credential
from ...core.contacts import Contacts, fold
from ...core.peers import Peers
from ...core.policy import Action, allows
from ..publishing import MAX_PATH, MAX_TITLE, Publications, check_path

TOPIC = "explore.search"
MAX_QUERY, MAX_HITS = 200, 20
_SNIPPET, _BEFORE = 160, 40
_MAX_ANSWER = 128 << 10
# One asker is answered at a time, so each gets only this long.
_SCAN_SECONDS = 2


class PostHit(Value):
    """A post that has every word that was asked for."""

    path: str = Field(max_length=MAX_PATH)
    title: str = Field(max_length=MAX_TITLE)
    snippet: str = Field(max_length=_SNIPPET)


class PostHits(Value):
    """The answer to a search."""

    items: list[PostHit] = Field(max_length=MAX_HITS)


def words_in(query: str) -> list[str]:
    if len(query) > MAX_QUERY or not (
        words := fold(query.encode(errors="replace").decode()).split()
    ):
        raise Invalid(f"say what to search for, in at most {MAX_QUERY} characters")
    return words


def has_all(words: list[str], *texts: str) -> bool:
    folded = fold(" ".join(texts))
    return all(word in folded for word in words)


def _snippet(text: str, words: list[str]) -> str:
    text = " ".join(text.split())
    found = [at for at in map(text.lower().find, words) if at >= 0]
    start = max(0, min(found, default=0) - _BEFORE)
    if start:
        start = max(start, text.find(" ", start, start + _BEFORE) + 1)
    return text[start : start + _SNIPPET]


async def ask(questions: Questions, words: list[str]) -> list[PostHit] | None:
    """What one device of a contact's finds, or None if no proper answer comes."""
    try:
        answer = await questions.ask(TOPIC, " ".join(words).encode())
        hits = PostHits.model_validate_json((answer or b"")[:_MAX_ANSWER]).items
        return [hit.model_copy(update={"path": check_path(hit.path)}) for hit in hits]
    except (KithError, ValidationError):
        return None


class SearchAnswerer(Service):
    """Searches the owner's posts for a contact who asks."""

    def __init__(self, contacts: Contacts, access: Access, publications: Publications) -> None:
        self._contacts, self._access, self._publications = contacts, access, publications
        self._turn = trio.Lock()

    @provides(Peers.answer_question, TOPIC)
    async def _answer(self, peer: Peer, body: bytes) -> bytes:
        """A peer who may not search is told that nothing was found."""
        words, hits = words_in(body.decode(errors="replace")), list[PostHit]()
        asker, people = Credential.of(peer).owner, self._contacts.people
        if allows(people.record(asker), Action.SEARCH) and not self._access.is_revoked(peer):
            async with self._turn:
                with trio.move_on_after(_SCAN_SECONDS):
                    await self._scan(asker, words, hits)
        return PostHits(items=hits).model_dump_json().encode()

    async def _scan(self, asker: str, words: list[str], hits: list[PostHit]) -> None:
        """Add hits, newest first. A post that the asker may not read is never looked at."""
        me, after = self._contacts.people.me, None
        while len(hits) < MAX_HITS:
            await trio.lowlevel.checkpoint()
            with self._publications.read() as views:
                readable = views.by(
                    me, after, lambda site: self._access.may_read(asker, site.cards)
                )
                if (post := next(readable, None)) is None:
                    return
                after, card, text = post.cursor, post.card, views.text(post) or ""
            if has_all(words, card.title, *card.topics, text):
                title, snippet = card.title or card.summary, _snippet(text, words)
                hits.append(PostHit(path=card.path, title=title, snippet=snippet))
