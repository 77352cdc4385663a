"""Reading a plan's file. Scalars stay text, so 0.1 is exact and `no` is Norwegian."""

import json
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any, cast

import yaml

from ....base.errors import Invalid

_MAX_NESTING = 40


def _unique(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if not isinstance(key, str) or key in found:
            raise Invalid(f"the key {str(key)[:40]!r} is there twice, or is no name: mend it")
        found[key] = value
    return found


def _node(event: yaml.Event, rest: Iterator[yaml.Event], depth: int) -> Any:
    if isinstance(event, yaml.ScalarEvent):
        return None if event.implicit[0] and event.value in ("", "~", "null") else event.value
    if not isinstance(event, yaml.CollectionStartEvent) or depth > _MAX_NESTING:
        line = getattr(event.start_mark, "line", 0) + 1
        raise Invalid(f"line {line} has an alias, or is nested too deeply: write it out")
    items: list[Any] = []
    while not isinstance(inner := next(rest), yaml.CollectionEndEvent):
        items.append(_node(inner, rest, depth + 1))
    if isinstance(event, yaml.SequenceStartEvent):
        return items
    # A key with no value is as one that is left out.
    fields = _unique(zip(items[::2], items[1::2], strict=True))
    return {key: value for key, value in fields.items() if value is not None}


def from_yaml(text: str) -> Any:
    events = cast("Iterator[yaml.Event]", yaml.parse(text, yaml.CBaseLoader))  # pyright: ignore[reportUnknownMemberType]
    try:
        documents = [_node(e, events, 0) for e in events if isinstance(e, yaml.NodeEvent)]
    except yaml.MarkedYAMLError as error:
        line = getattr(error.problem_mark, "line", 0) + 1
        raise Invalid(f"line {line} is not YAML ({error.problem}): mend it") from None
    except yaml.YAMLError:
        raise Invalid("it holds a control character: remove that") from None
    if len(documents := [each for each in documents if each is not None]) != 1:
        raise Invalid("it is empty, or holds several plans: write one")
    return documents[0]


def from_json(text: str) -> Any:
    def number(digits: str) -> float | str:
        # An amount that a float cannot hold stays text.
        return value if Decimal(repr(value := float(digits))) == Decimal(digits) else digits

    try:
        return json.loads(text, object_pairs_hook=_unique, parse_float=number)
    except json.JSONDecodeError as error:
        raise Invalid(f"line {error.lineno} is not JSON ({error.msg}): mend it") from None
    except (RecursionError, ValueError, ArithmeticError):
        raise Invalid("it is nested too deeply, or has too long a number") from None
