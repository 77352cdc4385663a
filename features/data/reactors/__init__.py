"""A program's async functions, called at least once for each event of a stream."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .feature import FEATURE
    from .reactors import Reactor, ReactorInfo, Reactors, StreamEvent, reactor
else:
    __getattr__ = lazily(__name__)
