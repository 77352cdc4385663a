"""The methods of `Client.doctor` that are not generated."""

from ...features.network.doctor import Health, Repaired
from ..generated.client import doctor as generated


class Doctor(generated.Doctor):
    def check(self) -> Health:
        return self._call(Health, "GET", "/doctor")

    def repair(self, *, give_up: bool = False) -> Repaired:
        return self._call(Repaired, "POST", "/repair", give_up=give_up)
