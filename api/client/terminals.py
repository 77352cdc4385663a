"""The methods of `Client.terminals` that are not generated."""

from ...features.home.terminals import Preset, Terms
from ..generated.client import terminals as generated
from .transport import segment


class Terminals(generated.Terminals):
    """Shells and coding agents that the web app can open."""

    def set_preset(self, name: str, preset: Preset | None) -> Terms:
        """Save a preset, or with None delete it. What it has started goes on."""
        path = f"/terminals/presets/{segment(name)}"
        return self._call(Terms, "PUT" if preset else "DELETE", path, preset)
