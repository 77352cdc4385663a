"""Errors as RFC 9457 problem documents, and back."""

from http import HTTPStatus

from ..base import errors
from ..features.contract import Value

MEDIA_TYPE = "application/problem+json"
_PREFIX = "urn:kithmesh:problem:"
REVOKED = _PREFIX + "revoked"  # of a 401 to a phone that is not merely unknown


class OnlyAStore(errors.NotFound):
    """The node was opened with `open_store`, and lacks the feature that was asked for."""


# The most specific first.
_KINDS: list[tuple[type[errors.KithError], str, int]] = [
    (errors.TooLarge, "too-large", 413),
    (errors.Invalid, "invalid", 400),
    (errors.Malformed, "malformed", 400),
    (errors.NeedsApproval, "needs-approval", 403),
    (errors.Paused, "paused", 403),
    (errors.Forbidden, "forbidden", 403),
    (OnlyAStore, "only-a-store", 404),
    (errors.NotFound, "not-found", 404),
    (errors.Conflict, "conflict", 409),
    (errors.TooOften, "too-often", 429),
    (errors.Unavailable, "unavailable", 503),
    (errors.StoreFailed, "store-failed", 500),
]
# For a refusal that has only a status: the first kind that has it, and that claims no more.
_TYPE_OF_STATUS = {
    status: _PREFIX + name
    for kind, name, status in reversed(_KINDS)
    if kind not in (OnlyAStore, errors.StoreFailed)
}


class Unauthorized(errors.Unavailable):
    """The node does not know the token. The owner's is new at each start."""


class NoNode(errors.Unavailable):
    """The request reached none."""


class Problem(Value):
    """An error as it travels over HTTP."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    item: int | None = None  # which of a batch it is about
    approval: str | None = None  # the id under which it waits

    @classmethod
    def of_status(cls, status: int, detail: str) -> "Problem":
        kind = _TYPE_OF_STATUS.get(status, "about:blank")
        return cls(type=kind, title=HTTPStatus(status).phrase, status=status, detail=detail)

    @classmethod
    def of(cls, error: errors.KithError) -> "Problem":
        name, status = next(
            ((n, s) for kind, n, s in _KINDS if isinstance(error, kind)), ("other", 500)
        )
        return cls(
            type=_PREFIX + name,
            title=HTTPStatus(status).phrase,
            status=status,
            detail=str(error),
            item=error.item,
            approval=getattr(error, "approval", None),
        )

    def error(self) -> errors.KithError:
        if self.status == HTTPStatus.UNAUTHORIZED:
            return Unauthorized(self.detail)
        kind = next(
            (kind for kind, name, _ in _KINDS if _PREFIX + name == self.type), errors.KithError
        )
        error = kind(self.detail)
        error.item = self.item
        if isinstance(error, errors.NeedsApproval):
            error.approval = self.approval
        return error
