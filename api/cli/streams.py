"""`kith stream`: a program's own events, as JSON Lines in and out."""

import json
from contextlib import suppress
from typing import Annotated

import typer

from ...base.errors import Invalid, KithError
from ...features.contract.pages import MAX_LIMIT
from ...features.core.contacts import SELF
from ...features.core.delivery import Message, Sent
from ...features.data.streams import NewEvent
from .command import AtMost, In, Kith, Mode, everything
from .inputs import STDIN, parse_json, prefixed, read_body
from .render import Renderer
from .terminal import count, table
from .waiting import flush, recipients, wait_for_peer

Name = Annotated[str, typer.Argument(metavar="STREAM")]
OfType = Annotated[
    str | None, typer.Option("--type", metavar="TYPE", help="Only events of this type.")
]
After = Annotated[str | None, typer.Option(metavar="CURSOR", help="Go on from a `cursor`.")]


def append(
    kith: Kith,
    name: Name,
    source: Annotated[
        str, typer.Argument(metavar="FILE | TYPE", help="By default, stdin.")
    ] = STDIN,
    body: Annotated[str | None, typer.Argument(metavar="BODY", help="JSON, after a TYPE.")] = None,
    in_: In = SELF,
    type: Annotated[
        str | None, typer.Option(help="Each line is the body of an event of this type.")
    ] = None,
    key: Annotated[
        str | None, typer.Option(help="An idempotency key: a repeat adds nothing.")
    ] = None,
    expected: Annotated[
        int | None, typer.Option(metavar="N", help="Only if the stream is at this position.")
    ] = None,
) -> None:
    """Append one event, or a file of JSON Lines: all of it or none.

    Each line is {"type": ..., "body": ...}, perhaps with an "idempotency_key".

    Examples:
      kith stream append expenses spent '{"cents": 1200}' --in bob
      kith stream append expenses events.jsonl --key import-1
      kith stream append readings --type sample < bodies.jsonl
    """
    if body is not None and type is not None:
        raise Invalid("give either TYPE and BODY, or --type with lines of bodies")
    single = None if body is None else (source, parse_json(read_body(body)))
    events: dict[int, NewEvent] = {}
    if not single:
        from .event_files import events_in  # only now, since it brings in the store

        events = events_in(source, type)
    client = kith.client if in_ == SELF else kith.dial()
    streams = client.streams
    try:
        if single:
            items = [streams.append(name, *single, in_=in_, idempotency_key=key, expected=expected)]
        else:
            items = streams.append_batch(
                name, [*events.values()], in_=in_, idempotency_key=key, expected=expected
            )
    except KithError as error:
        if error.item is None:
            raise
        with prefixed(f"line {[*events][error.item]}"):
            raise error.bare() from None
    outcome = ""
    if items and items[-1].to != client.address:
        last = items[-1]

        def state() -> str:
            return client.streams.get(name, last.id).state

        wait_for_peer(client, recipients(client, last.to), lambda _: state() == "delivered")
        if state() == "delivered":
            items = [item.model_copy(update={"state": "delivered"}) for item in items]
        outcome = f" with {Renderer(client).name(last.to)}: {items[-1].state}"
    said = f"Appended {count(len(items), 'event')} to {name}{outcome}."
    if key or any(event.idempotency_key for event in events.values()):
        said += " Any that a key had appended before stay as they were."
    kith.answer(items[0] if single else Sent(items=items), said)


def _print(event: Message) -> None:
    # ASCII, so that it holds no control code.
    print(json.dumps(event.model_dump(mode="json")), flush=True)


def read(
    kith: Kith,
    name: Name,
    in_: In = SELF,
    type: OfType = None,
    after: After = None,
    limit: AtMost = None,
) -> None:
    """Print a stream as JSON Lines, in the order that every peer sees.

    With --json it is one document instead, with the `cursor` and the `position`.

    Examples:
      kith stream read expenses --in bob
      kith stream read expenses --type refund | jq .body
    """
    items: list[Message] = []
    left = limit or float("inf")
    while True:
        page = kith.client.streams.read(
            name, in_=in_, type=type, after=after, limit=int(min(left, MAX_LIMIT))
        )
        for event in page.items:
            (items.append if kith.json else _print)(event)
        after, left = page.next, left - len(page.items)
        if after is None or not left:
            break
    if not page.position:
        kith.hint(f"There is no stream {name} in {in_}: see `kith stream list`, and --in.")
    kith.answer(page.model_copy(update={"items": items}))


def follow(
    kith: Kith, name: Name, in_: In = SELF, type: OfType = None, after: After = None
) -> None:
    """Print a stream as JSON Lines, and then each event as it comes.

    An event that is erased comes again, as such. Runs the node if none is running.

    Examples:
      kith stream follow expenses --in bob
    """
    with suppress(KeyboardInterrupt), kith.holding(Mode.SERVE) as client:
        for event in client.streams.follow(name, in_=in_, type=type, after=after):
            _print(event)


def erase(kith: Kith, name: Name, id: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """Erase an event of yours. Projections go on as if it never was.

    Examples:
      kith stream erase expenses 3fa85f64
    """
    client = kith.dial()
    event = client.streams.erase(name, id)
    flush(client, *recipients(client, event.to))
    kith.answer(event, f"{event.id[:8]} is erased.")


def list_(kith: Kith, in_: In = SELF) -> None:
    """List the streams of one channel, with their positions.

    Examples:
      kith stream list --in bob
    """
    listed = everything(kith.client.streams.list, in_=in_)
    rows = [[each.name, each.position] for each in listed]
    kith.answer(listed, table(("stream", "position"), rows, f"No streams in {in_}."))
