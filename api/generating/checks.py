"""Refusing declarations that would otherwise fail later, or do nothing."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from types import NoneType
from typing import Any

from starlette.routing import compile_path

from ...features import ALL_GROUPS
from ...features.contract import Service, TypedProjection
from ..catalogue import features_of, operations_in
from ..http.app import declared
from ..shapes import PLACEHOLDER, is_model, shape_of

_FEATURES = Path(__file__).resolve().parents[2] / "features"


def _descendants(kind: Any) -> Iterator[Any]:
    for each in kind.__subclasses__():
        yield each
        yield from _descendants(each)


def _unlisted() -> Iterator[str]:
    features = features_of(ALL_GROUPS)
    for path in _FEATURES.glob("*/**/*.py"):
        found = re.search(r'^FEATURE = Feature\(\s*"(\w+)"', path.read_text("utf-8"), re.MULTILINE)
        if found and found[1] not in (each.name for each in features):
            yield f"{found[1]} is in no group: add it to FEATURES in its group's __init__.py"
    listed = [kind for each in features for kind in (*each.services, *each.projections)]
    projections = [each for each in _descendants(TypedProjection) if hasattr(each, "name")]
    streams = {stream.name for each in features for stream in each.events}
    for name in sorted({each.events.name for each in projections} - streams):
        yield f"the stream {name!r} is in no Feature: add it to `events`"
    for kind in (*projections, *(each for each in _descendants(Service) if each.part)):
        # One that extends a listed service, as an agent's view does, is not on `Node`.
        if not any(issubclass(kind, each) or issubclass(each, kind) for each in listed):
            yield f"{kind.__name__} is in no Feature: add it to `services` or `projections`"


def _unservable() -> Iterator[str]:
    for operation in (op for each in features_of(ALL_GROUPS) for op in operations_in(each)):
        name = operation.function.__qualname__
        if not inspect.getdoc(operation.function):
            yield f"{name} needs a docstring"
        if operation.route and not operation.access:
            yield f"{name} is open to nobody: name its callers, such as OWNER, after its route"
        if operation.route and not (operation.media or operation.wrapped):
            result = (shape := shape_of(operation)).item or shape.result
            if result is not NoneType and not is_model(result):
                yield f"{name} must return a Value, a list of them or None, or else be `wrapped`"


def _hidden() -> Iterator[str]:
    routes = [(path, {*verbs}, compile_path(path)[0]) for path, verbs, _ in declared()]
    for number, (path, verbs, _) in enumerate(routes):
        for other, its_verbs, pattern in routes[:number]:
            if verbs & its_verbs and pattern.fullmatch(PLACEHOLDER.sub("0", path)):
                yield f"{path} is never reached, since {other} matches first: declare it earlier"


def mistakes() -> list[str]:
    """What is wrong with the features' declarations, each with what to do about it."""
    return [*_unlisted(), *_unservable()] or [*_hidden()]
