"""Packages that import a module only when one of its names is asked for.

A command that is only a client needs a feature's values, and must not wait for the store and trio.
Such a package lists its public names once, where type checkers read them too:

    if TYPE_CHECKING:
        from .values import Contact
    else:
        __getattr__ = lazily(__name__)
"""

import ast
import gc
import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path

from .collector import collector_paused

_program_freezes = False


@contextmanager
def loading() -> Generator[None]:
    """Holds off the garbage collector while code is imported, which takes a tenth off the time.

    Imports make many objects and little garbage, and the collector would go over them many times.
    """
    modules = len(sys.modules)
    with collector_paused() as was_running:
        try:
            yield
        finally:
            if was_running and len(sys.modules) > modules:
                _age_every_object()


def _age_every_object() -> None:
    """Without looking at any. Not if the program has frozen some, which this would thaw."""
    global _program_freezes
    # Counting them is slow, so once there are any they are not counted again.
    if not (_program_freezes := _program_freezes or gc.get_freeze_count() > 0):
        gc.freeze()
        gc.unfreeze()


@cache
def exports(package: str) -> dict[str, str]:
    """Each name that the package's `__init__.py` imports for type checkers, with its module."""
    source = Path(sys.modules[package].__file__ or "").read_bytes()
    (block,) = (each for each in ast.parse(source).body if isinstance(each, ast.If))
    return {
        name.name: "." * each.level + (each.module or "")
        for each in block.body
        if isinstance(each, ast.ImportFrom)
        for name in each.names
    }


def lazily(package: str) -> Callable[[str], object]:
    """The package's `__getattr__`."""

    def find(name: str) -> object:
        if (module := exports(package).get(name)) is None:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        try:
            with loading():
                value = getattr(import_module(module, package), name)
        except AttributeError as error:
            # Python would take this for a missing name, and hide what went wrong in the module.
            raise ImportError(f"{package}{module} failed to give {name}") from error
        setattr(sys.modules[package], name, value)
        return value

    return find
