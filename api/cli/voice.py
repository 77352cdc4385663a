"""Commands for the servers that help a call across routers."""

from typing import Annotated

import typer

from ...base.errors import NotFound
from ...features.chat.calls import IceServer, Servers
from .command import Kith
from .inputs import read_link, shaped
from .terminal import table

Url = Annotated[
    str, typer.Argument(metavar="URL", help="Such as stun:HOST:PORT or turn:HOST:PORT.")
]


def _show(kith: Kith, now: Servers) -> None:
    rows = ((each.url, each.username) for each in now.servers)
    kith.answer(now, table(("url", "user"), rows, "No servers: calls work within one network."))


def add(
    kith: Kith,
    url: Url,
    user: Annotated[
        str | None, typer.Option(help="For TURN. The password is read from stdin.")
    ] = None,
) -> None:
    """Use a STUN or TURN server, which then learns your IP address at each call.

    Examples:
      kith voice add stun:stun.example.org:3478
      kith voice add turn:turn.example.org:3478 --user alice < password.txt
    """
    new = shaped(
        IceServer, url=url.strip(), username=user, credential=user and read_link("-").strip()
    )
    others = [each for each in kith.client.calls.servers().servers if each.url != new.url]
    _show(kith, kith.client.calls.set_servers(shaped(Servers, servers=[*others, new])))


def remove(kith: Kith, url: Url) -> None:
    """Use it no longer.

    Examples:
      kith voice remove stun:stun.example.org:3478
    """
    every = kith.client.calls.servers().servers
    if (others := [each for each in every if each.url != url.strip()]) == every:
        raise NotFound(f"{url[:70]!r} is not in use: see `kith voice list`")
    _show(kith, kith.client.calls.set_servers(Servers(servers=others)))


def list_(kith: Kith) -> None:
    """List the servers.

    Examples:
      kith voice list
    """
    _show(kith, kith.client.calls.servers())
