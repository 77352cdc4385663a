"""Printing. Whatever comes from a peer is shown as text, and can never drive the terminal."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

from rich.console import Console
from rich.measure import Measurement
from rich.table import Table
from rich.text import Text

# Control codes, line and paragraph separators, the marks that reorder text, and half pairs.
_UNSAFE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

Line = str | Text | Table


def one_line(text: str) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def indented(text: str) -> str:
    """Keeps line breaks, but no line of it can pass for the start of another message."""
    return "\n    | ".join(map(one_line, re.split("\r?\n", text)))


@cache
def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def show(*lines: Line) -> None:
    """Plain strings are made safe here. Lines are never wrapped, so a link can be copied whole."""
    for line in lines:
        if isinstance(line, Table):
            # At its natural width: a squeezed table would cut addresses short.
            line.width = Measurement.get(
                console(), console().options.update_width(10_000), line
            ).maximum
            console().print(line, crop=False)
        else:
            console().print(one_line(line) if isinstance(line, str) else line, soft_wrap=True)


def note(text: str) -> None:
    console(stderr=True).print(one_line(text), style="dim", soft_wrap=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> Line:
    made = Table(*headings, box=None, pad_edge=False, header_style="bold")
    for row in rows:
        made.add_row(*(Text("-" if cell is None else one_line(str(cell))) for cell in row))
    return made if made.row_count else empty


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def entries(number: int) -> str:
    return f"{number:,} {'entry' if number == 1 else 'entries'}"
