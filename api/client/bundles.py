"""The methods of `Client.bundles` that are not generated."""

from collections.abc import Iterator
from typing import IO

from ...features.contract import reference_to
from ...features.core.contacts import PeerName
from ...features.network.bundles import ImportedBundle
from ..generated.client import bundles as generated
from .transport import CHUNK_BYTES


class Bundles(generated.Bundles):
    """Syncs with a peer through a file, which is streamed to and from the node."""

    def export(self, peer: PeerName) -> Iterator[bytes]:
        yield from self._http.download("/bundles", {"for": reference_to(peer)})

    def import_(self, file: IO[bytes]) -> ImportedBundle:
        chunks = iter(lambda: file.read(CHUNK_BYTES), b"")
        with self._http.stream("POST", "/bundles", content=chunks) as response:
            return ImportedBundle.model_validate_json(response.read())
