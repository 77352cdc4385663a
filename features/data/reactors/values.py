"""What the reactors feature gives."""

from ...contract import Value
from ...core.delivery import Message


class StreamEvent(Message):
    """The event that a reactor is called with."""

    peer: str  # the address or room that the stream is shared with; one's own address in `self`


class Retry(Value):
    """An event on which a reactor has raised, and with which it will be called again."""

    event: str
    attempts: int
    error: str
    traceback: str


class ReactorInfo(Value):
    """A reactor, and how far behind its stream it is."""

    name: str
    stream: str
    lag: int  # events that it has yet to finish
    retrying: list[Retry]  # at most one per channel, which waits behind it
