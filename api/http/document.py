"""The OpenAPI document, and the page that shows it."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from ..problems import MEDIA_TYPE, Problem
from .access import names_of
from .errors import explain
from .routing import PREFIX, Route

_ABOUT: dict[str, Any] = {
    "title": "Kithmesh",
    "summary": "The HTTP API of one node. Its token is in the home's node.json.",
    # It may not call out, whatever the environment says (rule 17).
    "telemetry": {"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
}


def document_of(routes: Sequence[Route]) -> dict[str, Any]:
    problem = {
        "description": "A problem",
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    app, router = FastAPI(version=version("kithmesh"), **_ABOUT), APIRouter()
    router.routes.extend(each.declaration for each in routes)
    app.include_router(router, prefix=PREFIX, responses={"default": problem})
    document = app.openapi()
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]
    for each in routes:
        for verb in each.methods:
            described = document["paths"][PREFIX + each.declaration.path_format][verb.lower()]
            described["x-access"] = sorted(names_of(each.callers))
    return document


def manual_of(routes: Sequence[Route]) -> FastAPI:
    """An application that serves the document and its page, and none of the routes."""
    # The page may not call out either.
    app = FastAPIOffline(redoc_url=None, swagger_ui_parameters={"validatorUrl": None}, **_ABOUT)
    app.add_exception_handler(HTTPException, explain)
    app.openapi = cache(lambda: document_of(routes))
    return app
