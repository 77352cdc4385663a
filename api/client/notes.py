"""The methods of `Client.notes` that are not generated."""

from ...features.knowledge.vault import (
    Listed,
    McpResult,
    Moved,
    Note,
)
from ..generated.client import notes as generated
from .transport import escaped


class Notes(generated.Notes):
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
