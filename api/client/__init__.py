"""A node's features over HTTP, blocking, under the same names as on `Node`."""

import json
import os
from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Self

from ...base.errors import Unavailable
from ..address import Address
from ..status import Status
from .transport import Transport

if TYPE_CHECKING:
    from . import (
        agents,
        apps,
        documents,
        explore,
        files,
        household,
        jobs,
        mailboxes,
        mesh,
        own,
        posts,
        reach,
        rooms,
        tasks,
        teams,
        vault,
    )

__all__ = ["Client"]


class Client:
    """`Client(home)` finds the running node by its node.json; or give `api` and `token`.

    With an agent's `token`, it can do only what that agent may.
    """

    contacts: "mesh.Contacts"
    messages: "mesh.Messages"
    network: "mesh.Network"
    news: "mesh.News"
    identity: "own.Identity"
    devices: "own.Devices"
    presence: "own.Presence"
    logs: "own.Logs"
    bundles: "own.Bundles"
    reach: "reach.Reach"
    pairings: "reach.Pairings"
    fleet: "reach.Fleet"
    doctor: "own.Doctor"
    streams: "apps.Streams"
    projections: "apps.Projections"
    reactors: "apps.Reactors"
    rooms: "rooms.Rooms"
    documents: "documents.Documents"
    files: "files.Files"
    vault: "vault.Vault"
    notes: "vault.Notes"
    plugins: "vault.Plugins"
    shares: "vault.Shares"
    mirrors: "vault.Mirrors"
    knowledge: "vault.Knowledge"
    mailboxes: "mailboxes.Mailboxes"
    posts: "posts.Posts"
    comments: "posts.Comments"
    profiles: "explore.Profiles"
    follows: "explore.Follows"
    explore: "explore.Explore"
    tools: "tasks.Tools"
    tasks: "tasks.Tasks"
    jobs: "jobs.Jobs"
    market: "jobs.Market"
    membership: "jobs.Membership"
    engines: "agents.AgentEngines"
    approvals: "agents.Approvals"
    introductions: "agents.Introductions"
    audit: "agents.AuditTrail"
    agents: "agents.Agents"
    teams: "teams.Teams"
    team_links: "teams.TeamLinks"
    kiosk: "teams.Kiosk"
    remote: "household.Remote"
    phones: "household.Phones"
    family: "household.Family"
    terminals: "household.Terminals"
    calls: "household.Calls"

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

    def __getattr__(self, name: str) -> object:
        # On first use, since most parts need modules that a quick command has no time to import.
        if name not in Client.__annotations__:
            raise AttributeError(name)
        module, _, title = Client.__annotations__[name].partition(".")
        kind = getattr(import_module(f".{module}", __name__), title)
        part = kind(self._http, self._opened) if name == "messages" else kind(self._http)
        setattr(self, name, part)
        return part

    def status(self) -> Status:
        return self._http.call(Status, "GET", "/status")

    def login(self) -> str:
        with self._http.stream("POST", "/logins") as response:
            return json.loads(response.read())["link"]

    def instructions(self) -> str:
        """With an agent's token: what its owner has told it."""
        with self._http.stream("POST", "/toolbox/whoami", json={}) as response:
            return json.loads(response.read()).get("instructions", "")

    def back_up(self) -> Iterator[bytes]:
        with self._http.stream("GET", "/backup") as response:
            yield from response.iter_bytes()

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
