"""Reading the list of members that an admin keeps, as JSON or as a spreadsheet's CSV."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import cast

from ....base.errors import Invalid, KithError, TooLarge
from ....crypto import Link, from_did
from ....crypto.links import unquoted
from ....crypto.teams import MAX_MEMBERS, Listed
from ...core.identity import check_name
from .values import MAX_LIST_BYTES

_WHO = ("address", "card", "did", "link")
# The first of these that a row fills in.
_NAMES = ("name", "fullname", "displayname", "alias")
_DELIMITERS = ",;\t|"
# Spreadsheets put a title, or Excel's `sep=`, above the header.
_MOST_ABOVE = 20
_MEMBER = re.compile("did:key:|kith://", re.IGNORECASE)
_STARTS_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*(["{\[\]]|$))')

Row = tuple[int, list[tuple[str, object]]]


class _Object(list[tuple[str, object]]):
    """A JSON object, with any key that it repeats."""


def read_members(text: str) -> tuple[Listed, ...]:
    """All of them, or an error that names the first bad row."""
    if len(text) > MAX_LIST_BYTES:
        raise TooLarge(f"a list of members is at most {MAX_LIST_BYTES:,} bytes: drop some columns")
    if "\0" in text:
        raise Invalid("the list is not UTF-8 text: save it as CSV UTF-8")
    text = text.lstrip("\ufeff")
    rows = list(islice((_json if _STARTS_JSON.match(text) else _csv)(text), MAX_MEMBERS + 1))
    if len(rows) > MAX_MEMBERS:
        raise TooLarge(f"a roster has at most {MAX_MEMBERS:,} members: split it")
    if not rows:
        raise Invalid("the list has no members: give each a row with an address or a card")
    seen: dict[bytes, int] = {}
    members: list[Listed] = []
    for number, cells in rows:
        try:
            members.append(member := _member(cells))
        except KithError as error:
            raise Invalid(f"row {number}: {error}") from None
        if (first := seen.setdefault(member.owner, number)) != number:
            raise Invalid(f"row {number}: that is the member of row {first} again: keep one")
    return tuple(members)


def _heading(text: str) -> str:
    return re.sub(r"[\s_-]", "", text).casefold()


def _member(cells: Iterable[tuple[str, object]]) -> Listed:
    fields: dict[str, str] = {}
    for key, value in cells:
        if (heading := _heading(key)) not in (*_WHO, *_NAMES):
            continue
        if heading in fields:
            raise Invalid(f"there are two fields called {heading}: keep one")
        if not isinstance(value, str | None):
            raise Invalid(f"the {heading} is not text: put it in quotes")
        fields[heading] = (value or "").strip()
    found = [_identify(fields[each]) for each in _WHO if fields.get(each)]
    if not found:
        raise Invalid("it has no address or card: fill one in, or remove the row")
    if len({each.owner for each in found}) > 1:
        raise Invalid("its address and its card are of different people: correct one")
    best = max(found, key=lambda each: each.certificate is not None)
    name = next((check_name(fields[each]) for each in _NAMES if fields.get(each)), best.name)
    return Listed(best.owner, name, best.certificate, best.endpoints)


def _identify(cell: str) -> Listed:
    if not (bare := unquoted(cell)).lower().startswith("kith:"):
        return Listed(from_did(bare), "")
    if not bare.lower().startswith("kith://card/"):
        raise Invalid("that link is not a card, and may hold a secret: use the card of `kith id`")
    card = Link.parse(bare, "card")
    return Listed(card.certificate.owner, card.name, card.certificate, card.endpoints)


def _json(text: str) -> Iterator[Row]:
    try:
        value: object = json.loads(text, object_pairs_hook=_Object)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise Invalid(f"the list is not JSON ({error.msg}: {where}): correct it") from None
    except (RecursionError, ValueError):
        raise Invalid("the JSON is nested too deeply or has too long a number") from None
    if isinstance(value, _Object):
        found = [each for key, each in value if _heading(key) == "members"]
        value = found[0] if len(found) == 1 else None
    if type(value) is not list:
        raise Invalid('the JSON must be a list of members, or {"members": [...]}')
    for number, item in enumerate(cast("list[object]", value), 1):
        yield number, item if isinstance(item, _Object) else [("address", item)]


def _delimiter(text: str) -> str:
    """The one that splits the earliest line into a header."""
    for line in islice(io.StringIO(text, newline=None), _MOST_ABOVE):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            if _is_header(cell.strip().strip('"') for cell in line.split(delimiter)):
                return delimiter
    raise Invalid(
        "the list is not plain JSON, and has no header as CSV: start it with `[`, or with a row "
        "that names a column `address` or `card`"
    )


def _is_header(cells: Iterable[str]) -> bool:
    return any(_heading(cell) in _WHO for cell in cells)


def _csv(text: str) -> Iterator[Row]:
    """Rows are numbered as a spreadsheet shows them."""
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=_delimiter(text), skipinitialspace=True, strict=True)
    header: list[str] = []
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            if not header:
                if _MEMBER.search("".join(cells)):
                    raise Invalid(f"row {number}: a member is above the header: move it below")
                header = cells if _is_header(cells) else []
            elif "".join(cells[len(header) :]).strip():
                raise Invalid(
                    f"row {number}: it has more cells than the header: quote any that holds "
                    f"{reader.dialect.delimiter!r}"
                )
            elif "".join(cells).strip():
                yield number, list(zip(header, cells, strict=False))
    except csv.Error as error:
        raise Invalid(f"row {number + 1}: it is not CSV ({error}): check its quotes") from None
