"""A program's async functions, called at least once for each event of a stream."""

from .reactors import Reactor, ReactorInfo, Reactors, StreamEvent, reactor

__all__ = ["Reactor", "ReactorInfo", "Reactors", "StreamEvent", "reactor"]
