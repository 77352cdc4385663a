"""Replication between devices. It knows logs and channels, and is told who may have what."""

from .bundle import Bundle, write_bundle
from .carrier import Connection, Endpoint
from .dialler import Dialler
from .healing import Healer
from .policy import Peer, Policy, Share, Standing
from .questions import Questions
from .replication import Replication, replicate
from .replicator import Replicator
from .session import Session
from .tcp import bind, dial

__all__ = [
    "Bundle",
    "Connection",
    "Dialler",
    "Endpoint",
    "Healer",
    "Peer",
    "Policy",
    "Questions",
    "Replication",
    "Replicator",
    "Session",
    "Share",
    "Standing",
    "bind",
    "dial",
    "replicate",
    "write_bundle",
]
