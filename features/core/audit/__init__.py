"""The signed record of what was decided, called and done by agents."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .audit import AUDIT_STREAM, FEATURE, AuditTrail, check_proof
    from .values import AuditEntry, AuditProof
else:
    __getattr__ = lazily(__name__)
