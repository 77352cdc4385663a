"""A node's features over HTTP, blocking, under the same names as on `Node`."""

import os
from typing import Self

from ...base.errors import Unavailable
from ..home import Home
from ..node import Status
from . import apps, files, mesh, rooms
from .transport import Transport

__all__ = ["Client"]


class Client:
    """`Client(home)` finds the running node by its node.json; or give `api` and `token`."""

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        api: str | None = None,
        token: str | None = None,
    ) -> None:
        if api is None or token is None:
            if (info := Home(home).node_info()) is None:
                raise Unavailable(
                    f"no node is running in {Home(home).path}: start it with `kith up`"
                )
            api, token = info.api, info.token
        self._http = http = Transport(api, token)
        try:
            status = self.status()
        except BaseException:
            http.close()
            raise
        self.address = status.address
        self.identity, self.contacts = mesh.Identity(http), mesh.Contacts(http)
        self.messages, self.presence = mesh.Messages(http, status.cursor), mesh.Presence(http)
        self.logs, self.bundles = mesh.Logs(http), mesh.Bundles(http)
        self.network, self.news = mesh.Network(http), mesh.News(http)
        self.streams, self.projections = apps.Streams(http), apps.Projections(http)
        self.rooms, self.documents = rooms.Rooms(http), rooms.Documents(http)
        self.devices, self.files = mesh.Devices(http), files.Files(http)
        self.reactors = apps.Reactors(http)

    def status(self) -> Status:
        return self._http.call(Status, "GET", "/status")

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
