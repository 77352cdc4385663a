"""Requests to a node's HTTP API, whose problems are raised as the errors that they were."""

import json
import os
import ssl
from collections.abc import AsyncGenerator, Callable, Generator, Iterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar, cast
from urllib.parse import quote

import httpx
from pydantic import BaseModel

from ...base.errors import Invalid, KithError, NotFound, Unavailable
from ...ext import check_body
from ...features.contract import Value, all_of
from ..address import TASK_HEADER
from ..problems import MEDIA_TYPE, NoNode, Problem

if TYPE_CHECKING:
    from httpx_sse import EventSource, ServerSentEvent

M = TypeVar("M", bound=BaseModel)

# How long each request of an endless wait lasts.
FOLLOW_SECONDS = 60
CHUNK_BYTES = 1 << 20


def segment(text: str) -> str:
    """Text as one part of a path, whatever it holds."""
    if "/" in text:
        raise NotFound(f"nothing is called {text[:70]!r}: check the name")
    return escaped(text) or "%20"


def escaped(text: str) -> str:
    return quote(text.encode(errors="replace"), safe="").replace(".", "%2E")


def checked(kind: type[Any], items: Sequence[Any]) -> list[dict[str, Any]]:
    """A batch's items, refused here if `json` would quietly change one."""
    for index, item in enumerate(all_of(kind, items)):
        try:
            check_body(item.body)
        except Invalid as error:
            raise error.in_item(index) from None
    return [dict(item) for item in items]


def each(encode: Callable[[Any], Any], items: Sequence[Any]) -> Any:
    """The items encoded. Text in place of a list is left for the node to refuse."""
    return items if isinstance(items, str) else [*map(encode, items)]


def _text(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime) else value


def _plain(value: object) -> object:
    """What `json` is to write for a value that it does not know."""
    if isinstance(value, Value):
        return value.model_dump(mode="json", exclude_unset=True)
    if isinstance(value, Mapping):
        return dict(cast("Mapping[str, object]", value))
    raise TypeError(f"it holds a {type(value).__name__}")


def _settings(api: str, token: str) -> dict[str, Any]:
    if not (token.isascii() and token.isprintable()):
        raise Invalid("that is not a token: copy it again")
    task = os.environ.get("KITH_TASK", "")
    doing = {TASK_HEADER: task} if task.isascii() and task.isalnum() else {}
    return {
        "base_url": f"{api.rstrip('/')}/v1",
        "headers": {"Authorization": f"Bearer {token}".strip(), **doing},
        # Rebuilding or waiting takes as long as it takes.
        "timeout": httpx.Timeout(None, connect=5),
        # A proxy from the environment must never see the token.
        "trust_env": False,
        # Loading the authorities' certificates takes longer than most commands' requests.
        "verify": api.startswith("https:") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    }


@contextmanager
def _translating() -> Generator[None]:
    try:
        yield
    except httpx.RemoteProtocolError:
        raise Unavailable("the node's answer was cut short: try again") from None
    except httpx.TransportError as error:
        kind = NoNode if isinstance(error, httpx.ConnectError) else Unavailable
        raise kind("the node does not answer: start it with `kith up`") from None
    except (UnicodeError, httpx.InvalidURL):
        raise Invalid("that name or query is too long, or is not valid Unicode") from None


def _error_in(response: httpx.Response) -> KithError:
    if response.headers.get("content-type") != MEDIA_TYPE:
        return Unavailable(
            f"the node at {response.url.netloc.decode()} failed to answer: see its output"
        )
    return Problem.model_validate_json(response.content).error()


def _events_of(response: httpx.Response) -> "EventSource":
    from httpx_sse import EventSource  # here, since few commands follow events

    return EventSource(response)


def _data_of(event: "ServerSentEvent") -> str:
    """Empty for an event that only keeps the stream open. A `problem` is raised as its error."""
    if event.event == "problem":
        raise Problem.model_validate_json(event.data).error()
    return event.data


class AsyncTransport:
    """For requests that are to end when they are cancelled."""

    def __init__(self, api: str, token: str) -> None:
        self._settings = _settings(api, token)

    @asynccontextmanager
    async def _stream(self, method: str, path: str, body: object) -> AsyncGenerator[httpx.Response]:
        content, headers = json.dumps(body), {"Content-Type": "application/json"}
        with _translating():
            async with (
                httpx.AsyncClient(**self._settings) as http,
                http.stream(method, path, content=content, headers=headers) as response,
            ):
                if response.is_error:
                    await response.aread()
                    raise _error_in(response)
                yield response

    async def call(self, method: str, path: str, body: object = None) -> Any:
        async with self._stream(method, path, body) as response:
            return json.loads(await response.aread())

    async def follow(self, method: str, path: str, take: Callable[[str], None]) -> None:
        """`take` is given each event's data."""
        async with (
            self._stream(method, path, None) as response,
            aclosing(_events_of(response).aiter_sse()) as events,
        ):
            async for event in events:
                if data := _data_of(event):
                    take(data)


class Transport:
    """Blocking requests to one node, over connections that are kept open."""

    def __init__(self, api: str, token: str) -> None:
        self._http = httpx.Client(**_settings(api, token))

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def stream(
        self, method: str, path: str, query: dict[str, Any] | None = None, **options: Any
    ) -> Generator[httpx.Response]:
        given = {name: _text(value) for name, value in (query or {}).items() if value is not None}
        with _translating(), self._http.stream(method, path, params=given, **options) as response:
            if response.is_error:
                response.read()
                raise _error_in(response)
            yield response

    def download(self, path: str, query: dict[str, Any], **options: Any) -> Iterator[bytes]:
        with self.stream("GET", path, query, **options) as response:
            yield from response.iter_bytes()

    def events(self, path: str, query: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
        """(id, name, data) of each server-sent event. Raises Unavailable when the node stops."""
        with self.stream("GET", path, query) as response:
            for event in _events_of(response).iter_sse():
                if data := _data_of(event):
                    yield event.id, event.event, data
        raise Unavailable("the node stopped")

    def request(
        self,
        method: str,
        path: str,
        *,
        body: object = None,
        query: dict[str, Any] | None = None,
        retry_key: str | None = None,
    ) -> bytes:
        """Send a JSON body, if there is one, and return the whole answer."""
        try:
            content = None if body is None else json.dumps(body, allow_nan=False, default=_plain)
        except (TypeError, ValueError, RecursionError) as error:
            raise Invalid(f"the body is not JSON that can be stored: {error}") from None
        headers = {"Content-Type": "application/json"}
        headers |= {"Idempotency-Key": escaped(retry_key)} if retry_key else {}
        with self.stream(method, path, query, content=content, headers=headers) as response:
            return response.read()

    def call(
        self, kind: type[M], method: str, path: str, body: object = None, /, **query: Any
    ) -> M:
        """A request whose answer is a `kind`."""
        return kind.model_validate_json(self.request(method, path, body=body, query=query))


class Part:
    """One attribute of a client, such as `client.contacts`."""

    def __init__(self, http: Transport, opened: str) -> None:
        self._http, self._call = http, http.call
        self._opened = opened  # where the node's news stood when the client was made
