"""A program's async functions, called at least once for each event of a stream."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .definition import Reactor, reactor
    from .reactors import FEATURE, Reactors
    from .values import StreamEvent
else:
    __getattr__ = lazily(__name__)
