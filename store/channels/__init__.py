"""Certificates, keys and membership: what turns entries into valid events, and back."""

from .admission import Admission, Cursor, certificate_in, cursors, work_of
from .composition import Composition, Erasure, Post, check_type
from .directory import CERTIFICATES, Directory
from .envelope import MAX_BODY, MAX_LABEL, Event, check_body
from .ids import Channel, Kind, Topic
from .keyring import KEYS, Keyring
from .streams import RESERVED, Change, Step, is_app_stream
from .timeline import Arrival, Newcomer, Timeline

# What can be made again from the logs, and what cannot.
DERIVED_TABLES = (
    *("authors", "devices", "keys", "holders", "current", "events", "spares"),
    *("cursors", "clocks", "erased", "purge", "waiting", "needs", "skipped", "typed", "tips"),
)
LOCAL_TABLES = ("names", "ids", "arrivals", "nonces", "steps", "positions")

__all__ = [
    "CERTIFICATES",
    "DERIVED_TABLES",
    "KEYS",
    "LOCAL_TABLES",
    "MAX_BODY",
    "MAX_LABEL",
    "RESERVED",
    "Admission",
    "Arrival",
    "Change",
    "Channel",
    "Composition",
    "Cursor",
    "Directory",
    "Erasure",
    "Event",
    "Keyring",
    "Kind",
    "Newcomer",
    "Post",
    "Step",
    "Timeline",
    "Topic",
    "certificate_in",
    "check_body",
    "check_type",
    "cursors",
    "is_app_stream",
    "work_of",
]
