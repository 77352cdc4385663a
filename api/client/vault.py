"""The methods of `Client.vault` that are not generated."""

import os
from pathlib import Path

from ...features.contract import Page
from ...features.knowledge.vault import (
    Listed,
    Marked,
    Sensitivity,
    VaultChange,
    VaultStatus,
)
from ..generated.client import vault as generated


def _whole(path: str | os.PathLike[str]) -> str:
    return os.fspath(path) and str(Path(path).expanduser().absolute())


class Vault(generated.Vault):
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

    def history(self, *, after: str | None = None, limit: int | None = None) -> Page[VaultChange]:
        return self._call(Page[VaultChange], "GET", "/vault/history", after=after, limit=limit)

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
