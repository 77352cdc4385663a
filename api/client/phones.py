"""The methods of `Client.phones` that are not generated."""

import json

from ..generated.client import phones as generated


class Phones(generated.Phones):
    def link(self) -> str:
        """Make a link that pairs one more phone of your own, within ten minutes."""
        return json.loads(self._http.request("POST", "/phones/links"))["link"]
