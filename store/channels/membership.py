"""Making the entries that change who may write: acts, and revocations."""

import secrets
from collections.abc import Iterable, Sequence

from ...base.errors import Forbidden
from ...crypto import Owner
from ..database import Txn
from ..log import LogReader, Run
from . import acts
from .acts import MAX_ACTS, Role
from .cuts import disguised, rungs_of
from .directory import Directory
from .ids import Channel, chat_of, room_id
from .items import Clear, Founding
from .payloads import Form, header
from .roster import Roster, Seat, Written, evaluate
from .validity import acts_in

_CUT_BYTES = 1 << 20


class MembershipWriter:
    """Makes the acts that create a room and change its members.

    The caller has checked that this owner has the right. An act without it is only void.
    """

    def __init__(self, txn: Txn, logs: LogReader, me: str, log: bytes) -> None:
        self._txn, self._logs, self._me, self._log = txn, logs, me, log

    def found(self, *, history: bool) -> Founding:
        act = acts.Create(secrets.token_bytes(16), history)
        room = room_id(self._me, *act)
        roster = evaluate(room, [Written(self._log, 0, self._me, act, False)], lambda _: {})
        assert roster
        return Founding(room, acts.encode(act), roster)

    def add(self, roster: Roster, members: Sequence[str], role: Role) -> list[Clear]:
        # Half is kept for closing seats, so that whoever was added can be removed.
        self._check_room(roster, len(members), MAX_ACTS // 2)
        under = roster.members[self._me][-1].id
        made = (acts.Add(under, member, role, secrets.token_bytes(16)) for member in members)
        return [Clear(roster.room, acts.encode(act)) for act in made]

    def close(self, roster: Roster, seats: Sequence[Seat]) -> Clear:
        """Seats of one member, with a cut at all that is held here of what they wrote."""
        self._check_room(roster, 1, MAX_ACTS)
        member, directory = seats[0].member, Directory(self._txn)
        runs = (*self._logs.runs_in(roster.room), *self._logs.runs_in(chat_of(roster.room)))
        cut = b"".join(self._rungs(run for run in runs if directory.author(run.log) == member))
        under = None if member == self._me else roster.members[self._me][-1].id
        act = acts.Close(under, member, [seat.id for seat in seats], cut, roster.tips)
        return Clear(roster.room, acts.encode(act))

    def revoke(self, owner: Owner, device: bytes) -> list[Clear]:
        cut = disguised(self._rungs(self._logs.runs_of(device)))
        parts = [cut[at : at + _CUT_BYTES] for at in range(0, len(cut), _CUT_BYTES)]
        payloads = (header(Form.REVOCATION) + owner.revoke(device, part).encode() for part in parts)
        return [Clear(Channel.public(self._me).id, payload) for payload in payloads]

    def _rungs(self, runs: Iterable[Run]) -> list[bytes]:
        # One at every act, or a peer that is behind would for a while undo a removal.
        return [
            rung
            for run in runs
            for rung in rungs_of(self._logs, run, [seq + 1 for seq in acts_in(self._txn, run)])
        ]

    def _check_room(self, roster: Roster, more: int, most: int) -> None:
        if len(acts_in(self._txn, Run(self._log, roster.room))) + more > most:
            raise Forbidden(
                f"this device has changed that room's members {most:,} times, which is the limit: "
                "use another device, or ask another admin"
            )
