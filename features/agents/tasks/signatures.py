"""A function's parameters as a JSON Schema, and JSON as its arguments."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any, cast, get_type_hints

from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import SchemaValidator
from pydantic_core.core_schema import no_info_before_validator_function

from ....base.errors import Invalid
from ...contract import first_mistake
from .budget import matches, spend


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _spending(value: object) -> object:
    spend()
    return value


def _matching(pattern: re.Pattern[str], strips: bool, value: object) -> object:
    if isinstance(value, str):
        text = value.strip() if strips else value
        if not matches(pattern.pattern, text, pattern.flags):
            raise ValueError(f"it does not match {pattern.pattern!r}")
    return value


def _budgeted(part: Any, engine: object = None) -> Any:
    """A copy of pydantic's schema, in which what can take exponential time keeps to the budget.

    That is a union, since each member is tried at each depth, and a pattern that is run by `re`.
    """
    if type(part) in (list, tuple):
        return type(part)(_budgeted(each, engine) for each in part)
    if type(part) is not dict:
        return part
    given = cast("dict[str, Any]", part)
    if (kind := given.get("type")) in ("model", "dataclass", "typed-dict"):
        engine = given.get("config", {}).get("regex_engine")
    is_schema = isinstance(kind, str)  # and not a map of fields, which may have any name
    copy: Any = {
        key: value if is_schema and key in ("default", "metadata") else _budgeted(value, engine)
        for key, value in given.items()
    }
    if kind == "union":
        first = _spending
    elif kind == "str" and _needs_re(copy.get("pattern"), copy.get("regex_engine", engine)):
        strips = bool(copy.get("strip_whitespace"))
        first = partial(_matching, re.compile(copy.pop("pattern")), strips)
    else:
        return copy
    return no_info_before_validator_function(first, copy, ref=copy.pop("ref", None))


def _needs_re(pattern: object, engine: object) -> bool:
    """Pydantic's default engine takes linear time."""
    return engine == "python-re" if isinstance(pattern, str) else pattern is not None


class Signature:
    """A parameter of the type `context` is given by the node, and not by the caller."""

    def __init__(self, function: Callable[..., Any], context: type) -> None:
        self.function, self.description = function, inspect.getdoc(function) or ""
        name, parameters = function.__name__, inspect.signature(function).parameters.values()
        if any(p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in parameters):
            raise Invalid(f"the tool {name!r} must name each of its parameters")
        try:
            hints = get_type_hints(function, include_extras=True)
            self.context = next((p.name for p in parameters if hints.get(p.name) is context), None)
            # By alias, since a parameter may be called `schema` or `json`.
            fields: dict[str, Any] = {
                f"p{number}": (
                    hints.get(each.name, Any),
                    Field(... if each.default is each.empty else each.default, alias=each.name),
                )
                for number, each in enumerate(parameters)
                if each.name != self.context
            }
            self._model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
            self.schema = self._model.model_json_schema(schema_generator=_Untitled)
        except (PydanticUserError, NameError):
            raise Invalid(f"the tool {name!r} has a parameter whose type is not JSON's") from None
        del self.schema["title"]
        # Or it would use each nested model's own validator, which keeps to no budget.
        self._validator = SchemaValidator(
            _budgeted(self._model.__pydantic_core_schema__), _use_prebuilt=False
        )

    def bind(self, arguments: object, context: object) -> Callable[[], Any]:
        try:
            given = self._validator.validate_python(arguments)
        except ValidationError as error:
            raise Invalid(f"the arguments are wrong: {first_mistake(error)}") from None
        named = {str(f.alias): getattr(given, n) for n, f in self._model.model_fields.items()}
        return partial(self.function, **named, **({self.context: context} if self.context else {}))
