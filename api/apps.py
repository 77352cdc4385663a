"""A program's projections, reactors and tools, and finding them in a file."""

import importlib.util
import sys
import traceback
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

from ..base.errors import Invalid, describe
from ..features.data.queries import Declaration, Declared, Projection, checked, declarations_in
from ..features.data.reactors import Reactor

if TYPE_CHECKING:
    from ..features.agents.tasks import Tool


@dataclass(frozen=True)
class App:
    """The code that a program gives to its node."""

    projections: Sequence[Projection | type[Projection]] = ()
    reactors: Sequence[Reactor] = ()
    tools: Sequence["Tool"] = ()


def read_declarations(path: Path) -> dict[str, Declaration]:
    try:
        return declarations_in(path.read_text("utf-8-sig"))
    except UnicodeError:
        raise Invalid(f"{path} is not UTF-8: save it as UTF-8") from None
    except Invalid as error:
        raise Invalid(f"{path}: {error}") from None


def load(paths: Iterable[Path]) -> App:
    """What Python files define or import, and what TOML files declare."""
    found: list[object] = []
    for path in paths:
        if path.suffix.lower() == ".toml":
            found += [Declared(*each) for each in read_declarations(path).items()]
        elif parts := [value for value in _run(path).values() if _is_part(value)]:
            found += [part for part in dict.fromkeys(parts) if part not in found]
        else:
            raise Invalid(f"{path} defines no Projection, reactor or tool: see docs/apps.md")
    # A class that has an instance in the file needs its arguments, and is loaded through that.
    made = {type(part) for part in found}
    return App(
        [checked(part) for part in found if _is_projection(part) and part not in made],
        [part for part in found if isinstance(part, Reactor)],
        [part for part in found if _is_tool(part)],
    )


def _is_projection(value: object) -> TypeGuard[Projection | type[Projection]]:
    if isinstance(value, type):
        # One that others derive from, and that has no name, is only their base.
        return issubclass(value, Projection) and (
            hasattr(value, "name") or not value.__subclasses__()
        )
    return isinstance(value, Projection)


def _is_tool(value: object) -> TypeGuard["Tool"]:
    """Without importing the agents, which a file that has a tool has done already."""
    functions = sys.modules.get("kithmesh.features.agents.tasks.functions")
    return functions is not None and isinstance(value, functions.Tool)


def _is_part(value: object) -> bool:
    return (
        isinstance(value, Reactor)
        or _is_tool(value)
        or (value is not Projection and _is_projection(value))
    )


def _run(path: Path) -> dict[str, object]:
    # A name of its own, so that an app called json.py hides no other module.
    spec = importlib.util.spec_from_file_location(f"kith_app_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise Invalid(f"{path} is not an app: give a .py or a .toml file")
    path.stat()
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # Last, so that it can import its neighbours and they hide nothing either.
    sys.path.append(str(path.absolute().parent))
    try:
        spec.loader.exec_module(module)
    except SyntaxError as error:
        where = f" at line {error.lineno}" if error.lineno else ""
        raise Invalid(f"{error.filename or path} failed to load{where}: {error.msg}") from None
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" at line {frame.lineno}" for frame in frames if frame.filename == spec.origin]
        cause = error if isinstance(error, Invalid) else describe(error)[0]
        raise Invalid(f"{path} failed to load{''.join(lines[-1:])}: {cause}") from None
    return vars(module)
