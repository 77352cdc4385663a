"""Reading the runs' heads when a file opens, and putting right those that are damaged.

No signature covers a head, yet a wrong one would hide entries, make a peer's copy of the own log
look like a rollback, or fork that log. All that a head says follows from its run's rows, but for
the checkpoint, which shows by itself whether it is sound.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain

from ...base.errors import Malformed, StoreFailed
from ...crypto import SigningKey
from ..database import Database, Txn
from .audit import StoredRun
from .checkpoint import Checkpoint
from .damage import flips
from .runs import EMPTY, MAX_PAYLOAD, Head, Run
from .tiles import grow

_PAST_EVERY_SEQ = b"\xff" * 9
_HEAD_BYTES = len(EMPTY.encode())
_MAX_RECORD = MAX_PAYLOAD + 64


def read_heads(database: Database, key: SigningKey) -> tuple[dict[Run, Head], set[Run]]:
    """The heads, and the runs whose stored heads say otherwise."""
    with database.read() as txn:
        rows = dict(txn["heads"].scan())
    stored = {
        Run.from_key(name): Head.decode(row.ljust(_HEAD_BYTES, b"\0")[:_HEAD_BYTES])
        for name, row in rows.items()
    }
    stored = {run: head for run, head in stored.items() if not _is_garbled(run, head)}
    heads, moved = dict[Run, Head](), set[Run]()
    for run, head in stored.items():
        if found := _found(database, run, head):
            heads[run] = found
        elif rightful := _rightful(database, run, head):
            moved.add(rightful)
            if rightful not in stored:
                heads[rightful] = _found(database, rightful, head) or head
        else:
            heads[run] = head
    for run in _runs_with_rows(database):
        if run not in heads and (found := _found(database, run, None)):
            heads[run] = found
    _sign_all(database, heads, key)
    wrong = {run for run, head in heads.items() if rows.get(run.key) != head.encode()}
    return heads, wrong | moved


def _is_garbled(run: Run, head: Head) -> bool:
    """Beyond a flipped bit. Its count would have the node look for entries that never were."""
    return head.checkpoint.log != run.log and head.checkpoint.log not in flips(run.log)


def _runs_with_rows(database: Database) -> list[Run]:
    runs, after = list[Run](), b""
    with suppress(StoreFailed), database.read() as txn:
        while key := next((key for key, _ in txn["packs"].scan(after) if key > after), None):
            runs.append(Run.from_key(key))
            after = key[:64] + _PAST_EVERY_SEQ
    return runs


def _rightful(database: Database, run: Run, head: Head) -> Run | None:
    """The run whose head this is, if it lies under a key with a flipped bit."""
    with suppress(StoreFailed), database.read() as txn:
        for near in map(Run.from_key, flips(run.key)) if head.count else ():
            stored = StoredRun(txn, near)
            if (last := stored.entry(head.count - 1)) and stored.leaf_of(last) == head.leaf:
                return near
    return None


def _found(database: Database, run: Run, head: Head | None) -> Head | None:
    with suppress(StoreFailed, ValueError), database.read() as txn:
        return _by_its_rows(txn, run, head)
    return None


def _by_its_rows(txn: Txn, run: Run, head: Head | None) -> Head | None:
    """None if it is the run's last row that is damaged or lost."""
    stored = StoredRun(txn, run)
    last = stored.packs.last()
    if last is None or not stored.is_sound(last):
        return None
    count, end, leaf = last.seq + 1, last.position + 1, stored.leaf_of(last)
    if head and head.count > count and head.end != end and head.leaf != leaf:
        return None
    head = replace(head or EMPTY, first=0, count=count, end=end, leaf=leaf)
    head = replace(head, lacking=len(txn["lacking"].under(run.key).keys()))
    if head.taken > count * _MAX_RECORD or not head.taken:
        head = replace(head, taken=sum(len(row) for _, row in txn["packs"].under(run.key).scan()))
    return head


def _sign_all(database: Database, heads: dict[Run, Head], key: SigningKey) -> None:
    """Give each head a sound checkpoint, or else one that proves nothing and is never sent."""
    is_signed = cache(_is_signed)
    by_log = defaultdict[bytes, dict[Run, Head]](dict)
    for run, head in heads.items():
        by_log[run.log][run] = head
    for run, head in heads.items():
        signed = head.checkpoint
        if signed.log != run.log or signed.size < head.end or not is_signed(signed):
            with database.read() as txn:
                tried = filter(is_signed, _candidates(txn, run, by_log[run.log], key))
                blank = replace(EMPTY.checkpoint, log=run.log, size=head.end)
                heads[run] = replace(head, checkpoint=next(tried, blank))


def _candidates(
    txn: Txn, run: Run, siblings: dict[Run, Head], key: SigningKey
) -> Iterator[Checkpoint]:
    head, stored = siblings[run], StoredRun(txn, run)
    near = (Checkpoint.unpack(data) for data in flips(head.checkpoint.encode()))
    others = (each.checkpoint for each in siblings.values())
    proving = (each for each in others if stored.proves(head.count - 1, each))
    yield from (
        each for each in chain(near, proving) if each.log == run.log and each.size >= head.end
    )
    if run.log == key.public and (grown := grow(txn, siblings)):
        size, root, _ = grown
        signed = Checkpoint.sign(key, size, root)
        # Entries and tree agree on the root, so it is the one that was signed before.
        if stored.proves(head.count - 1, signed):
            yield signed


def _is_signed(checkpoint: Checkpoint) -> bool:
    try:
        checkpoint.check()
    except Malformed:
        return False
    return True
