"""What a node that is only a store must still do for the features that it has not loaded."""

from .feature import FEATURE

__all__ = ["FEATURE"]
