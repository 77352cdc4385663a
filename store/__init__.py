"""Signed logs, and the events and views made from them. Nothing here knows of chat.

`Logs` works alone, as a replicated-log library. `Store` adds channels and projections.
"""

from .channels import Channel, Erasure, Event, Kind, Post, Topic
from .log import (
    Batch,
    Checkpoint,
    Draft,
    Entry,
    Logs,
    Run,
    channel_named,
    check_consistency,
    check_inclusion,
)
from .projections import Projection, Snapshot, View
from .store import Store

__all__ = [
    "Batch",
    "Channel",
    "Checkpoint",
    "Draft",
    "Entry",
    "Erasure",
    "Event",
    "Kind",
    "Logs",
    "Post",
    "Projection",
    "Run",
    "Snapshot",
    "Store",
    "Topic",
    "View",
    "channel_named",
    "check_consistency",
    "check_inclusion",
]
