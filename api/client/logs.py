"""The methods of `Client.logs` that are not generated."""

from ...features.contract import Page
from ...features.data.logs import Audit, LogInfo, Proof, RawEntry, Rebuilt
from ..generated.client import logs as generated
from .transport import segment


class Logs(generated.Logs):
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
