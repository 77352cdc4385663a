"""The engine that folds events into views, and what runs beside it."""

from .engine import Engine, Recorder
from .projection import Projection, View
from .reactors import React, Reactor
from .search import Document, SearchIndex
from .snapshot import TABLES, VERSION, Snapshot

__all__ = [
    "TABLES",
    "VERSION",
    "Document",
    "Engine",
    "Projection",
    "React",
    "Reactor",
    "Recorder",
    "SearchIndex",
    "Snapshot",
    "View",
]
