"""A plan, as people write it."""

import re
from decimal import ROUND_DOWN, Decimal
from typing import Annotated, Any, Literal, cast

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, ValidationError

from ....base.errors import Invalid
from ...contract import NAME, Given, first_mistake

MAX_STEPS, MAX_ROUNDS, MAX_DEPTH, MAX_AMOUNT = 200, 3, 3, 10**12
ANYONE = "any"  # to hand a group to
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SMALLEST = Decimal("0.000001")

Level = Literal["public", "friends", "private"]
LEVELS: tuple[Level, ...] = ("public", "friends", "private")
Merge = Literal["concatenate", "weight", "structure", "model"]


def highest(*levels: Level | None) -> Level:
    return LEVELS[max((LEVELS.index(each) for each in levels if each), default=0)]


def lowest(*levels: Level | None) -> Level:
    return LEVELS[min(LEVELS.index(each) for each in levels if each)]


def shown(amount: Decimal) -> str:
    return f"{abs(amount).normalize():f}"


def rounded(amount: Decimal) -> Decimal:
    """Down, so that shares never add up to more than the whole."""
    return Decimal(shown(amount.quantize(_SMALLEST, ROUND_DOWN)))


def _seconds(given: object) -> object:
    found = re.fullmatch(r"([0-9]{1,9}) ?([smhd]?)", str(given).strip().lower())
    if not found:
        raise ValueError("write a time such as 30s, 10m, 12h or 7d")
    return int(found[1]) * _SECONDS[found[2]]


def _listed(given: object) -> object:
    return [given] if isinstance(given, str) else given


def _lower(given: object) -> object:
    return given.strip().lower() if isinstance(given, str) else given


def _spelt_out(given: object) -> object:
    """Text stands for `{text}`, that for `{value}`, and `{file}` for `{files}`."""
    if not isinstance(given, dict):
        return {"value": given} if isinstance(given, str) else given
    names, fields = {"text": "value", "file": "files"}, cast("dict[str, object]", given)
    if any(short in fields and long in fields for short, long in names.items()):
        raise ValueError("give text or value, and file or files, but not both")
    return {names.get(name, name): value for name, value in fields.items()}


Amount = Annotated[
    Decimal,
    Field(ge=0, le=MAX_AMOUNT, decimal_places=6),
    AfterValidator(rounded),
    PlainSerializer(shown, return_type=str, when_used="json"),
]
Seconds = Annotated[int, BeforeValidator(_seconds), Field(ge=1, le=365 * 86400)]
Name = Annotated[str, Field(pattern=f"^{NAME}$")]
Names = Annotated[list[Name], BeforeValidator(_listed), Field(max_length=MAX_STEPS)]
_ANY_CASE = BeforeValidator(_lower)


class Input(Given):
    """A value, a note or files that a plan gives to its steps."""

    value: Any = None
    note: str | None = Field(default=None, description="A path in the vault, whose text it is")
    files: Annotated[list[str], BeforeValidator(_listed)] = Field(default=[], description="Ids")
    sensitivity: Annotated[Level, _ANY_CASE] | None = None


class Step(Given):
    """A subtask if it has a `skill`, or else a group of `tasks`, which inherit from it."""

    id: Name
    title: str = Field(default="", max_length=200)
    description: str = Field(default="", max_length=20_000)
    skill: Name | None = None
    tasks: list["Step"] = Field(default=[], max_length=MAX_STEPS)
    inputs: Names = Field(default=[], description="Those of the plan's that it is given")
    needs: Names = Field(default=[], description="Steps whose results it is given")
    after: Names = Field(default=[], description="Steps that it only waits for")
    budget: Amount | None = None
    weight: Amount = Decimal(1)
    sensitivity: Annotated[Level, _ANY_CASE] | None = None
    to: str | None = Field(default=None, description="The one peer who may do it")
    hand_to: str | None = Field(default=None, description="Who is to run a group, or `any`")


class Plan(Given):
    """A job's steps, its budget, and the rules by which it runs."""

    title: str = Field(min_length=1, max_length=200)
    budget: Amount
    tasks: list[Step] = Field(min_length=1, max_length=MAX_STEPS)
    inputs: dict[Name, Annotated[Input, BeforeValidator(_spelt_out)]] = Field(
        default={}, max_length=MAX_STEPS
    )
    sensitivity: Annotated[Level, _ANY_CASE] = "friends"
    assign: Annotated[Literal["direct", "bid"], _ANY_CASE] = "direct"
    rounds: int = Field(default=MAX_ROUNDS, ge=1, le=MAX_ROUNDS)
    round_time: Seconds = 30
    rebalance: Annotated[Literal["manual", "auto", "never"], _ANY_CASE] = "manual"
    merge: Annotated[Merge, _ANY_CASE] = "concatenate"
    stall: Seconds = 600
    deadline: Seconds = 7 * 86400
    depth: int = Field(default=2, ge=0, le=MAX_DEPTH, description="Hand-offs, one within another")


def plan_of(given: object) -> Plan:
    try:
        return Plan.model_validate(given)
    except ValidationError as error:
        mistake = first_mistake(error).replace("Value error, ", "")
        raise Invalid(f"the plan is wrong at {mistake}") from None
