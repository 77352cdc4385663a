"""The policy under which a node replicates."""

from .access import Access, Credential
from .interest import Interest

__all__ = ["Access", "Credential", "Interest"]
