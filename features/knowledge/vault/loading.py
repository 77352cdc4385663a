"""Loading plugins. An inactive one is not imported, and a failing one stops nothing."""

import json
from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points
from typing import Any, NamedTuple

import trio

from ....base.errors import Invalid
from ...contract import Service
from .. import notes
from ..notes import Plugin
from .settings import Settings

GROUP = "kithmesh.plugins"
# Long enough to download a model.
_LOAD_SECONDS = 600


class LoadedPlugin(NamedTuple):
    """An active plugin, or the reason why it did not start."""

    fingerprint: str  # changes with its release and its settings
    plugin: Plugin | None
    error: str | None = None


def _installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in sorted(entry_points(group=GROUP), key=lambda p: p.name)}


def release_of(point: EntryPoint) -> str:
    return f"{point.dist.name} {point.dist.version}" if point.dist else point.value


def _load(point: EntryPoint, settings: Mapping[str, Any], fingerprint: str) -> LoadedPlugin:
    try:
        if not issubclass(kind := point.load(), Plugin):
            raise Invalid("it is no subclass of kithmesh.api.Plugin")
        if isinstance(kind.suffixes, str) or not all(s.startswith(".") for s in kind.suffixes):
            raise Invalid('its suffixes must be a list such as [".epub"]')
        return LoadedPlugin(fingerprint, kind(kind.Settings.model_validate(settings)))
    except (Exception, SystemExit) as error:
        return LoadedPlugin(fingerprint, None, notes.cause(error))


class PluginLoader(Service):
    """Starts the active plugins, and starts one anew when its release or its settings change."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._loaded: dict[str, LoadedPlugin] = {}
        self._points: dict[str, EntryPoint] | None = None
        # Each takes milliseconds to read, and every scan asks.
        self._releases: dict[str, str] = {}
        self._loading = trio.Lock()

    async def discover(self) -> dict[str, EntryPoint]:
        """Look anew for the plugins that are installed."""
        self._points = await trio.to_thread.run_sync(_installed)
        self._releases = {name: release_of(point) for name, point in self._points.items()}
        return self._points

    async def load(self) -> dict[str, LoadedPlugin]:
        """The active plugins, by name."""
        async with self._loading:
            loaded: dict[str, LoadedPlugin] = {}
            points, releases = self._points or await self.discover(), self._releases
            for name, point in points.items():
                if not (said := self._settings.configured(name)).active:
                    continue
                fingerprint = json.dumps([name, releases[name], said.settings], sort_keys=True)
                loaded[name] = self._loaded.get(name) or LoadedPlugin("", None)
                if loaded[name].fingerprint != fingerprint:
                    loaded[name] = LoadedPlugin(fingerprint, None, "it took too long to start")
                    with trio.move_on_after(_LOAD_SECONDS):
                        loaded[name] = await trio.to_thread.run_sync(
                            _load, point, said.settings, fingerprint, abandon_on_cancel=True
                        )
            self._loaded = loaded
            return loaded

    def fail(self, name: str, error: str) -> None:
        """Stop using a plugin until it is configured again, or the node starts anew."""
        if name in self._loaded:
            self._loaded[name] = self._loaded[name]._replace(plugin=None, error=error)

    def unload(self, name: str) -> None:
        self._loaded.pop(name, None)
