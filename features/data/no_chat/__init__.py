"""Telling a contact who chats to a node that is only a store that nobody reads there."""

from .feature import FEATURE

__all__ = ["FEATURE"]
