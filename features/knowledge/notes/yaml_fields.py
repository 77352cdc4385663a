"""YAML frontmatter, read as text: a loader would take `yes` for true and 12:30 for 750.

It is read as events, so no alias is expanded and no nesting recurses.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

import yaml

from ....base.errors import Invalid
from .refusals import is_switch

_MAX_DEPTH = 20
_NULLS = ("", "~", "null")


class Field(NamedTuple):
    """One value in frontmatter, or a key that has none."""

    keys: tuple[str, ...]  # that lead to it, in lower case
    value: str | None
    is_true: bool = False  # YAML's own word, and not text that spells it


def yaml_fields(block: str) -> list[Field]:
    try:
        return [*_fields(cast("Iterable[yaml.Event]", yaml.parse(block, yaml.CBaseLoader)))]  # pyright: ignore[reportUnknownMemberType]
    except yaml.MarkedYAMLError as error:
        raise _broken(error.problem_mark, f"is not YAML ({error.problem})") from None
    except yaml.YAMLError:
        raise Invalid("its frontmatter holds a control character: remove it") from None


def _broken(mark: object, cause: str) -> Invalid:
    return Invalid(f"line {getattr(mark, 'line', 0) + 1} of its frontmatter {cause}")


def _fields(events: Iterable[yaml.Event]) -> Iterator[Field]:
    # For each collection that is open: None for a list, or whether a mapping's key comes next.
    stack: list[bool | None] = []
    keys = tuple[str, ...]()
    for event in events:
        if isinstance(event, yaml.CollectionEndEvent):
            if stack.pop() is not None:
                keys = keys[:-1]
        elif isinstance(event, yaml.NodeEvent):
            is_key = bool(stack and stack[-1])
            if not stack and not isinstance(event, yaml.MappingStartEvent):
                raise _broken(event.start_mark, "is not of the form `key: value`")
            if stack and stack[-1] is not None:
                stack[-1] = not is_key
            if isinstance(event, yaml.ScalarEvent):
                word = event.value.lower() if event.implicit[0] else None
                if is_key:
                    keys = *keys[:-1], event.value.strip().lower()
                else:
                    value = None if word in _NULLS else event.value
                    yield Field(keys, value, len(stack) == 1 and word == "true")
            elif is_key or (isinstance(event, yaml.AliasEvent) and is_switch(keys[-1])):
                raise _broken(event.start_mark, "has a {{placeholder}} or an alias: quote it")
            elif isinstance(event, yaml.CollectionStartEvent):
                stack.append(isinstance(event, yaml.MappingStartEvent) or None)
                keys += ("",) if stack[-1] else ()
                if len(stack) > _MAX_DEPTH:
                    raise _broken(event.start_mark, "is nested too deeply")
