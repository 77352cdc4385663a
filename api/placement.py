"""Telling a home that was put back from one that was copied, by where it was last opened."""

import platform
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from ..base.errors import KithError
from ..base.files import Busy, locked, write_private
from ..crypto import Device, to_did
from ..features.pages import Value
from .home import Home

_FILE = "place.json"


class Placement(Value):
    """Where a home is, and what it owes to another."""

    machine: str
    path: str
    brought: frozenset[str] = frozenset()  # the keys that came here by a copy or a backup
    original: str | None = None  # the home on this machine that it is a copy of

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


def note_place(home: Home, device: Device, retired: Iterable[bytes] = ()) -> Placement:
    """A home with no record brought its former keys, but for those that it `retired` itself."""
    last, former = _last(home), {key.public for key in device.former_keys}
    machine, every = _machine(), frozenset(map(to_did, {device.key.public, *former}))
    if last is None:
        brought, original = frozenset(map(to_did, former.difference(retired))), None
    elif last.machine != machine:
        brought, original = every, None
    elif _is_another_home(last.path, home):
        brought, original = every, last.path
    else:  # it is where it was, or was renamed
        brought, original = last.brought, last.original
    if original and not _is_another_home(original, home):
        original = None  # it has taken the original's place
    now = Placement(
        machine=machine, path=str(home.path.resolve()), brought=brought, original=original
    )
    if now != last:
        # A full disk must still open.
        with suppress(OSError):
            write_private(home.path / _FILE, now.model_dump_json(indent=1))
    return now
