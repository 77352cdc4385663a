"""The methods of `Client.family` that are not generated."""

from ...features.contract import Page, Value
from ...features.home import household
from ..generated.client import family as generated
from .transport import segment


class _Link(Value):
    link: str


class Family(generated.Family):
    def link(self, name: str) -> str:
        return self._call(_Link, "POST", "/family/links", {"name": name}).link

    def link_again(self, who: str) -> str:
        return self._call(_Link, "POST", f"/family/members/{segment(who)}/links").link

    def people(self) -> list[household.Person]:
        return self._call(Page[household.Person], "GET", "/family/members").items

    def remove(self, who: str) -> household.Person:
        return self._call(household.Person, "DELETE", f"/family/members/{segment(who)}")
