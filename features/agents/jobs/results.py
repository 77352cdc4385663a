"""What a signed result holds. That of a group says which parts it is made of."""

from collections.abc import Iterator, Sequence
from typing import Any

from ....store import Event
from ....store.channels import Attachment
from ...contract import Value
from ..tasks import fields_of
from .plans import Step
from .protocol import parsed
from .tree import leaves_in

Path = tuple[str, ...]


class Part(Value):
    """One subtask's share of a group's result: the ids that lead to it, and its files."""

    within: Path
    files: list[str]


class _Group(Value):
    parts: list[Part]


def value_in(result: Event, within: Sequence[str]) -> Any:
    value: Any = fields_of(result).get("payload")
    for id in within:
        value = value[id]
    return value


def parts_of(result: Event, *, is_group: bool) -> dict[Path, list[Attachment]]:
    """The files of each part of a group's result. Any other result is one part."""
    if not is_group:
        return {(): [*result.attachments]}
    group = parsed(_Group, {"parts": fields_of(result).get("parts")})
    attached = {each.id.hex(): each for each in result.attachments}
    return {
        part.within: [attached[id] for id in dict.fromkeys(part.files) if id in attached]
        for part in (group.parts if group else ())
    }


def _paths(step: Step) -> Iterator[Path]:
    for inner in leaves_in(step.tasks):
        yield from ((inner.id, *rest) for rest in (_paths(inner) if inner.tasks else [()]))


def is_whole(step: Step, result: Event) -> bool:
    """A group's result has a part for each of its subtasks, and no other."""
    paths = {*_paths(step)}
    try:
        for path in paths:
            value_in(result, path)
    except (LookupError, TypeError):
        return False
    return not paths or paths == parts_of(result, is_group=True).keys()
