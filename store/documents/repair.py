"""Getting the changes that were written on the other branch of a forked log (rule 14).

A member who holds one branch can never be sent the other. If an honest edit depends on it, they say
what they lack, and whoever has those entries carries them in their own log.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..channels import Clear
from ..channels.carrying import carry
from ..log import MAX_PAYLOAD, LogReader, Run
from .documents import Document
from .graph import version_of

MAX_HASHES = 256


class Lack(NamedTuple):
    """Says which changes of a document a device is missing, so that a member can send them."""

    missing: list[bytes]
    have: list[bytes]  # some changes of the forked logs, so that those before need not be carried


def forked_in(logs: LogReader, room: bytes) -> set[bytes]:
    return {run.log for run in logs.runs_in(room) if logs.stops.get(run.log)}


def lack_of(document: Document, forked: set[bytes]) -> Lack | None:
    have: list[bytes] = []
    for log in sorted(forked):
        tips = [edit.head for edit in document.ledger.edits if edit.log == log]
        have += [tips[-1 << power] for power in range(len(tips).bit_length())]
    missing = document.ledger.missing()
    return Lack(missing[:MAX_HASHES], have[:MAX_HASHES]) if missing else None


def carrying(
    document: Document, logs: LogReader, room: bytes, lacks: Sequence[Lack]
) -> list[Clear]:
    """What is held here of those, and has not been carried already."""
    nodes, forked = document.graph.nodes, forked_in(logs, room)
    versions = [
        [version_of(nodes[hash] for hash in hashes if hash in nodes) for hashes in lack]
        for lack in lacks
    ]
    done = {edit.head for edit in document.ledger.edits if edit.is_carried}
    payloads = [
        carry(logs, Run(edit.log, room), edit.seq)
        for tip, edit in document.ledger.held()
        if edit.log in forked
        and edit.head not in done
        and any(tip.is_in(wanted) and not tip.is_in(had) for wanted, had in versions)
    ]
    return [Clear(room, payload) for payload in payloads if len(payload) <= MAX_PAYLOAD]
