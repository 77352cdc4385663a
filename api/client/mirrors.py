"""The methods of `Client.mirrors` that are not generated."""

import os
from pathlib import Path

from ...features.contract import Page, reference_to
from ...features.core.places import PlaceName
from ...features.knowledge.folders import Mirror, OfferedFolder
from ..generated.client import mirrors as generated


def _whole(path: str | os.PathLike[str]) -> str:
    return os.fspath(path) and str(Path(path).expanduser().absolute())


class Mirrors(generated.Mirrors):
    def add(self, peer: PlaceName, path: str | os.PathLike[str]) -> Mirror:
        return self._call(
            Mirror, "POST", "/mirrors", {"peer": reference_to(peer), "path": _whole(path)}
        )

    def remove(self, path: str | os.PathLike[str]) -> Mirror:
        return self._call(Mirror, "DELETE", "/mirrors", path=_whole(path))

    def offered(self) -> Page[OfferedFolder]:
        return self._call(Page[OfferedFolder], "GET", "/mirrors/offered")

    def list(self) -> Page[Mirror]:
        return self._call(Page[Mirror], "GET", "/mirrors")
