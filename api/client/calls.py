"""The methods of `Client.calls` that are not generated."""

from ...features.chat import calls
from ..generated.client import calls as generated


class Calls(generated.Calls):
    def servers(self) -> calls.Servers:
        return self._call(calls.Servers, "GET", "/voice/servers")

    def set_servers(self, servers: calls.Servers) -> calls.Servers:
        return self._call(calls.Servers, "PUT", "/voice/servers", servers.model_dump())
