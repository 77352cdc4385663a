"""What the log says of this device's vaults: where they are, and who may see what of them."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from ....store import Post, Store
from ...contract import AbsolutePath, DeviceRegister, Register, Service, ShortId, Value
from ...core.places import PlaceId
from .values import Sensitivity
from .visibility import Marks

VAULTS, MARKS, SHARES = "kith.vaults", "kith.vault.marks", "kith.vault.shares"
PLUGINS = "kith.vault.plugins"
_ON_BY_DEFAULT = ("obsidian",)


class VaultLocation(Value):
    """Where a vault is, and whether its device uses it now."""

    id: ShortId
    device: str
    path: AbsolutePath
    in_use: bool = True
    allow_published: bool = True  # as it was for a vault whose event does not say


class Mark(Value):
    """The sensitivity that the owner set on a file or a folder."""

    vault: str
    path: str
    sensitivity: Sensitivity
    lost: str | None = None  # the digest of its file, if that has gone


class SharedFolder(Value):
    """A folder that the owner shares with one peer or room."""

    vault: str
    folder: str
    place: PlaceId
    all_files: bool = False


class PluginSetting(Value):
    """How the owner has set a plugin for one vault."""

    active: bool
    settings: dict[str, Any]


class Moves(NamedTuple):
    """How marks and shares are to change, since their files have moved. None ends one."""

    marks: dict[str, Sensitivity | None]
    shares: dict[SharedFolder, str | None]  # with each one's new folder, if it is to have one
    lost: dict[str, str]


def name_for(*parts: str) -> str:
    """A hash of the parts, which is short enough for a key however long a path is."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


class Settings(Service):
    """The vault's marks, shares and plugins. Using another vault opens nothing in that one."""

    def __init__(self, store: Store) -> None:
        self._store, self.me = store, store.me
        self.vaults = DeviceRegister(store, VAULTS, VaultLocation)
        self._plugins = Register(store, PLUGINS, PluginSetting)
        self._marks = Register(store, MARKS, Mark)
        self._shares = Register(store, SHARES, SharedFolder)
        self._known: tuple[object, VaultLocation | None, Marks] = None, None, Marks({})

    def here(self) -> list[VaultLocation]:
        return [each for each in self.vaults.all.values() if self._store.is_here(each.device)]

    @property
    def current(self) -> VaultLocation | None:
        return next((each for each in self.here() if each.in_use), None)

    @property
    def is_held(self) -> bool:
        """Whether this home may have lost entries of its own since the vault was last chosen.

        Its marks and shares may then be out of date, and open what has since been closed.
        """
        earlier = self._store.takeovers.outdated
        return bool(earlier and self.id) and self.vaults.writer_of(self.id) in earlier

    @property
    def id(self) -> str:
        return current.id if (current := self.current) else ""

    @property
    def marks(self) -> Marks:
        """The marks of the vault in use. It is the same object until they change."""
        every, vault = self._marks.all, self.current
        if self._known[0] is not every or self._known[1] != vault:
            own = (each for each in every.values() if vault and each.vault == vault.id)
            allowed = bool(vault and vault.allow_published)
            self._known = every, vault, Marks({e.path: e.sensitivity for e in own}, allowed)
        return self._known[2]

    @property
    def lost(self) -> dict[str, str]:
        id = self.id
        return {e.path: e.lost for e in self._marks.all.values() if e.vault == id and e.lost}

    @property
    def shares(self) -> list[SharedFolder]:
        id = self.id
        found = (each for each in self._shares.all.values() if each.vault == id)
        return sorted(found, key=lambda each: (each.folder, each.place))

    def configured(self, plugin: str) -> PluginSetting:
        found = self._plugins.all.get(name_for(self.id, plugin))
        return found or PluginSetting(active=plugin in _ON_BY_DEFAULT, settings={})

    def configuring(self, plugin: str, setting: PluginSetting) -> Post:
        return self._plugins.amend(name_for(self.id, plugin), setting)

    def marking(self, path: str, sensitivity: Sensitivity | None, lost: str | None = None) -> Post:
        mark = sensitivity and Mark(vault=self.id, path=path, sensitivity=sensitivity, lost=lost)
        return self._marks.post(name_for(self.id, path), mark)

    def sharing(self, share: SharedFolder, *, on: bool = True) -> Post:
        name = name_for(share.vault, share.folder, share.place)
        return self._shares.post(name, share if on else None)

    def moving(self, moves: Moves) -> Iterator[Post]:
        yield from (self.marking(p, m, moves.lost.get(p)) for p, m in moves.marks.items())
        for share, folder in moves.shares.items():
            yield self.sharing(share, on=False)
            if folder:
                yield self.sharing(share.model_copy(update={"folder": folder}))
