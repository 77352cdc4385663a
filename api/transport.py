"""Requests to a node's HTTP API, whose problems are raised as the errors that they were."""

import json
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel

from ..base.errors import Invalid, NotFound, Unavailable
from .problems import MEDIA_TYPE, Problem

M = TypeVar("M", bound=BaseModel)


def segment(text: str) -> str:
    """Text as one part of a path, whatever it holds."""
    if "/" in text:
        raise NotFound(f"no peer, message or device is called {text[:70]!r}: check the name")
    return quote(text.encode(errors="replace"), safe="").replace(".", "%2E") or "%20"


class Transport:
    def __init__(self, api: str, token: str) -> None:
        self._http = httpx.Client(
            base_url=f"{api.rstrip('/')}/v1",
            headers={"Authorization": f"Bearer {token}"},
            # Rebuilding or waiting takes as long as it takes.
            timeout=httpx.Timeout(None, connect=5),
            # A proxy from the environment must never see the token.
            trust_env=False,
        )

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def stream(
        self, method: str, path: str, query: dict[str, Any] | None = None, **options: Any
    ) -> Generator[httpx.Response]:
        given = {name: value for name, value in (query or {}).items() if value is not None}
        try:
            with self._http.stream(method, path, params=given, **options) as response:
                if response.is_error:
                    response.read()
                    if response.headers.get("content-type") != MEDIA_TYPE:
                        raise Unavailable(f"{self._http.base_url} is not a Kithmesh node")
                    raise Problem.model_validate_json(response.content).error()
                yield response
        except httpx.TransportError:
            raise Unavailable("the node does not answer: start it with `kith up`") from None
        except (UnicodeError, httpx.InvalidURL):
            raise Invalid("that name or query is too long, or is not valid Unicode") from None

    def get(self, path: str) -> bytes:
        with self.stream("GET", path) as response:
            return response.read()

    def call(
        self, kind: type[M], method: str, path: str, body: object = None, /, **query: Any
    ) -> M:
        try:
            content = None if body is None else json.dumps(body, allow_nan=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise Invalid(f"the body is not JSON that can be sent: {error}") from None
        headers = {"Content-Type": "application/json"}
        with self.stream(method, path, query, content=content, headers=headers) as response:
            return kind.model_validate_json(response.read())
