"""`kith query`, which prints a view for a terminal or a spreadsheet, and `kith reactors`."""

import csv
import sys
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, cast

import typer
from rich.text import Text

from ...base.errors import Invalid
from ...features.contract.pages import MAX_LIMIT
from ...features.core.contacts import SELF
from ...features.data.queries import Query, Row, Rows, typed_query
from ..client import Client
from .command import AfterNext, AppFiles, AtMost, Follow, In, Kith, Mode, everything
from .terminal import Line, as_text, count, indented, safe_lines, table
from .waiting import with_progress

_MAX_COLUMNS = 200

Format = Literal["table", "json", "csv"]
Name = Annotated[str, typer.Argument(metavar="PROJECTION")]


def _columns(rows: Sequence[Row]) -> tuple[list[str], list[list[Any]]]:
    """A column for each field if all values are objects, and otherwise one for the value."""
    if rows and all(isinstance(row.value, dict) for row in rows):
        fields = list(
            dict.fromkeys(field for row in rows for field in cast("dict[str, Any]", row.value))
        )
        if 0 < len(fields) <= _MAX_COLUMNS:
            names = [f"value.{field}" for field in fields] if "key" in fields else fields
            return ["key", *names], [[row.key, *map(row.value.get, fields)] for row in rows]
    return ["key", "value"], [[row.key, row.value] for row in rows]


def _cell(value: Any) -> str | None:
    return None if value is None else as_text(value)


def _csv_cell(value: Any) -> str:
    text = safe_lines(_cell(value) or "")
    # A spreadsheet would run such text as a formula. The apostrophe makes it stay text.
    start = unicodedata.normalize("NFKC", text).lstrip()[:1]
    return f"'{text}" if isinstance(value, str) and start and start in "=+-@" else text


def _write_csv(rows: Sequence[Row]) -> None:
    headings, cells = _columns(rows)
    # All text is quoted, since a spreadsheet may also split at semicolons or tabs.
    writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerows(map(_csv_cell, line) for line in (headings, *cells))


def _all_rows(client: Client, name: str, query: Query, limit: int | None) -> Rows:
    items: list[Row] = []
    while True:
        query["limit"] = min(MAX_LIMIT, limit - len(items)) if limit else MAX_LIMIT
        page = client.projections.query(name, **query)
        items += page.items
        if page.next is None or len(items) == limit:
            return page.model_copy(update={"items": items})
        query["after"] = page.next


def _show(kith: Kith, format: Format, answer: Rows | Row) -> None:
    rows = answer.items if isinstance(answer, Rows) else [answer]
    if kith.json:
        kith.answer(answer)
    elif format == "csv":
        _write_csv(rows)
    else:
        headings, cells = _columns(rows)
        kith.answer(answer, table(headings, ([*map(_cell, line)] for line in cells), "No rows."))
    if isinstance(answer, Rows) and answer.lag:
        kith.hint(f"This is the old version: the new one has {count(answer.lag, 'event')} to go.")


def query(
    kith: Kith,
    name: Name,
    key: Annotated[str | None, typer.Argument(metavar="KEY", help="Only this row.")] = None,
    in_: In = SELF,
    index: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Select and sort by it, not by key.")
    ] = None,
    equals: Annotated[
        list[str] | None, typer.Option(metavar="VALUE", help="Repeat it for any of several.")
    ] = None,
    prefix: Annotated[str | None, typer.Option(metavar="TEXT", help="Beginning with this.")] = None,
    start: Annotated[str | None, typer.Option(metavar="VALUE", help="Included.")] = None,
    end: Annotated[str | None, typer.Option(metavar="VALUE", help="Not included.")] = None,
    desc: Annotated[bool, typer.Option("--desc", help="Highest first.")] = False,
    limit: AtMost = None,
    after: AfterNext = None,
    format: Format = "table",
    follow: Follow = False,
    app: AppFiles = None,
) -> None:
    """Print a projection's rows as a table, JSON or CSV.

    With no node running, --app loads the projection's code for this command.

    Examples:
      kith query balances --in bob
      kith query tasks --index status --equals open --format csv > open.csv
      kith query scores --index '$value' --desc -n 10 --follow
    """
    if key is not None and (index or equals or (prefix, start, end, after) != (None,) * 4):
        raise Invalid("give either a KEY, or options that select rows")
    kith.json = kith.json or format == "json"
    asked = typed_query(index, equals if key is None else [key], start, end)
    asked |= Query(in_=in_, prefix=prefix, order="desc" if desc else "asc", after=after)
    loaded = None
    if app:
        from .. import apps  # only now, since it brings in the store

        loaded = apps.App(apps.load(app).projections)
    with kith.holding(Mode.SERVE if follow else Mode.OFFLINE, loaded) as client:
        if follow:
            asked["limit"] = limit or MAX_LIMIT
            with suppress(KeyboardInterrupt):
                for rows in client.projections.watch(name, **asked):
                    _show(kith, format, rows)
                    print(end="" if kith.json else "\n", flush=True)
        elif key is not None:
            _show(kith, format, with_progress(client, client.projections.get, name, key, in_=in_))
        else:
            _show(kith, format, with_progress(client, _all_rows, client, name, asked, limit))
        if app and kith.attached:
            kith.hint("A node is running, so its own app answered and --app was not used.")
        if failed := sum(
            each.failed for each in everything(client.projections.list) if each.name == name
        ):
            kith.hint(
                f"It raised on {count(failed, 'event')}: see `kith projection failures {name}`."
            )


def trace(text: str) -> Text:
    return Text(indented(f"\n{text.rstrip()}").removeprefix("\n"))


def reactors(kith: Kith) -> None:
    """List the running node's reactors, and what they are retrying.

    Examples:
      kith reactors
    """
    listed = everything(kith.client.reactors.list)
    rows = [[each.name, each.stream, each.lag] for each in listed]
    lines: list[Line] = [
        table(("reactor", "stream", "lag"), rows, "No reactors: `kith up --app FILE` runs some.")
    ]
    for each in listed:
        for retry in each.retrying:
            times = count(retry.attempts, "time")
            lines.append(f"{each.name} has failed {times} on event {retry.event[:8]}:")
            lines.append(trace(retry.traceback))
    kith.answer(listed, *lines)
