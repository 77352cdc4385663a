"""Programs on this machine, for its owner alone."""

from typing import TYPE_CHECKING

from ....base.lazy import lazily

if TYPE_CHECKING:
    from .terminals import FEATURE, Terminals
    from .values import NewTerminal, Preset, Size, Terminal, Terms
else:
    __getattr__ = lazily(__name__)
