"""The methods of `Client.introductions` that are not generated."""

from ...features.contract import reference_to
from ...features.core.contacts import PeerName
from ...features.network.introductions import Introduction
from ..generated.client import introductions as generated


class Introductions(generated.Introductions):
    """Gives two contacts each other's card."""

    def introduce(
        self, one: PeerName, other: PeerName, *, names: tuple[str, str] = ("", "")
    ) -> Introduction:
        body = {"peers": [reference_to(one), reference_to(other)], "names": names}
        return self._call(Introduction, "POST", "/introductions", body)
