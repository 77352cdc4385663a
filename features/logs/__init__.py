"""The raw logs as their owner sees them: entries, proofs, checks, and news of a fork."""

from .logs import Audit, Damaged, LogInfo, Proof, RawEntry, RawLogs, Rebuilt

__all__ = ["Audit", "Damaged", "LogInfo", "Proof", "RawEntry", "RawLogs", "Rebuilt"]
