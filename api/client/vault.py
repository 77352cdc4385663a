"""The vault and knowledge over HTTP."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...features.contacts import PeerName
from ...features.folders import Mirror, Offered, Seen, Share
from ...features.knowledge import DEADLINE_SECONDS, EVERYONE, Answer, Found
from ...features.pages import Page
from ...features.places import PlaceName
from ...features.vault import (
    Change,
    Listed,
    Marked,
    McpResult,
    Moved,
    Note,
    PluginInfo,
    Sensitivity,
    VaultStatus,
)
from .transport import Part, escaped, name_of, segment


def _whole(path: str | os.PathLike[str]) -> str:
    return os.fspath(path) and str(Path(path).expanduser().absolute())


class Vault(Part):
    def use(
        self,
        path: str | os.PathLike[str],
        *,
        moved: bool = False,
        allow_published: bool | None = None,
    ) -> VaultStatus:
        body = {"path": _whole(path), "moved": moved, "allow_published": allow_published}
        return self._call(VaultStatus, "PUT", "/vault", body)

    def leave(self) -> VaultStatus:
        return self._call(VaultStatus, "DELETE", "/vault")

    def status(self) -> VaultStatus:
        return self._call(VaultStatus, "GET", "/vault")

    def scan(self) -> VaultStatus:
        return self._call(VaultStatus, "POST", "/vault/scan")

    def forget(self, folder: str) -> VaultStatus:
        return self._call(VaultStatus, "DELETE", "/vault/missing", folder=folder)

    def mark(self, path: str, to: Sensitivity | None, *, dry_run: bool = False) -> Marked:
        body = {"path": path, "sensitivity": to, "dry_run": dry_run}
        return self._call(Marked, "PUT", "/vault/sensitivity", body)

    def history(self, *, after: str | None = None, limit: int | None = None) -> Page[Change]:
        return self._call(Page[Change], "GET", "/vault/history", after=after, limit=limit)

    def list(
        self,
        folder: str = "",
        *,
        deep: bool = False,
        problems: bool = False,
        after: str | None = None,
        limit: int | None = None,
    ) -> Page[Listed]:
        query = {"folder": folder, "deep": deep, "problems": problems}
        return self._call(Page[Listed], "GET", "/vault/files", **query, after=after, limit=limit)


class Notes(Part):
    def write(self, path: str, text: str, *, version: str | None = None, new: bool = False) -> Note:
        body = {"text": text, "version": version, "new": new}
        return self._call(Note, "PUT", f"/notes/{escaped(path)}", body)

    def move(self, path: str, to: str, *, confirm: bool = False, dry_run: bool = False) -> Moved:
        body = {"path": path, "to": to, "confirm": confirm, "dry_run": dry_run}
        return self._call(Moved, "POST", "/vault/moves", body)

    def delete(self, path: str) -> Listed:
        return self._call(Listed, "DELETE", f"/notes/{escaped(path)}")

    def save(self, result: McpResult) -> Note:
        return self._call(Note, "POST", "/vault/results", dict(result))


class Plugins(Part):
    def update(
        self, name: str, *, active: bool | None = None, settings: Mapping[str, Any] | None = None
    ) -> PluginInfo:
        body = {"active": active, "settings": settings and dict(settings)}
        return self._call(PluginInfo, "PATCH", f"/vault/plugins/{segment(name)}", body)

    def list(self) -> Page[PluginInfo]:
        return self._call(Page[PluginInfo], "GET", "/vault/plugins")


class Shares(Part):
    def add(self, folder: str, to: PlaceName, *, all_files: bool = False) -> Share:
        body = {"folder": folder, "to": name_of(to), "all_files": all_files}
        return self._call(Share, "POST", "/vault/shares", body)

    def remove(self, folder: str, to: PlaceName | None = None) -> Page[Share]:
        return self._call(
            Page[Share], "DELETE", "/vault/shares", folder=folder, to=to and name_of(to)
        )

    def preview(
        self, name: PlaceName, *, after: str | None = None, limit: int | None = None
    ) -> Page[Seen]:
        query = {"as": name_of(name), "after": after, "limit": limit}
        return self._call(Page[Seen], "GET", "/vault/preview", **query)

    def preview_note(self, name: PlaceName, path: str) -> Note:
        return self._call(Note, "GET", f"/vault/preview/{escaped(path)}", **{"as": name_of(name)})

    def list(self) -> Page[Share]:
        return self._call(Page[Share], "GET", "/vault/shares")


class Mirrors(Part):
    def add(self, peer: PlaceName, path: str | os.PathLike[str]) -> Mirror:
        return self._call(Mirror, "POST", "/mirrors", {"peer": name_of(peer), "path": _whole(path)})

    def remove(self, path: str | os.PathLike[str]) -> Mirror:
        return self._call(Mirror, "DELETE", "/mirrors", path=_whole(path))

    def offered(self) -> Page[Offered]:
        return self._call(Page[Offered], "GET", "/mirrors/offered")

    def list(self) -> Page[Mirror]:
        return self._call(Page[Mirror], "GET", "/mirrors")


class Knowledge(Part):
    def search(
        self,
        query: str,
        *,
        peer: PeerName | None = None,
        timeout: float = DEADLINE_SECONDS,
        after: str | None = None,
        limit: int | None = None,
    ) -> Found:
        given = {"q": query, "peer": peer and name_of(peer), "timeout": timeout}
        return self._call(Found, "GET", "/knowledge", **given, after=after, limit=limit)

    def note(
        self, path: str, *, peer: PeerName | None = None, timeout: float = DEADLINE_SECONDS
    ) -> Note:
        given = {"peer": peer and name_of(peer), "timeout": timeout}
        return self._call(Note, "GET", f"/notes/{escaped(path)}", **given)

    def ask(
        self,
        question: str,
        *,
        peers: Sequence[PeerName] = (EVERYONE,),
        timeout: float = DEADLINE_SECONDS,
        limit: int = 8,
    ) -> Answer:
        names = peers if isinstance(peers, str) else [*map(name_of, peers)]
        body = {"question": question, "peers": names, "timeout": timeout, "limit": limit}
        return self._call(Answer, "POST", "/ask", body)
