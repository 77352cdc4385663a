"""The methods of `Client.shares` that are not generated."""

from ...features.contract import Page, reference_to
from ...features.core.places import PlaceName
from ...features.knowledge.folders import Seen, Share
from ...features.knowledge.vault import (
    Note,
)
from ..generated.client import shares as generated
from .transport import escaped


class Shares(generated.Shares):
    def add(self, folder: str, to: PlaceName, *, all_files: bool = False) -> Share:
        body = {"folder": folder, "to": reference_to(to), "all_files": all_files}
        return self._call(Share, "POST", "/vault/shares", body)

    def remove(self, folder: str, to: PlaceName | None = None) -> Page[Share]:
        return self._call(
            Page[Share], "DELETE", "/vault/shares", folder=folder, to=to and reference_to(to)
        )

    def preview(
        self, name: PlaceName, *, after: str | None = None, limit: int | None = None
    ) -> Page[Seen]:
        query = {"as": reference_to(name), "after": after, "limit": limit}
        return self._call(Page[Seen], "GET", "/vault/preview", **query)

    def preview_note(self, name: PlaceName, path: str) -> Note:
        return self._call(
            Note, "GET", f"/vault/preview/{escaped(path)}", **{"as": reference_to(name)}
        )

    def list(self) -> Page[Share]:
        return self._call(Page[Share], "GET", "/vault/shares")
