"""Measuring the raw log on its default path: every commit synced, every entry verified."""

from .raw import Figures, Workload, measure

__all__ = ["Figures", "Workload", "measure"]
