"""The policy under which a node replicates."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .access import Access, Credential
    from .feature import FEATURE
    from .interest import Interest
else:
    __getattr__ = lazily(__name__)
