"""Finding which rooms a change of one channel's facts is about, without reading the others.

One stream has the facts of every room, and a step says only that the stream changed. So its view
lists the room of each event in order, with a hash of all the events up to there. Where a reader's
copy of that list has the same hash, nothing earlier has come or gone.
"""

from hashlib import blake2s

from ....store import Event, View, database
from ...contract import Table

_HASH_BYTES = 16
# By the event's number, from 0: the hash, and then the room's id.
_MENTIONS = Table("mentions", bytes)
_COUNT = Table("mentioned", int)


def note_mention(view: View, event: Event, room: bytes) -> None:
    count = _COUNT(view).get(()) or 0
    before = _MENTIONS(view)[count - 1][:_HASH_BYTES] if count else b""
    _MENTIONS(view)[count] = blake2s(before + event.id, digest_size=_HASH_BYTES).digest() + room
    _COUNT(view)[()] = count + 1


class MentionReader:
    """Follows the list of one view."""

    def __init__(self) -> None:
        self._seen: list[bytes] = []

    def changed(self, view: database.Table) -> set[bytes]:
        """The rooms of the events that have come, gone or moved since the last call."""
        common, new = 0, list[bytes]()
        for (number,), row in _MENTIONS(view).items(reverse=True):
            if number < len(self._seen) and self._seen[number] == row:
                common = number + 1
                break
            new.append(row)
        rooms = {row[_HASH_BYTES:] for row in (*self._seen[common:], *new)}
        self._seen[common:] = reversed(new)
        return rooms
