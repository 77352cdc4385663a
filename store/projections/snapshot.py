"""One consistent state of the events and the views."""

from collections.abc import Iterator

from ..channels import (
    DERIVED_TABLES,
    LOCAL_TABLES,
    Directory,
    Event,
    Roster,
    Timeline,
    Topic,
    roster_in,
)
from ..database import Table, Txn
from .catalogue import Catalogue
from .fold import view_name
from .projection import Projection, generation_of

# Of the rows that a backup carries.
VERSION = 2
KEPT_BY_REBUILD = (*LOCAL_TABLES, "records")
TABLES = (*KEPT_BY_REBUILD, *DERIVED_TABLES, "views", "journal", "generations", "stale")


class Snapshot:
    """The events, the views and this node's own records, as one transaction sees them."""

    def __init__(self, txn: Txn) -> None:
        self.txn = txn
        # Made when first asked for. `cached_property` would take a lock that all threads share.
        self._timeline: Timeline | None = None
        self._directory: Directory | None = None
        self._catalogue: Catalogue | None = None

    @property
    def timeline(self) -> Timeline:
        if self._timeline is None:
            self._timeline = Timeline(self.txn)
        return self._timeline

    @property
    def directory(self) -> Directory:
        if self._directory is None:
            self._directory = Directory(self.txn)
        return self._directory

    @property
    def catalogue(self) -> Catalogue:
        if self._catalogue is None:
            self._catalogue = Catalogue(self.txn, self.timeline)
        return self._catalogue

    def rooms(self) -> list[bytes]:
        """Those whose founding is held."""
        return self.txn["rosters"].keys()

    def roster(self, room: bytes) -> Roster | None:
        return roster_in(self.txn, room)

    def view(self, projection: Projection | type[Projection], channel: bytes) -> Table:
        """The rows of a projection that is always level, and whose keys are short."""
        number = self.timeline.names.find(view_name(generation_of(projection), channel))
        return self.txn["views"].under(number)

    def is_malformed(self, event: Event) -> bool:
        """Whether it is in one of the node's own streams, and must have no effect."""
        is_malformed = self.catalogue.malformed(event.topic)
        return bool(is_malformed and is_malformed(event.place))

    def scan(
        self, topic: Topic, after: bytes | None = None, *, reverse: bool = False
    ) -> Iterator[Event]:
        """The topic's events in order, without the malformed."""
        events = self.timeline.scan(topic, after, reverse=reverse)
        is_malformed = self.catalogue.malformed(topic)
        return (e for e in events if not is_malformed(e.place)) if is_malformed else events

    def records(self, name: str) -> Table:
        """Rows that tell of this node's own past, which outlive the views."""
        return self.txn["records"].under(name.encode() + b"\0")
