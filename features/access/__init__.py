"""The policy under which a node replicates."""

from .access import Access, Credential
from .interest import Interest
from .recalls import erasing

__all__ = ["Access", "Credential", "Interest", "erasing"]
