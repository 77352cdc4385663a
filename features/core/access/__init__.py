"""The policy under which a node replicates."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .access import (
        CONTACT_QUOTA,
        FEATURE,
        LOGS_PER_CONTACT,
        LOGS_PER_STRANGER,
        REMOVED_QUOTA,
        STRANGER_PUBLIC_QUOTA,
        STRANGER_QUOTA,
        Access,
        Credential,
    )
    from .interest import Interest
else:
    __getattr__ = lazily(__name__)
