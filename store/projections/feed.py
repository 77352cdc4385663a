"""The feed of row changes: what each commit did to the views that programs read.

It tells of a view as it is served. So a replay in slices is one change, at its end. A reader that
keeps a copy sets the rows that are listed, and compares the whole view where none are.
"""

from collections.abc import Mapping
from typing import NamedTuple


class RowChanges(NamedTuple):
    """What changed in the view of one projection in one channel."""

    projection: str
    channel: bytes
    # The new values by stored key, with None for a deletion. Without them, any row may differ.
    rows: Mapping[bytes, bytes | None] | None


# Views have come, gone or been made again.
EVERY_VIEW = RowChanges("", b"", None)
