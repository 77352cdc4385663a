"""Reading what people type or save: text, JSON, and JSON Lines."""

import json
import re
import shutil
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import typer
from pydantic import BaseModel, ValidationError

from ...base.errors import Invalid, KithError, NotFound, TooLarge
from ...ext import MAX_BODY
from ...features.contract import first_mistake

M = TypeVar("M", bound=BaseModel)

STDIN = "-"
# JSON with indentation and escapes takes more room than the body that it spells.
_MAX_BODY_INPUT = 8 * MAX_BODY
_MAX_LINK_INPUT = 1 << 16
_MAX_PHRASE_INPUT = 4096
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def read_text(source: str, most: int) -> str:
    """A file or stdin, with its line breaks as LF. One byte past `most` shows it to be too long."""
    if source == STDIN:
        data = sys.stdin.buffer.read(most + 1)
    else:
        with Path(source).open("rb") as file:
            data = file.read(most + 1)
    if len(data) > most:
        raise TooLarge(f"the input is past the limit of {most:,} bytes: split it")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(f"line {line} of the input is not UTF-8: save it as UTF-8") from None


def read_body(argument: str) -> str:
    return read_text(STDIN, _MAX_BODY_INPUT).removesuffix("\n") if argument == STDIN else argument


def read_link(argument: str) -> str:
    return read_text(STDIN, _MAX_LINK_INPUT) if argument == STDIN else argument


def read_phrase() -> str:
    """Never an argument, which other users and the shell's history would see."""
    if sys.stdin.isatty():
        return typer.prompt("Recovery phrase", hide_input=True, err=True)
    return read_text(STDIN, _MAX_PHRASE_INPUT)


def seconds_in(text: str) -> int:
    if not (found := re.fullmatch(r"([0-9]{1,9}) ?([smhd]?)", text.strip().lower())):
        raise Invalid(f"{text!r} is not a length of time, such as 30m, 12h or 7d")
    return int(found[1]) * _SECONDS[found[2] or "s"]


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise Invalid(f"the key {key[:40]!r} is there twice: keep one")
        found[key] = value
    return found


def parse_json(text: str, advice: str = "write BODY as '{\"key\": 1}'") -> Any:
    try:
        return json.loads(text, object_pairs_hook=_unique)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text else ""
        raise Invalid(f"not JSON ({error.msg}: {line}column {error.colno}): {advice}") from None
    except (RecursionError, ValueError):
        raise Invalid(
            "the JSON is nested too deeply or has too long a number: simplify it"
        ) from None


@contextmanager
def prefixed(words: str, kind: type[KithError] = KithError) -> Generator[None]:
    """An error of this kind is raised again, with these words before its own."""
    try:
        yield
    except kind as error:
        raise type(error)(f"{words}: {error}") from None


def json_lines(text: str) -> Iterator[tuple[int, Any]]:
    """Each line's number and value. Blank lines are passed over."""
    # Not `splitlines`, which also splits at characters that JSON allows within a string.
    for number, line in enumerate(text.split("\n"), 1):
        # Joining files with `cat` leaves each one's byte-order mark.
        if line := line.lstrip("\ufeff").strip():
            with prefixed(f"line {number}"):
                value = parse_json(line, "put one whole JSON value on each line")
            yield number, value


def bytes_in(size: str) -> int:
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?([kmgt]?)(i?)b?", size.strip().lower())
    if not found:
        raise Invalid(f"{size!r} is not a size, such as 500M or 20G")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** ("", *"kmgt").index(found[2]))


def check_program(command: Sequence[str]) -> None:
    """Or a URL in its place."""
    if "://" not in command[0] and not shutil.which(command[0]):
        raise NotFound(f"there is no program {command[0]!r}: give its path, and no shell syntax")


def shaped(kind: type[M], **fields: object) -> M:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise Invalid(first_mistake(error)) from None


def from_options(kind: type[M], **fields: Any) -> M:
    try:
        return kind.model_validate({k: v for k, v in fields.items() if v is not None})
    except ValidationError as error:
        raise Invalid(f"--{first_mistake(error).replace('_', '-', 1)}") from None
