"""Commands that have the system keep the node running."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ...base.errors import Conflict, Unavailable
from ...sync import Endpoint
from .. import apps
from ..client import Client
from ..running import bind_locally
from ..services import Service, service_of
from .command import AppFiles, Kith


def _answers(home: Path) -> bool:
    """Never opens the home, which the service may be about to do."""
    try:
        with Client(home):
            return True
    except Unavailable:
        return False


def _report(kith: Kith, service: Service) -> None:
    state, running = service.state(), _answers(service.home)
    installed = state is not None or service.file.exists()
    caveat = service.caveat() if installed else None
    facts = {
        "service": f"{service.name}: {state or f'not loaded by {service.program}'}",
        "node": "running" if running else "not running",
        "file": service.file,
        "log": service.log,
    }
    lines = [f"{name:8} {fact}" for name, fact in facts.items()]
    kith.answer(
        {
            "name": service.name,
            "installed": installed,
            "state": state,
            "running": running,
            "file": str(service.file),
            "log": service.log,
            "caveat": caveat,
        },
        *(lines if installed else ["This home has no service: `kith service install` makes one."]),
    )
    if caveat:
        kith.hint(caveat)


def _options(listen: str | None, api: str | None, files: list[Path]) -> list[str]:
    """Checked here, since a service could only fail again and again where nobody looks."""
    options = [f"--app={file.absolute()}" for file in files]
    apps.load(files)
    if listen := listen or os.environ.get("KITH_LISTEN"):
        options.append(f"--listen={Endpoint.parse(listen)}")
    if api:
        # The port may be busy with the very service that this one replaces.
        with suppress(Unavailable):
            bind_locally(api).close()
        options.append(f"--api={api}")
    return options


def install(
    kith: Kith,
    api: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Where to serve HTTP.")
    ] = None,
    app: AppFiles = None,
    wait: Annotated[
        int, typer.Option(metavar="SECONDS", min=0, help="How long the node may take to start.")
    ] = 60,
) -> None:
    """Run this home's node now and at each login, and restart it whenever it stops.

    It is a systemd user unit, a LaunchAgent or a logon task. Install it again to change its
    options, or after upgrading or moving Kithmesh.

    Examples:
      kith service install
      kith service install --listen 0.0.0.0:4700 --app expenses.py
    """
    service = service_of(kith.home.path)
    description = service.describe(_options(kith.listen, api, app or []))
    service.stop()
    service.write(description)
    is_taken = _answers(service.home)
    service.start()
    deadline = time.monotonic() + wait
    while wait and not _answers(service.home):
        if time.monotonic() > deadline:
            raise Unavailable(f"the service is installed, but no node answers: see {service.log}")
        time.sleep(0.1)
    _report(kith, service)
    kith.has_opened = bool(wait)
    if is_taken:
        kith.hint("Another process runs this home's node. The service takes over when that stops.")


def status(kith: Kith) -> None:
    """Say whether this home has a service, and whether its node runs.

    Examples:
      kith service status
    """
    _report(kith, service_of(kith.home.path))


def uninstall(kith: Kith) -> None:
    """Stop this home's service and remove it. The home stays.

    Examples:
      kith service uninstall
    """
    service = service_of(kith.home.path)
    if existed := service.file.exists() or service.state() is not None:
        service.remove()
        if service.state():
            raise Conflict(f"{service.program} still has {service.name}: remove it there")
    said = f"Removed {service.name}." if existed else "This home has no service."
    kith.answer({"name": service.name, "removed": existed}, said)
    if existed and _answers(service.home):
        kith.hint("A node still runs in this home: its pid is in node.json there.")
