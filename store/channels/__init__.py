"""Certificates, keys and membership: what turns entries into valid events, and back."""

from ...ext import MAX_BODY, MAX_LABEL
from .acts import Role
from .admission import (
    DOCUMENT,
    MEMBERS,
    VOID,
    Admission,
    certificate_in,
    work_of,
)
from .arrivals import Arrival
from .attachments import Attachment
from .basis import knows_basis
from .branches import Branch
from .composition import Composition, Revoked
from .cursors import Cursor, stored_cursors
from .directory import CERTIFICATES, Directory
from .envelope import Event, time_of, with_files
from .ids import (
    FOR_FRIENDS,
    PUBLISHED,
    Channel,
    Kind,
    Topic,
    chat_of,
    is_published_by,
    is_room,
    room_of,
)
from .items import Clear, Edit, Erasure, Item, Post, count_events
from .keyring import KEYS, ChannelKey, Keyring
from .membership import MembershipWriter
from .posting import check_type
from .roster import Roster, Seat, roster_in
from .streams import RESERVED, WORDS, Change, Step, is_app_stream
from .timeline import Newcomers, Timeline

# What can be made again from the logs, and what cannot.
DERIVED_TABLES = (
    *("authors", "devices", "keys", "holders", "current", "events", "spares"),
    *("cursors", "clocks", "erased", "purge", "waiting", "needs", "skipped", "typed", "tips"),
    *("revoked", "acts", "citations", "closing", "rosters", "rungs", "climbed", "bounds", "causes"),
    *("attached", "reposts", "origins"),
)
LOCAL_TABLES = (
    *("names", "ids", "new_ids", "arrivals", "nonces", "steps", "positions", "file_news"),
    "withdrawn",
)

__all__ = [
    "CERTIFICATES",
    "DERIVED_TABLES",
    "DOCUMENT",
    "FOR_FRIENDS",
    "KEYS",
    "LOCAL_TABLES",
    "MAX_BODY",
    "MAX_LABEL",
    "MEMBERS",
    "PUBLISHED",
    "RESERVED",
    "VOID",
    "WORDS",
    "Admission",
    "Arrival",
    "Attachment",
    "Branch",
    "Change",
    "Channel",
    "ChannelKey",
    "Clear",
    "Composition",
    "Cursor",
    "Directory",
    "Edit",
    "Erasure",
    "Event",
    "Item",
    "Keyring",
    "Kind",
    "MembershipWriter",
    "Newcomers",
    "Post",
    "Revoked",
    "Role",
    "Roster",
    "Seat",
    "Step",
    "Timeline",
    "Topic",
    "certificate_in",
    "chat_of",
    "check_type",
    "count_events",
    "is_app_stream",
    "is_published_by",
    "is_room",
    "knows_basis",
    "room_of",
    "roster_in",
    "stored_cursors",
    "time_of",
    "with_files",
    "work_of",
]
