"""The policy under which a node replicates."""

from .access import Access, Credential

__all__ = ["Access", "Credential"]
