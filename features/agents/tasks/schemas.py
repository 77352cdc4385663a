"""Checking arguments against a JSON Schema. The library is slow to import, so that is put off."""

from collections.abc import Callable
from typing import Any

from ....base.errors import Invalid
from .budget import OverBudget

_MOST_QUOTED = 300


def check_schema(schema: dict[str, Any]) -> None:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise Invalid(f"that is not a JSON Schema: {error.message[:_MOST_QUOTED]}") from None


def checker_for(schema: dict[str, Any]) -> Callable[[object], str | None]:
    """It gives the first mistake in some arguments, and keeps to the budget."""
    from .keywords import validator_for

    def mistake_in(args: object) -> str | None:
        try:
            error = next(validator_for(schema).iter_errors(args), None)
        except OverBudget:
            raise
        except Exception:
            return "$: they cannot be checked against the tool's schema"
        return error and f"{error.json_path[:100]}: {error.message[-_MOST_QUOTED:]}"

    return mistake_in
