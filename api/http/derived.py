"""Making the route of an operation from its declaration."""

import inspect
from collections.abc import Iterator
from functools import partial
from types import NoneType
from typing import Annotated, Any

from fastapi import Body, Path, Query, Request
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field, create_model

from ...features.contract import Feature, Given, Operation
from ...features.contract.pages import Page
from ..catalogue import operations_in
from ..shapes import Parameter, Shape, shape_of, verb_and_path
from .access import WHO, open_to
from .common import Key, response_of
from .routing import Route

_EMPTY = inspect.Parameter.empty


def routes_of(feature: Feature) -> Iterator[Route]:
    for each in operations_in(feature):
        if each.route and not each.own_route:
            verb, path = verb_and_path(each)
            yield Route(path, [verb], partial(_declaration, feature, each))
            if each.undo:
                yield Route(path, ["DELETE"], partial(_declaration, feature, each, each.undo))


def _declaration(
    feature: Feature, operation: Operation, undo: tuple[str, str] | None = None
) -> APIRoute:
    shape = shape_of(operation).undoing() if undo else shape_of(operation)
    own = operation.id or f"{operation.name}_{operation.part}", inspect.getdoc(operation.function)
    name, description = undo or own
    return APIRoute(
        shape.path,
        _endpoint(shape),
        methods=[shape.verb],
        name=name,
        description=description,
        tags=[operation.tag or feature.tag or feature.name],
        **_answer(shape),
    )


def _answer(shape: Shape) -> dict[str, Any]:
    if media := shape.operation.media:
        return {"response_class": response_of(media), "response_model": None}
    if shape.operation.wrapped:
        return {"response_model": shape.operation.wrapped}
    if shape.item:
        return {"response_model": Page[shape.item]}
    return {"response_model": dict[str, str] if shape.result is NoneType else shape.result}


def _annotated(parameter: Parameter, place: Any, **options: Any) -> Any:
    field = parameter.field
    described = place(description=field.description, **options)
    return Annotated[parameter.kind, *field.metadata, described]


def _body_model(shape: Shape) -> type[BaseModel] | None:
    operation = shape.operation
    if isinstance(operation.body, type):
        return operation.body
    fields: dict[str, Any] = {
        each.name: (
            _annotated(each, Field),
            ... if (default := each.python.default) is _EMPTY else default,
        )
        for each in shape.at("field")
    }
    name = operation.body or f"{operation.name}_{operation.part}".title().replace("_", "")
    return create_model(name, __base__=Given, **fields) if fields else None


def _signature(shape: Shape) -> Iterator[tuple[str, Any, Any]]:
    """What FastAPI is to give the endpoint, as names, annotations and defaults."""
    yield "_target", open_to(shape.operation.access), _EMPTY
    for each in shape.at("path"):
        yield each.name, _annotated(each, Path), _EMPTY
    for each in shape.at("query"):
        yield each.python.name, _annotated(each, Query, alias=each.name), each.python.default
    for each in shape.at("body"):
        kind = next(iter(getattr(each.kind, "__args__", ())), each.kind)
        yield "_whole", kind, _EMPTY
    if model := _body_model(shape):
        # Posting nothing asks for every default. A change that changes nothing is a mistake.
        is_needed = shape.verb != "POST" or model is shape.operation.body
        is_needed = is_needed or any(each.is_required() for each in model.model_fields.values())
        optional = Annotated[model | None, Body(title="Options")]
        yield ("_body", model, _EMPTY) if is_needed else ("_body", optional, None)
    if any(each.is_retry_key for each in shape.parameters):
        yield "_key", Key, None
    if shape.at("caller"):
        yield "_request", Request, _EMPTY


def _endpoint(shape: Shape) -> Any:
    operation, is_list = shape.operation, shape.item is not None
    python_names = {each.name: each.python.name for each in shape.at("path", "field")}
    python_names.update(("_whole", each.python.name) for each in shape.at("body"))
    retry_keys = [each.python.name for each in shape.parameters if each.is_retry_key]
    callers = [each.python.name for each in shape.at("caller")]
    by_verb = shape.at("verb")

    async def endpoint(
        _target: Any, _body: Any = None, _key: Any = None, _request: Any = None, **given: Any
    ) -> Any:
        given |= dict(_body or ())
        arguments = {python_names.get(name, name): value for name, value in given.items()}
        arguments |= {name: arguments.get(name) or _key for name in retry_keys}
        for name in callers:
            arguments[name] = _request.scope[WHO].visitor
        for each in by_verb:
            arguments[each.python.name] = shape.verb == "PUT" if each.kind is bool else None
        result = getattr(getattr(_target, operation.part), operation.name)(**arguments)
        # An agent's view may have to wait where the node does not, to record what it has read.
        result = await result if inspect.isawaitable(result) else result
        if operation.media:
            return response_of(operation.media)(result)
        if operation.wrapped:
            return dict.fromkeys(operation.wrapped.model_fields, result)
        if is_list:
            return Page(items=[*result], next=None)
        return {} if result is None else result

    vars(endpoint)["__signature__"] = inspect.Signature(
        [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default
            )
            for name, kind, default in _signature(shape)
        ]
    )
    return endpoint
