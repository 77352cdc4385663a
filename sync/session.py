"""The replication protocol for one peer: frames in, frames out, and no socket, clock or thread.

Both sides are equal. Each states its holdings of every run that it shares with the other. A run
that is new to one side is answered with empty holdings. Whoever holds more than the other stated
sends batches until the two are level, and goes on doing so as entries arrive: catching up and
live push are the same thing. Nothing is remembered between connections, so nothing can be stale.

A run that is not shared is passed over in silence, exactly like one that does not exist.
"""

from collections.abc import Callable, Collection, Iterable

from ..base.errors import Forbidden, Malformed, Unavailable
from ..store.log import UNLIMITED, Batch, Fork, Holdings, Logs, Quota, Run
from .flow import LIVE_ENTRIES, Flow, Window
from .frames import (
    MAX_FRAME,
    MAX_STATEMENTS,
    Again,
    Answer,
    Ask,
    Bye,
    Frame,
    Have,
    Hello,
    Ping,
    Statement,
)
from .policy import Peer, Policy, Standing
from .sources import Sources

MAX_RUNS = 65_536
# Statements kept in case the policy changes its mind, as it does when a certificate arrives.
MAX_UNSHARED = 256
# A peer is given up after this many ticks without a byte from it.
SILENT_TICKS = 3
_NO_ROOM = Quota(0, 0)
_CONNECT_AGAIN = "what is shared has changed: connect again"


class Session:
    """One side of the protocol: what has been stated and sent, and which frame is due next."""

    def __init__(
        self,
        logs: Logs,
        policy: Policy,
        peer: Peer,
        sources: Sources | None = None,
        wake: Callable[[], None] = lambda: None,
    ) -> None:
        """`wake` is called when there is a frame to send for a reason unknown to the driver."""
        self.peer, self._sources, self._wake = peer, sources or Sources(logs), wake
        self._later: dict[Run, None] = {}  # to be stated at the next tick
        self._logs, self._policy = logs, policy
        # The room that there was when each shared run was last stated; None before the first time.
        self.shared: dict[Run, Quota | None] = {}
        self._by_channel: dict[bytes, list[Run]] = {}  # the shared runs
        self._ceilings: dict[Run, int] = {}
        self._overflowed = self._again = False
        self._flows: dict[Run, Flow] = {}
        self._unshared: dict[Run, Statement] = {}
        # Runs that were withdrawn and not stated since, and those of which the peer is yet to hear.
        self._withdrawn: set[Run] = set()
        self._to_withdraw: dict[Run, None] = {}
        # Dictionaries as ordered sets, so that runs take turns and a simulation repeats.
        self._to_state: dict[Run, None] = {}
        self._to_send: dict[Run, None] = {}
        self._to_catch_up: dict[Run, None] = {}  # from those, the ones that are far behind
        self._forks: dict[bytes, Fork] = {}
        self._told: set[bytes] = set()
        self._outgoing, self._incoming = Window(), Window()
        self._receipts = 0
        self._greeted = self._heard = self._spoke = self._ping = False
        self._silent = 0
        self.reconsider()

    @property
    def behind(self) -> int:
        """Entries that the peer holds and that are still to come."""
        missing = {
            run: flow.offered - self._logs.head(run).count for run, flow in self._flows.items()
        }
        rooms = {run: self._room(run) for run, count in missing.items() if count > 0}
        # With little room, only the peer knows whether its next entry fits.
        return sum(
            min(missing[run], room.entries)
            for run, room in rooms.items()
            if room.bytes >= MAX_FRAME
        )

    @property
    def ahead(self) -> int:
        """Entries that the peer has yet to confirm."""
        return sum(flow.owed for flow in self._flows.values())

    @property
    def idle(self) -> bool:
        busy = self._again or self.has_more or self._outgoing or self._incoming
        return self._heard and not busy and not self.behind

    @property
    def channels(self) -> list[bytes]:
        """Those of the runs that either side has stated."""
        return [*self._by_channel, *(run.channel for run in self._unshared)]

    def _room(self, run: Run) -> Quota:
        if self._logs.is_closed(run.log):
            return _NO_ROOM
        head, quota = self._logs.head(run), self._policy.quota(self.peer, run)
        return Quota(max(0, quota.entries - head.count), max(0, quota.bytes - head.taken))

    def close(self) -> None:
        self._sources.leave(self.peer.device, self)

    def offers(self, run: Run) -> int | None:
        flow = self._flows.get(run)
        is_source = flow and (flow.offered or flow.serves_all) and min(self._room(run)) > 0
        return flow.offered if flow and is_source else None

    def refuses(self, run: Run) -> bool:
        """Whether entries are left that the peer has no room for."""
        flow = self._flows.get(run)
        return flow is not None and flow.backlog > 0 and not flow.owed

    def stated(self, log: bytes, channels: Collection[bytes] | None = None) -> dict[Run, Holdings]:
        """What the peer says that it holds of a log and would serve, whether shared or not."""
        flows = filter(None, map(self._flows.get, self._shared_in(channels)))
        said = (*self._unshared_in(channels), *(flow.stated for flow in flows))
        return {
            s.run: s.holdings for s in said if s.run.log == log and 0 < s.holdings.next <= s.serves
        }

    def holdings(self, run: Run) -> Holdings | None:
        """What the peer last said that it holds of a shared run."""
        flow = self._flows.get(run)
        return flow.stated.holdings if flow else None

    def restate(self, run: Run) -> None:
        if run in self.shared:
            self._to_state[run] = None
            self._wake()

    def reconsider(self, channels: Collection[bytes] | None = None) -> None:
        """The policy may answer differently now, of these channels or of any.

        Raises if the connection must end. If less is now shared, it goes on only with a friend,
        and only for a change of some channels: anyone else is judged again as a new caller.
        """
        if (standing := self._policy.standing(self.peer)) is Standing.REFUSED:
            raise Forbidden("this device is not taking the connection")
        may_narrow = channels is not None and standing is Standing.FRIEND
        for run in self._shared_in(channels):
            is_kept = self._policy.keeps(self.peer, run)
            ceiling = self._policy.ceiling(self.peer, run)
            is_narrowed = not is_kept or ceiling < self._ceilings[run]
            if is_narrowed and (not may_narrow or self._incoming.weight_of(run)):
                raise Forbidden(_CONNECT_AGAIN)
            if not is_kept:
                self._withdraw(run)
            elif self.shared[run] != self._room(run) or ceiling != self._ceilings[run]:
                if ceiling != self._ceilings[run] and run in self._flows:
                    self._flows[run].ceiling, self._to_send[run] = ceiling, None
                self._ceilings[run], self._to_state[run] = ceiling, None
                self._sources.review(run)
        for run in self._candidates(channels):
            if run not in self.shared:
                self.changed(run)
        self._again, self._overflowed = self._again or self._overflowed, False
        for statement in self._unshared_in(channels):
            del self._unshared[statement.run]
            self._take(statement)

    def _withdraw(self, run: Run) -> None:
        """Stop sharing a run. The peer's statement is kept, since it would not make another."""
        if self.shared.pop(run) is not None:
            self._to_withdraw[run] = None
        self._withdrawn.add(run)
        self._by_channel[run.channel].remove(run)
        if flow := self._flows.pop(run, None):
            self._unshared[run] = flow.stated
        del self._ceilings[run]
        for due in (self._later, self._to_state, self._to_send, self._to_catch_up):
            due.pop(run, None)
        self._sources.review(run)

    def _shared_in(self, channels: Collection[bytes] | None) -> Iterable[Run]:
        if channels is None:
            return self.shared
        return [run for channel in channels for run in self._by_channel.get(channel, ())]

    def _unshared_in(self, channels: Collection[bytes] | None) -> list[Statement]:
        waiting = self._unshared.values()
        return [each for each in waiting if channels is None or each.run.channel in channels]

    def _candidates(self, channels: Collection[bytes] | None) -> Iterable[Run]:
        if channels is None:
            return self._policy.candidates(self.peer, self._logs)
        held = (run for channel in channels for run in self._logs.runs_in(channel))
        return (r for r in held if r not in self.shared and self._policy.is_candidate(self.peer, r))

    def changed(self, run: Run) -> bool:
        """The run grew, was filled in, or was stopped here. Returns whether a frame may be due."""
        if run not in self.shared:
            if not self._policy.shares(self.peer, run):
                return False
            self.shared[run], self._ceilings[run] = None, self._policy.ceiling(self.peer, run)
            self._by_channel.setdefault(run.channel, []).append(run)
        elif self.shared[run] == _NO_ROOM and self._logs.head(run).count > self._ceilings[run]:
            return False  # even that it grew is not for the peer to know
        elif self._incoming.weight_of(run) and run.log not in self._logs.stops:
            return False  # `stored` is about to follow
        flow = self._flows.get(run)
        if flow:
            self._to_send[run] = None
        if flow and not flow.is_urgent and not self._logs.head(run).lacking:
            self._later[run] = None
        # A few entries announce themselves.
        elif not (
            flow
            and flow.is_wanted
            and run.log == self._logs.own
            and 0 < flow.backlog <= LIVE_ENTRIES
        ):
            self._to_state[run] = None
        fork = self._logs.stops.get(run.log)
        if fork and run in self._logs.heads and run.log not in self._told:
            leaf = fork.one.leaf
            if leaf is None or leaf.channel == run.channel:
                self._told.add(run.log)
                self._forks[run.log] = fork
        return True

    def receive(self, frame: Frame) -> Batch | Fork | None:
        """Returns what the driver is to verify and store. It then reports a batch as `stored`."""
        match frame:
            case Have(statements, receipts):
                self._heard = True
                for statement in statements:
                    self._take(statement)
                for _ in range(receipts):
                    if (run := self._outgoing.pop()) in self._flows:
                        self._to_send[run] = None
            case Batch():
                # The peer counts it as sent, and only a new connection would make it forget that.
                if frame.run in self._withdrawn:
                    raise Forbidden(_CONNECT_AGAIN)
                if self.shared.get(frame.run) is None:
                    raise Malformed("a batch came that was not asked for")
                self._incoming.add(frame)
                if flow := self._flows.get(frame.run):
                    flow.saw(frame.next)
                return frame
            case Fork():
                if frame.log in self._logs.latest and any(
                    run.log == frame.log for run in self.shared
                ):
                    self._told.add(frame.log)
                    return None if self._logs.stops.get(frame.log) else frame
            case Again():
                self._to_state |= {run: None for run in self.shared if run not in self._flows}
            case Ping() | Ask() | Answer():
                pass
            case Bye(reason):
                raise Unavailable(f"the peer left: {reason}")
            case Hello():
                raise Malformed("a second hello came")
        return None

    def _take(self, statement: Statement) -> None:
        run = statement.run
        self._policy.overheard(self.peer, run)
        if run not in self.shared:
            if not self._policy.shares(self.peer, run):
                has_room = len(self._unshared) < MAX_UNSHARED + len(self._withdrawn)
                if has_room or run in self._unshared or run in self._withdrawn:
                    self._unshared[run] = statement
                else:
                    self._overflowed = True
                return
            if len(self.shared) + len(self._withdrawn) >= MAX_RUNS:
                raise Malformed(f"more than {MAX_RUNS} runs were offered")
            self.changed(run)
        if flow := self._flows.get(run):
            flow.restate(statement)
        else:
            self._flows[run] = Flow(self._logs, statement, self._ceilings[run])
        self._sources.heard(self, run)
        self._policy.heard(self.peer, run, statement.holdings.next)
        self._to_send[run] = None

    def stored(self) -> None:
        """The oldest batch received is on disk."""
        self._to_state[run := self._incoming.pop()] = None
        if run in self._flows:
            self._to_send[run] = None
        self._receipts += 1

    def tick(self, *, heard: bool) -> None:
        """One keep-alive period has passed, in which bytes came from the peer or none did."""
        self._silent = 0 if heard else self._silent + 1
        if self._silent >= SILENT_TICKS:
            raise Unavailable("the peer went silent")
        self._ping, self._spoke = not self._spoke, False
        self._to_state, self._later = self._to_state | self._later, {}
        self._sources.tick(self)

    def next_frame(self, other: Callable[[], Frame | None] = lambda: None) -> Frame | None:
        """The most urgent frame to send, or None until something else happens.

        `other` may give one to send after all live entries, and before any catching up.
        """
        frame = self._next_have() or self._next_fork() or self._next_batch(live=True)
        frame = frame or other() or self._next_batch(live=False)
        if frame is None and self._again:
            frame, self._again = Again(), False
        if frame is None and self._ping:
            frame = Ping()
        if frame is not None:
            self._spoke, self._ping = True, False
        return frame

    def next_live_batch(self) -> Batch | None:
        """One that may go ahead of whatever `next_frame` would give."""
        batch = self._next_batch(live=True) if self._greeted else None
        if batch:
            self._spoke = True
        return batch

    @property
    def has_more(self) -> bool:
        """Whether `next_frame` may have anything to give."""
        return bool(self._has_to_state or self._to_send or self._to_catch_up or self._forks)

    @property
    def _has_to_state(self) -> bool:
        return bool(self._to_state or self._to_withdraw)

    def _next_have(self) -> Have | None:
        if self._greeted and not self._has_to_state and not self._receipts:
            return None
        if not self._greeted:
            self._greeted = True
            self._sources.join(self.peer.device, self)
        statements: list[Statement] = []
        while self._to_withdraw and len(statements) < MAX_STATEMENTS:
            run, _ = self._to_withdraw.popitem()
            statements.append(Statement(run, self._logs.holdings(run, 0), _NO_ROOM, 0, False))
        while self._to_state and len(statements) < MAX_STATEMENTS:
            run = next(iter(self._to_state))
            del self._to_state[run]
            statements.append(self._statement(run))
        # A receipt frees room at the sender, so it never overtakes the statement of that room.
        receipts = 0 if self._to_state else self._receipts
        self._receipts -= receipts
        return Have(tuple(statements), receipts)

    def _statement(self, run: Run) -> Statement:
        room, ceiling, sources = self._room(run), self._ceilings[run], self._sources
        self.shared[run] = room
        self._withdrawn.discard(run)
        # To take more, the whole truth must be told.
        holdings = self._logs.holdings(run, ceiling if room == _NO_ROOM else UNLIMITED)
        if room == _NO_ROOM or run.log == self._logs.own or sources.pushes(self, run):
            return Statement(run, holdings, room, ceiling)
        return Statement(run, holdings, _NO_ROOM, ceiling, not sources.is_direct(run))

    def _next_fork(self) -> Fork | None:
        return self._forks.popitem()[1] if self._forks else None

    def _next_batch(self, *, live: bool) -> Batch | None:
        due = self._to_send if live else self._to_catch_up
        while due and self._outgoing.is_open(live=live):
            del due[run := next(iter(due))]
            flow = self._flows[run]
            if live and flow.backlog > LIVE_ENTRIES:
                self._to_catch_up[run] = None
            elif batch := flow.next_batch(self._outgoing.weight_of(run)):
                if flow.has_more:
                    self._to_send[run] = None
                self._outgoing.add(batch)
                return batch
        return None
