"""The methods of `Client.profiles` that are not generated."""

from ...features.contract import reference_to
from ...features.core.contacts import PeerName
from ...features.social.publishing import Profile, urls
from ..generated.client import profiles as generated
from .transport import segment


def _named(author: PeerName) -> str:
    name = reference_to(author)
    return segment(urls.parse(name)[0] if urls.is_url(name) else name)


class Profiles(generated.Profiles):
    def get(self, author: PeerName = "self") -> Profile:
        return self._call(Profile, "GET", f"/profiles/{_named(author)}")

    def update(self, *, name: str | None = None, about: str | None = None) -> Profile:
        return self._call(Profile, "PATCH", "/profile", {"name": name, "about": about})
