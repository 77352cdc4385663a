"""The identity, its devices, its presence and its logs over HTTP."""

from collections.abc import Iterator, Sequence
from typing import IO, Any

from ...features.contacts import PeerName
from ...features.devices import LINK_SECONDS, DeviceInfo
from ...features.health import Health, Repaired
from ...features.identity import Me
from ...features.links import Invitation
from ...features.logs import Audit, LogInfo, Proof, RawEntry, Rebuilt
from ...features.network import Imported
from ...features.pages import Page
from ...features.presence import Availability, Discovered, Present
from .transport import CHUNK_BYTES, Part, name_of, segment


class Identity(Part):
    def get(self) -> Me:
        return self._call(Me, "GET", "/identity")

    def rename(self, name: str) -> Me:
        return self._call(Me, "PATCH", "/identity", {"name": name})


class Devices(Part):
    def link(
        self,
        *,
        owner_key: bool = False,
        expires_in: int = LINK_SECONDS,
        advertise: Sequence[str] = (),
    ) -> Invitation:
        options = {"owner_key": owner_key, "expires_in": expires_in, "advertise": advertise}
        return self._call(Invitation, "POST", "/devices/links", options)

    def revoke(
        self, device: str, *, phrase: str | None = None, keep_later: bool = False
    ) -> DeviceInfo:
        options = {"phrase": phrase, "keep_later": keep_later}
        return self._call(DeviceInfo, "POST", f"/devices/{segment(device)}/revoke", options)

    def take_over(self, device: str | None = None) -> Sequence[DeviceInfo]:
        return self._call(Page[DeviceInfo], "POST", "/devices/take-over", {"device": device}).items

    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[DeviceInfo]:
        return self._call(Page[DeviceInfo], "GET", "/devices", after=after, limit=limit)


class Presence(Part):
    def set(self, status: str, capabilities: Sequence[Any] = ()) -> Availability:
        return self._call(
            Availability, "PUT", "/presence", {"status": status, "capabilities": capabilities}
        )

    def discover(
        self, query: str = "", *, after: str | None = None, limit: int | None = None
    ) -> Page[Discovered]:
        return self._call(Page[Discovered], "GET", "/discover", q=query, after=after, limit=limit)

    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[Present]:
        return self._call(Page[Present], "GET", "/presence", after=after, limit=limit)


class Logs(Part):
    def checkpoint(self, device: str) -> str:
        return self._http.get(f"/logs/{segment(device)}/checkpoint").decode()

    def evidence(self, device: str) -> bytes:
        return self._http.get(f"/logs/{segment(device)}/fork")

    def entries(
        self, device: str, *, after: str | None = None, limit: int | None = None
    ) -> Page[RawEntry]:
        return self._call(
            Page[RawEntry], "GET", f"/logs/{segment(device)}/entries", after=after, limit=limit
        )

    def proof(self, device: str, *, index: int | None = None, old_size: int | None = None) -> Proof:
        query = {"index": index, "from": old_size}
        return self._call(Proof, "GET", f"/logs/{segment(device)}/proof", **query)

    def verify(self) -> Audit:
        return self._call(Audit, "POST", "/verify")

    def rebuild(self) -> Rebuilt:
        return self._call(Rebuilt, "POST", "/rebuild")

    def compact(self) -> Rebuilt:
        return self._call(Rebuilt, "POST", "/compact")

    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[LogInfo]:
        return self._call(Page[LogInfo], "GET", "/logs", after=after, limit=limit)


class Doctor(Part):
    def check(self) -> Health:
        return self._call(Health, "GET", "/doctor")

    def repair(self, *, give_up: bool = False) -> Repaired:
        return self._call(Repaired, "POST", "/repair", give_up=give_up)


class Bundles(Part):
    def export(self, peer: PeerName) -> Iterator[bytes]:
        with self._http.stream("GET", "/bundles", {"for": name_of(peer)}) as response:
            yield from response.iter_bytes()

    def import_(self, file: IO[bytes]) -> Imported:
        chunks = iter(lambda: file.read(CHUNK_BYTES), b"")
        with self._http.stream("POST", "/bundles", content=chunks) as response:
            return Imported.model_validate_json(response.read())
