"""Every error that Kithmesh raises on purpose. Its text is one line that says what to do next."""

import traceback

_LINE_CHARACTERS = 500
_TRACEBACK_CHARACTERS = 8000


class KithError(Exception):
    """The base of every error that Kithmesh raises on purpose."""

    item: int | None = None  # which of a batch it is about

    def in_item(self, index: int) -> "KithError":
        error = type(self)(f"item {index}: {self}")
        error.item = index
        return error

    def bare(self) -> "KithError":
        """Without its item, for a caller that has a better name for that."""
        return type(self)(str(self).removeprefix(f"item {self.item}: "))


class Invalid(KithError):
    """The caller's input is wrong."""


class TooLarge(Invalid):
    """The input is past a stated limit."""


class NotFound(KithError):
    """Nothing goes by that name."""


class Forbidden(KithError):
    """The caller may not do that."""


class NeedsApproval(Forbidden):
    """An agent asked for more than its scope. That is done if its owner approves."""

    approval: str | None = None  # its id


class Paused(Forbidden):
    """The owner has paused all agents, for now."""


class Conflict(KithError):
    """The request contradicts what is already stored."""


class Unavailable(KithError):
    """A port, a home or a node cannot be had right now."""


class TooOften(KithError):
    """A peer's rate limit has been reached."""


class StoreFailed(KithError):
    """The disk or the database failed, or what it holds is damaged."""


class Malformed(KithError):
    """Bytes from elsewhere do not parse or do not verify: the other side's fault, not ours."""


class NewerFormat(Malformed):
    """The bytes were written by a later release."""


def check_version(what: str, found: int, known: int) -> None:
    if found > known:
        raise NewerFormat(
            f"{what} has format version {found} and this release reads {known}: upgrade Kithmesh"
        )
    if found != known:
        raise Malformed(f"{what} has the unknown format version {found}")


def describe(error: BaseException) -> tuple[str, str]:
    """A program's error as one line and as a traceback, bounded and safe to encode."""
    line = traceback.format_exception_only(error)[0].strip()[:_LINE_CHARACTERS]
    trace = "".join(traceback.format_exception(error))[-_TRACEBACK_CHARACTERS:]
    return line.encode(errors="replace").decode(), trace.encode(errors="replace").decode()
