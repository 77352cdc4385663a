"""The engine that folds events into views, and what runs beside it."""

from .catalogue import Catalogue, Generation, Stage
from .engine import Engine, Recorder
from .projection import Projection, View, generation_of
from .reactors import React, Reactor
from .rows import Rows, end_of
from .search import Documents, SearchIndex
from .snapshot import TABLES, VERSION, Snapshot

__all__ = [
    "TABLES",
    "VERSION",
    "Catalogue",
    "Documents",
    "Engine",
    "Generation",
    "Projection",
    "React",
    "Reactor",
    "Recorder",
    "Rows",
    "SearchIndex",
    "Snapshot",
    "Stage",
    "View",
    "end_of",
    "generation_of",
]
