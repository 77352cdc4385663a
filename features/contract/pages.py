"""What every feature's answers are made of: frozen values, and pages of them."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, Generic, Literal, Self, TypeVar, cast
from urllib.parse import quote, unquote

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from ...base.errors import Invalid
from ...ext import instances

T = TypeVar("T")
Order = Literal["asc", "desc"]

DEFAULT_LIMIT = 100
MAX_LIMIT = 1000
# The two parameters of every operation that gives a page.
After = Annotated[str | None, Field(description="The `next` of the page before")]
Limit = Annotated[int, Field(ge=1, le=MAX_LIMIT)]
# A page of large messages ends early, so that no answer takes a gigabyte.
MAX_PAGE_BYTES = 16 << 20

_DESCRIBED_MISTAKES = 1000
_KEPT_RANKINGS = 64
# The orders that are being paged through, by their digests.
_rankings = OrderedDict[str, list[str]]()


class Value(BaseModel):
    """A frozen model, such as an event's body, a table's row or an operation's result."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)


V = TypeVar("V", bound=Value)


def unchecked(kind: type[V], rows: Iterable[dict[str, Any]]) -> list[V]:
    """Values made of all their fields, by name and of the right types.

    It sets what pydantic's own unpickling does, which is far quicker than validating.
    """
    given = set(kind.__pydantic_fields__)
    slots = {
        "__pydantic_fields_set__": given,
        "__pydantic_extra__": None,
        "__pydantic_private__": None,
    }
    return instances(kind, rows, slots)


class Given(Value):
    """Input. A misspelt field is an error, and is not passed over."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="wrap")
    @classmethod
    def _few_mistakes(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        """Each mistake is described before the first is told, which takes seconds for a million."""
        try:
            return validate(given)
        except ValidationError as error:
            if (count := error.error_count()) <= _DESCRIBED_MISTAKES:
                raise
        raise ValueError(f"{count:,} of its fields or items are unknown or of the wrong type")


def first_mistake(error: ValidationError) -> str:
    mistake = error.errors()[0]
    where = ".".join(str(part)[:40] for part in mistake["loc"])
    return f"{where}: {mistake['msg']}" if where else mistake["msg"]


def all_of(kind: type[T], items: Sequence[object]) -> Sequence[T]:
    for index, item in enumerate(items):
        if type(item) is not kind and not isinstance(item, kind):  # a model's `isinstance` is slow
            raise Invalid(f"give a kithmesh.api.{kind.__name__}(...) for each").in_item(index)
    return cast("Sequence[T]", items)


class Page(Value, Generic[T]):
    """Part of a list. Pass `next` as `after` to get the part that follows, until it is null."""

    items: list[T]
    next: str | None


def check_limit(limit: int) -> None:
    if not 0 < limit <= MAX_LIMIT:
        raise Invalid(f"the limit must be from 1 to {MAX_LIMIT}")


def first_page(items: Iterable[T], limit: int, size: Callable[[T], int]) -> tuple[list[T], bool]:
    """As many items as a page holds, and whether there are more."""
    check_limit(limit)
    page, total = list[T](), 0
    for item in items:
        if len(page) == limit or total >= MAX_PAGE_BYTES:
            return page, True
        page.append(item)
        total += size(item)
    return page, False


def paged(
    rows: Iterable[tuple[str, T]], limit: int, size: Callable[[T], int] = lambda _: 0
) -> tuple[list[T], str | None]:
    """The first of the (cursor, item) rows, and the cursor to go on from if there are more."""
    page, has_more = first_page(rows, limit, lambda row: size(row[1]))
    return [item for _, item in page], page[-1][0] if has_more else None


def page_of(items: Sequence[T], name: Callable[[T], str], after: str | None, limit: int) -> Page[T]:
    """A page of a list that is at hand, and whose items keep their order.

    A cursor names the items on both sides of it, so it holds when one of them has been removed.
    """
    names = [name(item) for item in items]
    start = 0
    if after is not None:
        last, _, following = map(unquote, after.partition(","))
        if last not in names and following not in names:
            raise bad_cursor()
        start = names.index(last) + 1 if last in names else names.index(following)
    found, cursor = paged(zip(names[start:], items[start:], strict=True), limit)
    if cursor is not None:
        cursor = ",".join(quote(each, ":/") for each in (cursor, names[start + len(found)]))
    return Page(items=found, next=cursor)


def ranked_page_of(
    items: Sequence[T], name: Callable[[T], str], after: str | None, limit: int
) -> Page[T]:
    """A page of a ranking. Its items may move, so later pages keep the first one's order."""
    by_name = {name(item): item for item in items}
    present = hashlib.sha256(repr([*by_name]).encode()).hexdigest()[:16]
    ranking, _, at = (f"{present}.0" if after is None else after).partition(".")
    start = number_cursor(at)
    if (names := [*by_name] if ranking == present else _rankings.get(ranking)) is None:
        raise Invalid("that cursor is from another list, or is too old: start again without one")
    numbered = enumerate(names[start:], start + 1)
    rows = ((f"{ranking}.{n}", by_name[each]) for n, each in numbered if each in by_name)
    found, cursor = paged(rows, limit)
    if cursor is not None:
        _rankings[ranking] = names
        _rankings.move_to_end(ranking)
        if len(_rankings) > _KEPT_RANKINGS:
            _rankings.popitem(last=False)
    return Page(items=found, next=cursor)


def is_descending(order: str) -> bool:
    if order not in ("asc", "desc"):
        raise Invalid("the order is asc or desc")
    return order == "desc"


def bad_cursor() -> Invalid:
    return Invalid("that cursor is not from this list: pass the `next` of an earlier page")


def number_cursor(cursor: str) -> int:
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise bad_cursor()
    return int(cursor)


def place_cursor(cursor: str | None) -> bytes | None:
    try:
        place = None if cursor is None else bytes.fromhex(cursor)
    except ValueError:
        raise bad_cursor() from None
    if place is not None and len(place) != 40:
        raise bad_cursor()
    return place


def pinned_cursor(cursor: str) -> tuple[int, bytes | None]:
    """The last arrival that the first page knew of, and the place reached."""
    end, _, place = cursor.partition(".")
    return number_cursor(end), place_cursor(place)
