"""The methods of `Client.kiosk` that are not generated."""

from ...features.home.teams import (
    KIOSK_AT,
    KIOSK_INVITES,
    KIOSK_SECONDS,
    KioskState,
)
from ..generated.client import kiosk as generated


class Kiosk(generated.Kiosk):
    def open(
        self, *, at: str = KIOSK_AT, limit: int = KIOSK_INVITES, expires_in: int = KIOSK_SECONDS
    ) -> KioskState:
        options = {"at": at, "limit": limit, "expires_in": expires_in}
        return self._call(KioskState, "POST", "/kiosk", options)

    def get(self) -> KioskState:
        return self._call(KioskState, "GET", "/kiosk")

    def close(self) -> KioskState:
        return self._call(KioskState, "DELETE", "/kiosk")
