"""One consistent state of the events and the views."""

from functools import cached_property

from ..channels import DERIVED_TABLES, LOCAL_TABLES, Directory, Timeline
from ..database import Table, Txn
from .projection import Projection

VERSION = 1
KEPT_BY_REBUILD = (*LOCAL_TABLES, "records")
TABLES = (*KEPT_BY_REBUILD, *DERIVED_TABLES, "views", "journal", "versions")
# No name is given this number, so nothing is ever under it.
_NOTHING = bytes(4)


def view_name(projection: Projection | type[Projection], channel: bytes) -> bytes:
    return b"v" + projection.name.encode() + b"\0" + channel


class Snapshot:
    def __init__(self, txn: Txn) -> None:
        self.txn = txn

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.txn)

    @cached_property
    def directory(self) -> Directory:
        return Directory(self.txn)

    def view(self, projection: type[Projection], channel: bytes) -> Table:
        number = self.timeline.names.find(view_name(projection, channel))
        return self.txn["views"].under(number or _NOTHING)

    def records(self, name: str) -> Table:
        """A recorder's rows. They tell of this node's own past, so a rebuild keeps them."""
        return self.txn["records"].under(name.encode() + b"\0")
