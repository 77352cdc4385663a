"""Telling a home that was put back from one that was copied, by where it was last opened."""

import platform
from contextlib import suppress
from pathlib import Path

from pydantic import Field, ValidationError

from ..base.errors import KithError
from ..base.files import Busy, locked, write_private
from ..crypto import Device, to_did
from ..features.contract import Value
from ..store import Logs
from .home import Home

_FILE = "place.json"


class Placement(Value):
    """Where a home was last opened, and which of its keys came from a copy or a backup."""

    machine: str
    path: str
    brought: frozenset[str] = frozenset()  # the keys that came here by a copy or a backup
    original: str | None = None  # the home on this machine that it is a copy of
    inherited: dict[str, int] = Field(default_factory=dict[str, int])  # as in `Takeovers`
    device: str | None = None  # the key that it was opened with
    lost: frozenset[str] = frozenset()  # its own earlier keys, whose file was removed

    def original_runs(self, device: Device) -> bool:
        """Whether the original's node is using this key now."""
        with suppress(OSError, KithError):
            home = Home(self.original) if self.original else None
            if home and home.exists and home.device().seed == device.seed:
                try:
                    with locked(home.path / "lock"):
                        return False
                except Busy:
                    return True
        return False


def _machine() -> str:
    with suppress(OSError):
        return Path("/etc/machine-id").read_text().strip() or platform.node()
    return platform.node()


def _last(home: Home) -> Placement | None:
    with suppress(OSError, ValidationError):
        return Placement.model_validate_json((home.path / _FILE).read_bytes())
    return None


def _is_another_home(path: str, home: Home) -> bool:
    try:
        return Home(path).exists and not home.path.samefile(path)
    except OSError:
        return True  # such as another user's


def is_brought(home: Home) -> bool:
    """Whether it was restored, or is a copy of another home on this machine."""
    last = _last(home)
    return bool(last and (last.brought or _is_another_home(last.path, home)))


def _inherited(logs: Logs, former: set[bytes]) -> dict[str, int]:
    """A home that has run but has no record is from a release that took over unasked."""
    sizes = {log: latest.size for log, latest in logs.latest.items()}
    has_run = sizes.get(logs.own, 0) > 1
    return {to_did(log): sizes.get(log, 0) for log in former if has_run}


def note_place(home: Home, device: Device, logs: Logs | None = None) -> Placement:
    """A home with no record brought its former keys, but for those that it retired itself."""
    last, former = _last(home), {key.public for key in device.former_keys}
    machine, every = _machine(), frozenset(map(to_did, {device.key.public, *former}))
    inherited, lost = dict[str, int](), frozenset[str]()
    if last is None:
        former -= logs.stops.keys() if logs else set()
        brought, original = frozenset(map(to_did, former)), None
        inherited = _inherited(logs, former) if logs else inherited
    elif last.machine != machine:
        brought, original = every, None
    elif _is_another_home(last.path, home):
        brought, original = every, last.path
    else:  # it is where it was, or was renamed
        brought, original, inherited = last.brought, last.original, last.inherited
        lost = last.lost
        if last.device and last.device not in every | brought:
            lost |= {last.device}
    if original and not _is_another_home(original, home):
        original = None  # it has taken the original's place
    path = str(home.path.resolve())
    now = Placement(
        machine=machine,
        path=path,
        brought=brought,
        original=original,
        inherited=inherited,
        device=to_did(device.key.public),
        lost=lost,
    )
    if now != last:
        # A full disk must still open.
        with suppress(OSError):
            write_private(home.path / _FILE, now.model_dump_json(indent=1))
    return now
