"""A node's features over HTTP, blocking, under the same names as on `Node`."""

import json
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from ...base.errors import Unavailable
from ...features.data.status import Status
from ..address import Address
from ..generated import client as parts
from ..generated.client import Parts
from .transport import Transport

__all__ = ["Client"]


class Client(Parts):
    """`Client(home)` finds the running node by its node.json; or give `api` and `token`.

    With an agent's `token`, it can do only what that agent may.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        api: str | None = None,
        token: str | None = None,
    ) -> None:
        if api is None or token is None:
            if (info := Address(home).node_info()) is None:
                raise Unavailable(
                    f"no node is running in {Address(home).path}: start it with `kith up`"
                )
            api, token = info.api, info.token if token is None else token
        self.api, self.token = api, token
        self._http = http = Transport(api, token)
        try:
            status = self.status()
        except BaseException:
            http.close()
            raise
        self.address = status.address
        self._opened = status.cursor

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            # On first use, since a part needs modules that a quick command has no time to import.
            if name not in Parts.__annotations__:
                raise AttributeError(f"a Client has no part called {name!r}")
            part = getattr(parts, Parts.__annotations__[name])(self._http, self._opened)
            setattr(self, name, part)
            return part

    def status(self) -> Status:
        return self._http.call(Status, "GET", "/status")

    def login(self) -> str:
        return json.loads(self._http.request("POST", "/logins"))["link"]

    def instructions(self) -> str:
        """With an agent's token: what its owner has told it."""
        answer = self._http.request("POST", "/toolbox/whoami", body={})
        return json.loads(answer).get("instructions", "")

    def back_up(self) -> Iterator[bytes]:
        yield from self._http.download("/backup", {})

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
