"""Raw logs in LMDB: signed, append-only, and provable from any part. Payloads are opaque."""

from ...ext import Entry
from .batch import MAX_ENTRIES, Batch, Verified
from .checkpoint import Checkpoint, verifier_key
from .commit import OverQuota, Retired
from .damage import Damage, Damaged
from .forks import Claim, Fork, Leaf
from .logs import Logs, Queued, channel_named
from .mender import Mender
from .proofs import check_consistency, check_inclusion
from .reader import MAX_LACKING_RANGES, LogReader
from .runs import MAX_PAYLOAD, UNLIMITED, Draft, Head, Holdings, Quota, Run

__all__ = [
    "MAX_ENTRIES",
    "MAX_LACKING_RANGES",
    "MAX_PAYLOAD",
    "UNLIMITED",
    "Batch",
    "Checkpoint",
    "Claim",
    "Damage",
    "Damaged",
    "Draft",
    "Entry",
    "Fork",
    "Head",
    "Holdings",
    "Leaf",
    "LogReader",
    "Logs",
    "Mender",
    "OverQuota",
    "Queued",
    "Quota",
    "Retired",
    "Run",
    "Verified",
    "channel_named",
    "check_consistency",
    "check_inclusion",
    "verifier_key",
]
