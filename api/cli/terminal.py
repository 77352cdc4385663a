"""Printing. Whatever comes from a peer is shown as text, and can never drive the terminal."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

# Control codes, line and paragraph separators, the marks that reorder text, and half pairs.
_UNSAFE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

# A wider cell overflows its column, and does not pad every other row to match.
_WIDEST = 80

Line = str | Text


def one_line(text: str) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def safe_lines(text: str) -> str:
    return "\n".join(map(one_line, text.split("\n")))


def indented(text: str) -> str:
    """Keeps line breaks, but no line of it can pass for the start of another message."""
    return "\n    | ".join(map(one_line, re.split("\r?\n", text)))


@cache
def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def show(*lines: Line) -> None:
    """Plain strings are made safe here. Lines are never wrapped, so a link can be copied whole."""
    for line in lines:
        console().print(one_line(line) if isinstance(line, str) else line, soft_wrap=True)


def note(text: str) -> None:
    console(stderr=True).print(one_line(text), style="dim", soft_wrap=True)


def as_text(value: object) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else one_line(str(value)).expandtabs(4)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> Line:
    """Never squeezed to the terminal's width, which would cut addresses short."""
    lines = [[*map(_cell, row)] for row in (headings, *rows)]
    widths = [min(_WIDEST, max(map(cell_len, column))) for column in zip(*lines, strict=True)]
    head, *body = (
        "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)
        ).rstrip()
        for line in lines
    )
    return Text.assemble((head, "bold"), "\n", "\n".join(body)) if body else empty


def dated(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def entries(number: int) -> str:
    return f"{number:,} {'entry' if number == 1 else 'entries'}"
