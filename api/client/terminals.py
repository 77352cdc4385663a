"""The methods of `Client.terminals` that are not generated."""

from ...features.contract import Page
from ...features.home import terminals
from ..generated.client import terminals as generated
from .transport import segment


class Terminals(generated.Terminals):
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
