"""Packages that import their modules only when a name is asked for.

A command that is only a client needs a feature's values, and must not wait for the store and trio.
"""

from collections.abc import Callable
from importlib import import_module


def lazily(package: str, *modules: str) -> Callable[[str], object]:
    """A `__getattr__` that looks through the modules in turn, so list the lightest first."""

    def find(name: str) -> object:
        # Python asks for a submodule by this route before it imports it.
        for module in () if name.startswith("__") or name in modules else modules:
            if name in (names := vars(import_module(f".{module}", package))):
                return names[name]
        raise AttributeError(f"{package} has no {name}")

    return find
