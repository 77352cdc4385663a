"""Telling the owner of forks, and mending those of this home's own logs."""

from .forks import Forks

__all__ = ["Forks"]
