"""What the log says of this device's vaults: where they are, who may see what, what was indexed."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from ....store import Channel, Event, Kind, Post, Projection, Store, Topic, View
from ...contract import (
    AbsolutePath,
    DeviceRegister,
    Page,
    Register,
    Service,
    ShortId,
    Value,
    bad_cursor,
    number_cursor,
    paged,
    place_cursor,
)
from ...core.places import PlaceId
from .values import Sensitivity, VaultChange
from .visibility import Marks

VAULTS, MARKS, SHARES = "kith.vaults", "kith.vault.marks", "kith.vault.shares"
PLUGINS, INDEXED = "kith.vault.plugins", "kith.vault.indexed"
_CHANGES_PER_EVENT = 100
_INDEXED = TypeAdapter(tuple[str, list[tuple[str, str | None]]])


class Located(Value):
    id: ShortId
    device: str
    path: AbsolutePath
    in_use: bool = True
    allow_published: bool = True  # as it was for a vault whose event does not say


class Mark(Value):
    vault: str
    path: str
    sensitivity: Sensitivity
    lost: str | None = None  # the digest of its file, if that has gone


class Shared(Value):
    vault: str
    folder: str
    place: PlaceId
    all_files: bool = False


class Configured(Value):
    active: bool
    settings: dict[str, Any]


class Moves(NamedTuple):
    marks: dict[str, Sensitivity | None]
    shares: dict[Shared, str | None]  # with each one's new folder, if it is to have one
    lost: dict[str, str]


def name_for(*parts: str) -> str:
    """Short enough for a key, however long a path is."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


class Manifest(Projection):
    """Each file's digest when it was last indexed."""

    name = stream = INDEXED
    kinds = (Kind.SELF,)

    def apply(self, event: Event, view: View) -> None:
        vault, changes = _INDEXED.validate_python(event.body)
        for path, digest in changes:
            key = vault.encode() + hashlib.sha256(path.encode()).digest()[:16]
            if digest is None:
                view.delete(key)
            else:
                view.put(key, f"{digest} {path}".encode())


class Settings(Service):
    """Marks and shares belong to one vault, so that using another opens nothing in it."""

    def __init__(self, store: Store) -> None:
        self._store, self._own, self.me = store, Channel.own(store.me), store.me
        self.vaults, self.plugins = (
            DeviceRegister(store, VAULTS, Located),
            Register(store, PLUGINS, Configured),
        )
        self._marks, self._shares = Register(store, MARKS, Mark), Register(store, SHARES, Shared)
        self._known: tuple[object, Located | None, Marks] = None, None, Marks({})

    def here(self) -> list[Located]:
        return [each for each in self.vaults.all.values() if self._store.is_here(each.device)]

    @property
    def current(self) -> Located | None:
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
        """The same object until they change."""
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
    def shares(self) -> list[Shared]:
        id = self.id
        found = (each for each in self._shares.all.values() if each.vault == id)
        return sorted(found, key=lambda each: (each.folder, each.place))

    def marking(self, path: str, sensitivity: Sensitivity | None, lost: str | None = None) -> Post:
        mark = sensitivity and Mark(vault=self.id, path=path, sensitivity=sensitivity, lost=lost)
        return self._marks.post(name_for(self.id, path), mark)

    def sharing(self, share: Shared, *, on: bool = True) -> Post:
        name = name_for(share.vault, share.folder, share.place)
        return self._shares.post(name, share if on else None)

    def moving(self, moves: Moves) -> Iterator[Post]:
        yield from (self.marking(p, m, moves.lost.get(p)) for p, m in moves.marks.items())
        for share, folder in moves.shares.items():
            yield self.sharing(share, on=False)
            if folder:
                yield self.sharing(share.model_copy(update={"folder": folder}))

    def manifest(self) -> dict[str, str]:
        with self._store.read() as snapshot:
            rows = snapshot.view(Manifest, self._own.id).under(self.id.encode()).scan()
            pairs = (row.decode().partition(" ") for _, row in rows)
            return {path: digest for digest, _, path in pairs}

    def indexing(self, changes: Mapping[str, str | None]) -> Iterator[Post]:
        rest = iter(sorted(changes.items()))
        while some := [*map(list, islice(rest, _CHANGES_PER_EVENT))]:
            yield Post(self._own, INDEXED, "indexed", [self.id, some])

    def history(self, after: str | None, limit: int) -> Page[VaultChange]:
        """Newest first."""
        start, _, skipped = (after or "-0").partition("-")
        if after and not skipped:
            raise bad_cursor()

        def rows(events: Iterator[Event]) -> Iterator[tuple[str, VaultChange]]:
            before, skip = start, number_cursor(skipped)
            for event in events:
                vault, changes = event.body
                for count, (path, digest) in enumerate(
                    changes[skip:] * (vault == self.id), skip + 1
                ):
                    yield f"{before}-{count}", VaultChange(path=path, digest=digest, at=event.time)
                before, skip = event.place.hex(), 0

        with self._store.read() as snapshot:
            topic, place = Topic(self._own.id, INDEXED), place_cursor(start or None)
            items, cursor = paged(rows(snapshot.scan(topic, place, reverse=True)), limit)
        return Page(items=items, next=cursor)
