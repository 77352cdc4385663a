"""The validators of `jsonschema`, made to keep to a budget.

Each step into a subschema spends from it. The keywords here replace those that could take
quadratic or exponential time, or as much memory, between two such steps.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, cast

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry
from referencing.jsonschema import lookup_recursive_ref

from .budget import matches, spend

Errors = Iterator[ValidationError]


def _fits(validator: Any, instance: Any, schema: Any) -> bool:
    return next(validator.descend(instance, schema), None) is None


def _pattern(validator: Any, pattern: str, instance: Any, _: Any) -> Errors:
    if validator.is_type(instance, "string") and not matches(pattern, instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: Any, instance: Any, _: Any) -> Errors:
    if validator.is_type(instance, "object"):
        for pattern, schema in patterns.items():
            for name in (name for name in instance if matches(pattern, name)):
                yield from validator.descend(instance[name], schema, path=name)


def _declared(instance: dict[str, Any], schema: Any) -> set[Any]:
    """The names that `properties` and `patternProperties` speak of."""
    named, patterns = schema.get("properties", {}), schema.get("patternProperties", {})
    return {name for name in instance if name in named or any(matches(p, name) for p in patterns)}


def _additional_properties(validator: Any, rest: Any, instance: Any, schema: Any) -> Errors:
    if validator.is_type(instance, "object"):
        declared = {"properties": _declared(instance, schema)}
        original: Any = Draft202012Validator.VALIDATORS["additionalProperties"]
        yield from original(validator, rest, instance, declared)


def _canonical(value: object) -> str:
    """Equal for values that JSON Schema calls equal. As text, its hash cannot be foreseen."""
    spend()
    if isinstance(value, dict):
        fields = sorted(cast("dict[str, object]", value).items())
        return f"{{{','.join(f'{name!r}:{_canonical(each)}' for name, each in fields)}}}"
    if isinstance(value, list):
        return f"[{','.join(map(_canonical, cast('list[object]', value)))}]"
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def _unique_items(validator: Any, unique: bool, instance: Any, _: Any) -> Errors:
    if (
        unique
        and validator.is_type(instance, "array")
        and len({*map(_canonical, instance)}) < len(instance)
    ):
        yield ValidationError(f"{instance!r} has non-unique elements")


def _any_of(validator: Any, schemas: Any, instance: Any, _: Any) -> Errors:
    if not any(_fits(validator, instance, each) for each in schemas):
        yield ValidationError(f"{instance!r} is not valid under any of the given schemas")


def _one_of(validator: Any, schemas: Any, instance: Any, _: Any) -> Errors:
    if (fitting := sum(_fits(validator, instance, each) for each in schemas)) != 1:
        how = "valid under more than one" if fitting else "not valid under any"
        yield ValidationError(f"{instance!r} is {how} of the given schemas")


def _applied(validator: Any, instance: Any) -> Iterator[Any]:
    """Validators for the subschemas that apply to the very same instance, and that it fits."""
    schema, resolver = validator.schema, validator._resolver
    targets = [resolver.lookup(schema[key]) for key in ("$ref", "$dynamicRef") if key in schema]
    targets += [lookup_recursive_ref(resolver)] if "$recursiveRef" in schema else []
    yield from (validator.evolve(schema=t.contents, _resolver=t.resolver) for t in targets)
    inner = [each for key in ("allOf", "anyOf", "oneOf") for each in schema.get(key, ())]
    if "if" in schema:
        branch = "then" if _fits(validator, instance, schema["if"]) else "else"
        inner += [schema["if"], schema.get(branch, True)]
    if validator.is_type(instance, "object"):
        inner += [
            each for key, each in schema.get("dependentSchemas", {}).items() if key in instance
        ]
    yield from (validator.evolve(schema=s) for s in inner if _fits(validator, instance, s))


def _places(instance: Any) -> Iterable[Any]:
    """An object's names, or an array's indexes."""
    return range(len(cast("list[Any]", instance))) if isinstance(instance, list) else instance


def _evaluated(validator: Any, instance: Any, keyword: str) -> set[Any]:
    """The places that the validator's schema speaks of, other than by the keyword."""
    schema, is_object = validator.schema, validator.is_type(instance, "object")
    if ("additionalProperties" if is_object else "items") in schema:
        return {*_places(instance)}
    found = _declared(instance, schema) if is_object else {*_places(schema.get("prefixItems", []))}
    if not is_object and "contains" in schema:
        found |= {n for n in _places(instance) if _fits(validator, instance[n], schema["contains"])}
    for inner in _applied(validator, instance):
        if not isinstance(inner.schema, bool):
            is_whole = keyword in inner.schema
            found.update(_places(instance) if is_whole else _evaluated(inner, instance, keyword))
    return found


def _unevaluated(keyword: str, kind: str) -> Any:
    def check(validator: Any, rest: Any, instance: Any, _: Any) -> Errors:
        if validator.is_type(instance, kind):
            evaluated = _evaluated(validator, instance, keyword)
            for place in (place for place in _places(instance) if place not in evaluated):
                if rest is False:
                    yield ValidationError(f"{place!r} was unexpected")
                else:
                    yield from validator.descend(instance[place], rest, path=place)

    return check


_KEYWORDS = {
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "uniqueItems": _unique_items,
    "anyOf": _any_of,
    "oneOf": _one_of,
    "unevaluatedProperties": _unevaluated("unevaluatedProperties", "object"),
    "unevaluatedItems": _unevaluated("unevaluatedItems", "array"),
}


@cache
def _budgeted(draft: Any) -> Any:
    replaced = {name: check for name, check in _KEYWORDS.items() if name in draft.VALIDATORS}
    extended = cast("Any", validators).extend(draft, replaced)

    # The library's own would go back to its plain class at any subschema that names a draft.
    def evolve(self: Any, schema: Any, _resolver: Any = None) -> Any:
        spend()
        kind = _budgeted(validators.validator_for(schema, draft))
        return kind(schema, _resolver=_resolver or self._resolver)

    extended.evolve = evolve
    return extended


def validator_for(schema: dict[str, Any]) -> Any:
    kind = _budgeted(validators.validator_for(schema, Draft202012Validator))
    # With no registry given, a `$ref` would be fetched from the network.
    return kind(schema, registry=Registry[Any]())
