"""Reading and checking a file of events, as JSON Lines."""

from pathlib import Path
from typing import Any, cast

from ...base.errors import Invalid, TooLarge
from ...ext import check_body
from ...features.core.delivery import Message
from ...features.data.streams import MAX_BATCH, NewEvent
from ...store.channels import check_type
from .inputs import STDIN, json_lines, prefixed, read_text

_MAX_INPUT = 24 << 20
# What `read` prints besides, so that its output can be appended elsewhere.
_PRINTED = {field.serialization_alias or name for name, field in Message.model_fields.items()}


def _event(value: Any, type: str | None) -> NewEvent | None:
    """One line's event; None for one that `read` printed as erased."""
    if type is None:
        fields = cast("dict[str, Any]", value) if isinstance(value, dict) else {}
        if not isinstance(fields.get("type"), str) or "body" not in fields:
            raise Invalid(
                'write {"type": "...", "body": ...}, or give --type if each line is a body'
            )
        if unknown := fields.keys() - NewEvent.model_fields.keys() - _PRINTED:
            raise Invalid(f"{min(unknown)[:40]!r} is not a field of an event: put it in the body")
        if not isinstance(key := fields.get("idempotency_key"), str | None):
            raise Invalid("an idempotency_key is text: put it in quotes")
        if fields.get("erased") is True and fields["body"] is None:
            return None
        type, value = cast("str", fields["type"]), fields["body"]
    else:
        key = None
    check_type(type)
    check_body(value)
    return NewEvent(type=type, body=value, idempotency_key=key)


def events_in(source: str, type: str | None) -> dict[int, NewEvent]:
    """By line number."""
    if type is not None:
        check_type(type)
    if source != STDIN and not Path(source).exists():
        raise Invalid(f"there is no file {source}: for one event, give a BODY after the TYPE")
    events: dict[int, NewEvent] = {}
    for number, value in json_lines(read_text(source, _MAX_INPUT)):
        with prefixed(f"line {number}"):
            if event := _event(value, type):
                events[number] = event
            if len(events) > MAX_BATCH:
                raise TooLarge(f"one import holds at most {MAX_BATCH:,} events: split the file")
    return events
