"""Remote access, phones, the family, terminals and the servers for calls, over HTTP."""

from ...features import calls, household, terminals
from ...features.pages import Page, Value
from ..remote import Access, Remoting
from .transport import Part, segment


class _Link(Value):
    link: str


class Remote(Part):
    def get(self) -> Remoting:
        return self._call(Remoting, "GET", "/remote")

    def turn_on(self, access: Access) -> Remoting:
        return self._call(Remoting, "PUT", "/remote", access.model_dump())

    def turn_off(self) -> Remoting:
        return self._call(Remoting, "DELETE", "/remote")


class Phones(Part):
    def link(self) -> str:
        return self._call(_Link, "POST", "/phones/links").link

    def list(self) -> list[household.Phone]:
        return self._call(Page[household.Phone], "GET", "/phones").items

    def revoke(self, id: str) -> household.Phone:
        return self._call(household.Phone, "DELETE", f"/phones/{segment(id)}")


class Family(Part):
    def link(self, name: str) -> str:
        return self._call(_Link, "POST", "/family/links", {"name": name}).link

    def link_again(self, who: str) -> str:
        return self._call(_Link, "POST", f"/family/members/{segment(who)}/links").link

    def people(self) -> list[household.Person]:
        return self._call(Page[household.Person], "GET", "/family/members").items

    def remove(self, who: str) -> household.Person:
        return self._call(household.Person, "DELETE", f"/family/members/{segment(who)}")


class Terminals(Part):
    def terms(self) -> terminals.Terms:
        return self._call(terminals.Terms, "GET", "/terminals/settings")

    def switch(self, *, on: bool) -> terminals.Terms:
        return self._call(terminals.Terms, "PUT", "/terminals/settings", {"on": on})

    def set_preset(self, name: str, preset: terminals.Preset | None) -> terminals.Terms:
        path = f"/terminals/presets/{segment(name)}"
        return self._call(
            terminals.Terms, "PUT" if preset else "DELETE", path, preset and preset.model_dump()
        )

    def list(self) -> list[terminals.Terminal]:
        return self._call(Page[terminals.Terminal], "GET", "/terminals").items


class Calls(Part):
    def servers(self) -> calls.Servers:
        return self._call(calls.Servers, "GET", "/voice/servers")

    def set_servers(self, servers: calls.Servers) -> calls.Servers:
        return self._call(calls.Servers, "PUT", "/voice/servers", servers.model_dump())
