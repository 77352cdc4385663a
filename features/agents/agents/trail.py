"""What one token has been given and has done, which is what confines it.

That record is local, so it is old or missing in a home that was restored. The audit trail is in
the logs and is written first, so what it shows of the token's dealings confines it even then.
"""

from pydantic import BaseModel, Field

from ....store import Channel, Event, Kind, Projection, Snapshot, Topic, View
from ...contract import Table
from ...core.audit import AUDIT_STREAM
from .roster import AGENTS
from .values import Agent

_GIVEN, _ASKED, _READ, _CALLED = "agent.given", "agent.asked", "agent.read", "call.sent"
# For this long, a message is owed a reply and counts as the cause of what the agent does.
TURN_SECONDS = 3600
# The same thing with no key is taken for a retry this long.
_RETRY_SECONDS = 300
_LAG_SECONDS = 60
# Among those whom a token has dealt with, this says that it has read private notes.
PRIVATE_NOTES = "vault"
_MOST_TURNS = _MOST_SENT = 64


class GivenMail(BaseModel):
    """One piece of mail that has been given."""

    number: int
    id: str
    peer: str
    sender: str | None
    task: str | None
    hops: int
    at: float
    spell: int = 0
    is_open: bool = True
    is_answered: bool = False


class ReadConsent(BaseModel):
    """Leave to read a conversation, which the owner gave knowing whom the token had heard from."""

    until: float
    audience: set[str]


class Trail(BaseModel):
    """One token's record. It is stored as JSON, so its fields keep their names."""

    turns: list[GivenMail] = Field(default_factory=list[GivenMail])
    audience: set[str] = Field(default_factory=set[str])  # whose mail it has been given
    dealt_with: set[str] = Field(default_factory=set[str])  # those, and whom it has read or called
    consulted: set[str] = Field(default_factory=set[str])  # whose vaults it has asked
    spell: int = 0  # goes up whenever mail is from another peer than the last
    given: int = 0  # the arrival of the newest mail that it has been given
    done: int = 0  # and of the newest that it has finished with
    readings: dict[str, ReadConsent] = Field(default_factory=dict[str, ReadConsent])  # by place
    said: dict[str, str] = Field(default_factory=dict[str, str])  # ids, by key
    keys: dict[str, float] = Field(default_factory=dict[str, float])  # when each was first made
    hour: float = 0
    spent: int = 0

    def add(self, turn: GivenMail) -> None:
        self.spell += not self.turns or self.turns[-1].peer != turn.peer
        turn.spell, self.given = self.spell, max(self.given, turn.number)
        self.turns = [*(t for t in self.turns if t.id != turn.id), turn][-_MOST_TURNS:]
        self.audience.add(turn.peer)
        self.dealt_with.add(turn.peer)

    def _recent(self, now: float) -> list[GivenMail]:
        return [turn for turn in self.turns if now - turn.at < TURN_SECONDS]

    def owed_to(self, peer: str, now: float, *, tasks: bool = True) -> GivenMail | None:
        """The mail that a reply to the peer would answer."""
        theirs = [t for t in self._recent(now) if t.peer == peer and (tasks or not t.task)]
        if not theirs:
            return None
        newest, unanswered = theirs[-1], [turn for turn in theirs if not turn.is_answered]
        if newest.is_open:
            return next((turn for turn in unanswered if turn.is_open), newest)
        # It answers later, and in order; but chat that it has let lie is not what it answers now.
        late = [t for t in unanswered if t.task] or [
            t for t in unanswered if newest.at - t.at < _LAG_SECONDS
        ]
        return late[0] if late else newest if newest.spell == self.spell else None

    def may_answer(self, peer: str, now: float) -> bool:
        """Whether it may send the peer a message. A task that is owed needs only its own steps."""
        is_latest = bool(self.turns) and self.turns[-1].peer == peer
        return is_latest or self.owed_to(peer, now, tasks=False) is not None

    def cause(self, peer: str | None, now: float) -> GivenMail | None:
        """What led to a message, whether or not it says so."""
        recent = self._recent(now)
        theirs = [turn for turn in recent if turn.peer == peer and not turn.is_answered]
        return next(reversed(theirs or recent), None)

    def key_for(self, digest: str, now: float) -> str:
        live = [pair for pair in self.keys.items() if 0 <= now - pair[1] < _RETRY_SECONDS]
        self.keys = dict(live[-_MOST_SENT:])
        return f"{digest} {self.keys.setdefault(digest, now)}"

    def remember(self, key: str, id: str) -> None:
        self.said = dict([*self.said.items(), (key, id)][-_MOST_SENT:])

    def has_room(self, rate: int, now: float) -> bool:
        if not 0 <= now - self.hour < 3600:
            self.hour, self.spent = now, 0
        return self.spent < rate


# By an agent's name, an action and its peer: the place of the newest such entry of the audit trail.
_NEWEST = Table("newest", bytes)


class PeersByAgent(Projection):
    """Whom each agent has heard from, read, asked or called, according to the audit trail."""

    name = "dealings"
    version = 2
    stream = AUDIT_STREAM
    kinds = (Kind.SELF,)

    def apply(self, event: Event, view: View) -> None:
        match event.body if event.type in (_GIVEN, _ASKED, _READ, _CALLED) else None:
            case {"agent": str(agent), "detail": "vault"}:
                peer = PRIVATE_NOTES
            case {"agent": str(agent), "peer": str(peer)}:
                pass
            case _:
                return
        _NEWEST(view)[agent[:128], event.type, peer[:128]] = event.place


def _name_reused_at(snapshot: Snapshot, own: bytes, agent: Agent) -> bytes:
    """The place at which it took the name of an earlier agent, or nothing."""
    was_taken = False
    for event in snapshot.scan(Topic(own, AGENTS)):
        name, value = event.body
        if name == agent.name and value:
            if value["id"] == agent.id:
                return event.place if was_taken else b""
            was_taken = True
    return b""


def confine(trail: Trail, snapshot: Snapshot, me: str, agent: Agent) -> None:
    """Add to a token's trail whatever it lacks of the audit trail."""
    own = Channel.own(me).id
    since = _name_reused_at(snapshot, own, agent)
    rows = _NEWEST(snapshot.view(PeersByAgent, own)).items(agent.name)
    done = [(action, peer) for (_, action, peer), place in rows if place > since]
    trail.audience |= {peer for action, peer in done if action == _GIVEN}
    trail.consulted |= {peer for action, peer in done if action == _ASKED}
    dealt_with = {peer for action, peer in done if action != _ASKED}
    # It was shown private notes only if it has that clearance, and has heard from nobody.
    if agent.sensitivity != "private" or trail.audience - {me}:
        dealt_with.discard(PRIVATE_NOTES)
    trail.dealt_with |= dealt_with
