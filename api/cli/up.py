"""`kith up`, which runs the node."""

import logging
import signal
import sys
from typing import Annotated

import trio
import typer

from .. import apps
from ..running import DEFAULT_API, open_node, open_store
from .command import AppFiles, Kith
from .render import STANDING_BY
from .terminal import console
from .waiting import WATCH_SECONDS, bars


def up(
    kith: Kith,
    api: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where to serve HTTP.")
    ] = DEFAULT_API,
    advertise: Annotated[
        list[str] | None,
        typer.Option(metavar="HOST:PORT", help="What links carry from now on; auto undoes it."),
    ] = None,
    app: AppFiles = None,
    store: Annotated[
        bool,
        typer.Option(
            "--store", help="Only the store: no chat, vault, publishing, agents or household."
        ),
    ] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Also log each connection and why it ends.")
    ] = False,
) -> None:
    """Run the node until it is stopped.

    When it is ready, node.json in the home holds the API's URL and token.

    Examples:
      kith up
      kith up --app expenses.py
      kith up --listen 0.0.0.0:4700 --advertise home.example:4700 --api 127.0.0.1:4701
    """
    loaded = apps.load(app or ())
    if verbose:
        logging.getLogger("kithmesh.sync").setLevel(logging.INFO)

    async def run() -> None:
        advertised = () if advertise == ["auto"] else advertise
        stops = [signal.SIGINT, signal.SIGTERM]
        # Closing its window must also end what it has started, unless it runs under nohup.
        if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            stops.append(signal.SIGHUP)
        with trio.open_signal_receiver(*stops) as signals:
            async with (open_store if store else open_node)(
                kith.home.path,
                listen=kith.listen,
                advertise=advertised,
                api=api,
                projections=loaded.projections,
                reactors=loaded.reactors,
                tools=loaded.tools,
            ) as node:
                assert node.info
                # One that signs in is for a person, and never for a log.
                link = node.login() if console().is_terminal and not store else f"{node.info.api}/"
                web = [] if store else [f"app      {link}  (`kith open` signs in)"]
                kith.answer(
                    {"address": node.address, **node.info.model_dump(exclude={"token"})},
                    f"address  {node.address}",
                    f"peers    {', '.join(node.status().endpoints)}",
                    *web,
                    f"api      {node.info.api}  (see /docs there)",
                    f"token    in {kith.home.path / 'node.json'}",
                )
                kith.has_opened = True
                kith.welcome()
                if node.status().standing_by:
                    kith.hint(STANDING_BY)
                with bars() as shown:
                    while True:
                        with trio.move_on_after(WATCH_SECONDS if shown.visible else float("inf")):
                            await anext(signals)
                            return
                        shown.update(node.status())

    trio.run(run)
