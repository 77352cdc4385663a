"""Searching and reading, here and at peers, within a deadline."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

import trio
from pydantic import AfterValidator, Field, ValidationError

from ....base.errors import Invalid, KithError, NotFound, TooOften, Unavailable
from ....sync import Questions
from ...contract import AGENT, OWNER, Service, Words, operation, port
from ...contract.pages import After, Limit, check_limit, number_cursor
from ...core.contacts import Contacts, PeerName
from ...network.connections import Network
from ..vault import OWNER as AS_OWNER
from ..vault import Answers, Hit, Note, Query, Settings, no_note
from . import composing
from .serving import MAX_HITS, TOPIC, PeerReply, Question
from .values import DEADLINE_SECONDS, EVERYONE, MAX_DEADLINE, Answer, Asked, PassageResults

# Over HTTP, an empty `peer` is the same as none.
_Peer = Annotated[PeerName | None, AfterValidator(lambda peer: peer or None)]
_Peers = Annotated[Sequence[PeerName], Field(description="Peers, `self`, or `*` for all contacts")]
_Timeout = Annotated[float, Field(description="Seconds to wait for peers")]
Replies = dict[str, tuple[Asked, list[PeerReply]]]  # by peer, one for each device


class Knowledge(Service):
    """Searching and reading notes, in this device's vault and in those of peers."""

    part = "knowledge"

    def __init__(
        self, contacts: Contacts, network: Network, settings: Settings, answers: Answers
    ) -> None:
        self._contacts, self._network, self._settings = contacts, network, settings
        self._me, self.answers = settings.me, answers

    @port
    async def complete(self, messages: list[Any], /) -> str | None:
        """What the owner's model answers to these chat messages, or None if no model is set."""
        return None

    def _addresses(self, peers: Sequence[PeerName]) -> list[str]:
        """The peers' addresses. `*` leaves out those of a large team with whom one never dealt."""
        people, found = self._contacts.people, list[str]()
        for peer in peers:
            if peer == EVERYONE:
                awake = self._network.dialled()
                found += [each for each in people.direct() if each in awake and each != self._me]
            else:
                self._contacts.channel(peer, writing=True)  # refuses one who is blocked
                found.append(self._contacts.resolve(peer))
        return sorted({*found})

    async def _gather(self, peers: Sequence[str], question: Question, timeout: float) -> Replies:
        if not 0 < timeout <= MAX_DEADLINE:
            raise Invalid(f"the deadline is more than 0 and at most {MAX_DEADLINE:.0f} seconds")
        body, replies = question.model_dump_json().encode(), {p: list[PeerReply]() for p in peers}
        states = dict.fromkeys(peers, "offline")

        async def ask_device(peer: str, questions: Questions) -> None:
            with suppress(KithError, ValidationError):
                replies[peer].append(
                    PeerReply.model_validate_json(await questions.ask(TOPIC, body) or b"")
                )

        async def ask(peer: str) -> None:
            if devices := await self._network.questions_to(peer):
                states[peer] = "late"
                async with trio.open_nursery() as nursery:
                    for each in devices:
                        nursery.start_soon(ask_device, peer, each)
                states[peer] = "failed"

        self._network.seek(peers)
        with trio.move_on_after(timeout):
            async with trio.open_nursery() as nursery:
                for peer in peers:
                    nursery.start_soon(ask, peer)
        for peer, some in replies.items():
            if some:
                states[peer] = "limited" if all(each.limited for each in some) else "answered"
        return {
            p: (Asked.model_validate({"peer": p, "state": states[p]}), replies[p]) for p in peers
        }

    async def among(
        self, peers: Sequence[str], query: str, most: int, timeout: float
    ) -> PassageResults:
        """Search peers by address. One's own stands for the vaults of all of one's devices."""
        asked = Query(query)
        question = Question(search=asked.text, limit=min(most, MAX_HITS))
        gathered = await self._gather(peers, question, timeout)
        if self._me in peers and self._settings.current:
            here = await self.answers.search(lambda: AS_OWNER, asked, question.limit)
            replies = [PeerReply(hits=here), *gathered[self._me][1]]
            gathered[self._me] = Asked(peer=self._me, state="answered"), replies
        ranked = [
            (rank, hit.model_copy(update={"peer": peer}))
            for peer, (_, replies) in gathered.items()
            for reply in replies
            for rank, hit in enumerate(reply.hits[:most])
        ]
        # Peers' scores could not be compared or believed. Each keeps its own order.
        ranked.sort(
            key=lambda each: (each[0], -asked.overlap(f"{each[1].title} {each[1].passage}"))
        )
        unique: dict[tuple[str, str], Hit] = {}
        for _, hit in ranked:
            unique.setdefault((hit.peer, hit.path), hit)
        states = [state for state, _ in gathered.values()]
        return PassageResults(items=[*unique.values()][:most], next=None, peers=states)

    def check(self, asked: Asked) -> None:
        """Raises the error that says why a peer gave no answer, if it gave none."""
        name = self._contacts.people.alias(asked.peer) or asked.peer
        if asked.state == "limited":
            raise TooOften(
                f"{name} takes no more questions from you for now: wait a minute or more"
            )
        if asked.state != "answered":
            said = "cannot be reached" if asked.state == "offline" else "gave no answer"
            raise Unavailable(
                f"{name} {said}: try again when their node runs, or see `kith status`"
            )

    @operation("GET /knowledge", OWNER | AGENT)
    async def search(
        self,
        query: Words,
        *,
        peer: Annotated[_Peer, Field(description="A peer, or `*` for all direct contacts")] = None,
        timeout: _Timeout = DEADLINE_SECONDS,
        after: After = None,
        limit: Limit = 20,
    ) -> PassageResults:
        """The best passage of each note that fits, the best first, in your vault or a peer's."""
        start = number_cursor(after or "0")
        check_limit(limit)
        if peer is None:
            hits = await self.answers.search(lambda: AS_OWNER, Query(query), start + limit + 1)
            states = [Asked(peer=self._me, state="answered")]
        else:
            found = await self.among(self._addresses([peer]), query, start + limit + 1, timeout)
            hits, states = found.items, found.peers
            if peer != EVERYONE:
                self.check(states[0])
        more = str(start + limit) if len(hits) > start + limit else None
        return PassageResults(items=hits[start : start + limit], next=more, peers=states)

    @operation("GET /notes/{path:path}", OWNER | AGENT, id="get_note")
    async def note(
        self, path: str, *, peer: _Peer = None, timeout: _Timeout = DEADLINE_SECONDS
    ) -> Note:
        """A note, or a document's text. One that is forbidden is not found, as if absent."""
        if peer == EVERYONE:
            raise Invalid("a note is read from one peer: name them")
        (whom,) = [self._me] if peer is None else self._addresses([peer])
        if whom == self._me:
            try:
                return await self.answers.note(lambda: AS_OWNER, path)
            except NotFound:
                if peer is None or self._me not in self._network.online():
                    raise
        question = Question(note=path.encode(errors="replace").decode()[:4096])
        asked, replies = (await self._gather([whom], question, timeout))[whom]
        self.check(asked)
        if note := next((each.note for each in replies if each.note), None):
            return note
        raise no_note(path)

    @operation("POST /ask", OWNER, id="ask", body="NewQuestion")
    async def ask(
        self,
        question: str,
        *,
        peers: _Peers = (EVERYONE,),
        timeout: _Timeout = DEADLINE_SECONDS,
        limit: Annotated[int, Field(description="Passages")] = 8,
    ) -> Answer:
        """Passages from whoever answers in time, and with a model an answer that cites them."""
        if isinstance(peers, str) or not 0 < limit <= MAX_HITS:
            raise Invalid(f"give the peers as a list, and a limit from 1 to {MAX_HITS}")
        found = await self.among(self._addresses(peers), question, limit, timeout)
        said = error = None
        if passages := found.items:
            alias = self._contacts.people.alias
            names = ["me" if p.peer == self._me else alias(p.peer) or p.peer for p in passages]
            try:
                said = await self.complete(composing.prompt(Query(question).text, passages, names))
            except KithError as failure:
                error = str(failure)
        text, citations = composing.cited(said, passages) if said else (None, [])
        return Answer(
            answer=text, citations=citations, passages=passages, peers=found.peers, error=error
        )
