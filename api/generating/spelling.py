"""Writing types and values as Python source, and keeping track of what that must import."""

import sys
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin


class Spelling:
    """For one generated module in the package named."""

    def __init__(self, package: str) -> None:
        self._package = package.split(".")
        self._imported: dict[str, tuple[str, str]] = {}  # module and name, by local name

    def reserve(self, name: str) -> None:
        """Keep a name for something that the module defines."""
        self._imported[name] = "", name

    def name(self, module: str, name: str) -> str:
        """What the module calls that name of another, which it then imports."""
        local = name
        while self._imported.setdefault(local, (module, name)) != (module, name):
            local = f"_{local}"
        return local

    def named(self, thing: Any) -> str:
        if thing.__module__ == "builtins":
            # Its own methods may be called `list` or `set`.
            is_hidden = thing in (list, set)
            return f"builtins.{thing.__name__}" if is_hidden else thing.__name__
        return self.name(thing.__module__, thing.__name__)

    def type(self, hint: Any) -> str:
        generic = getattr(hint, "__pydantic_generic_metadata__", {})
        origin = generic.get("origin") or get_origin(hint)
        arguments = generic.get("args") or get_args(hint)
        if origin is Annotated:
            return self.type(arguments[0])
        if origin in (Union, UnionType):
            return " | ".join(dict.fromkeys(map(self.type, arguments)))
        if origin is Literal:
            return f"{self.name('typing', 'Literal')}[{', '.join(map(self.value, arguments))}]"
        if origin:
            return f"{self.named(origin)}[{', '.join(map(self.type, arguments))}]"
        return "None" if hint is NoneType else "..." if hint is ... else self.named(hint)

    def value(self, value: Any) -> str:
        return (
            f"{self.named(value.__class__)}.{value.name}"
            if isinstance(value, Enum)
            else repr(value)
        )

    def imports(self) -> list[str]:
        return [
            f"from {self._relative(module)} import {name}" + (f" as {local}" * (local != name))
            for local, (module, name) in self._imported.items()
            if module
        ]

    def _relative(self, module: str) -> str:
        parts = module.split(".")
        if parts[0] != self._package[0]:
            # Some of the standard library's classes are defined in a private module.
            return parts[0] if parts[0] in sys.stdlib_module_names and "._" in module else module
        pairs = zip(self._package, parts, strict=False)
        shared = next((n for n, (a, b) in enumerate(pairs) if a != b), len(self._package))
        return "." * (len(self._package) - shared + 1) + ".".join(parts[shared:])
