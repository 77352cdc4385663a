"""The methods of `Client.phones` that are not generated."""

from ...features.contract import Page, Value
from ...features.home import household
from ..generated.client import phones as generated
from .transport import segment


class _Link(Value):
    link: str


class Phones(generated.Phones):
    def link(self) -> str:
        return self._call(_Link, "POST", "/phones/links").link

    def list(self) -> list[household.Phone]:
        return self._call(Page[household.Phone], "GET", "/phones").items

    def revoke(self, id: str) -> household.Phone:
        return self._call(household.Phone, "DELETE", f"/phones/{segment(id)}")
