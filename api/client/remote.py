"""The methods of `Client.remote` that are not generated."""

from ..generated.client import remote as generated
from ..remote import Access, Remoting


class Remote(generated.Remote):
    def get(self) -> Remoting:
        return self._call(Remoting, "GET", "/remote")

    def turn_on(self, access: Access) -> Remoting:
        return self._call(Remoting, "PUT", "/remote", access.model_dump())

    def turn_off(self) -> Remoting:
        return self._call(Remoting, "DELETE", "/remote")
