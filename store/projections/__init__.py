"""The engine that folds events into views, and what runs beside it."""

from .backlog import is_refolded, unrecorded_since
from .catalogue import Catalogue, Generation, Stage
from .checking import ViewsCheck
from .engine import Engine
from .feed import EVERY_VIEW, RowChanges
from .projection import Projection, Schema, View, generation_of
from .reactors import React, Reactor
from .recorders import Recorder
from .rows import ReadableRows, Rows, end_of
from .search import Documents, SearchIndex, delete_index, vacuum_index
from .snapshot import TABLES, VERSION, Snapshot
from .storage import ViewsFile

__all__ = [
    "EVERY_VIEW",
    "TABLES",
    "VERSION",
    "Catalogue",
    "Documents",
    "Engine",
    "Generation",
    "Projection",
    "React",
    "Reactor",
    "ReadableRows",
    "Recorder",
    "RowChanges",
    "Rows",
    "Schema",
    "SearchIndex",
    "Snapshot",
    "Stage",
    "View",
    "ViewsCheck",
    "ViewsFile",
    "delete_index",
    "end_of",
    "generation_of",
    "is_refolded",
    "unrecorded_since",
    "vacuum_index",
]
