"""A view's rows as columns, for a terminal or a spreadsheet."""

import csv
import json
import sys
import unicodedata
from collections.abc import Sequence
from typing import Any, cast

from ...features.data.queries import Row
from .terminal import safe_lines

_MAX_COLUMNS = 200


def columns(rows: Sequence[Row]) -> tuple[list[str], list[list[Any]]]:
    """A column for each field if all values are objects, and otherwise one for the value."""
    if rows and all(isinstance(row.value, dict) for row in rows):
        fields = list(
            dict.fromkeys(field for row in rows for field in cast("dict[str, Any]", row.value))
        )
        if 0 < len(fields) <= _MAX_COLUMNS:
            names = [f"value.{field}" for field in fields] if "key" in fields else fields
            return ["key", *names], [[row.key, *map(row.value.get, fields)] for row in rows]
    return ["key", "value"], [[row.key, row.value] for row in rows]


def cell(value: Any) -> str | None:
    return (
        value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    )


def _csv_cell(value: Any) -> str:
    text = safe_lines(cell(value) or "")
    # A spreadsheet would run such text as a formula. The apostrophe makes it stay text.
    start = unicodedata.normalize("NFKC", text).lstrip()[:1]
    return f"'{text}" if isinstance(value, str) and start and start in "=+-@" else text


def write_csv(rows: Sequence[Row]) -> None:
    headings, cells = columns(rows)
    # All text is quoted, since a spreadsheet may also split at semicolons or tabs.
    writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerows(map(_csv_cell, line) for line in (headings, *cells))
