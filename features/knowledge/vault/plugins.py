"""The installed plugins. An inactive one is not imported, and a failing one stops nothing."""

import json
from collections.abc import Awaitable, Callable, Mapping
from importlib.metadata import EntryPoint, entry_points
from typing import Any, NamedTuple

import trio
from pydantic import ValidationError

from ....base.errors import Invalid, NotFound
from ....ext import check_body
from ....store import Store
from ...contract import Page, Service, first_mistake
from ..notes import Plugin
from .settings import Configured, Settings, name_for
from .values import PluginInfo

GROUP = "kithmesh.plugins"
_ON_BY_DEFAULT = ("obsidian",)
# Long enough to download a model.
_LOAD_SECONDS = 600


class Loaded(NamedTuple):
    recipe: str  # changes with its release and its settings
    plugin: Plugin | None
    error: str | None = None


def _installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in sorted(entry_points(group=GROUP), key=lambda p: p.name)}


def _release(point: EntryPoint) -> str:
    return f"{point.dist.name} {point.dist.version}" if point.dist else point.value


def _load(point: EntryPoint, settings: Mapping[str, Any], recipe: str) -> Loaded:
    from ..notes.reader import cause

    try:
        if not issubclass(kind := point.load(), Plugin):
            raise Invalid("it is no subclass of kithmesh.api.Plugin")
        if isinstance(kind.suffixes, str) or not all(s.startswith(".") for s in kind.suffixes):
            raise Invalid('its suffixes must be a list such as [".epub"]')
        return Loaded(recipe, kind(kind.Settings.model_validate(settings)))
    except (Exception, SystemExit) as error:
        return Loaded(recipe, None, cause(error))


def _check(point: EntryPoint, settings: Mapping[str, Any]) -> None:
    check_body(settings)
    try:
        point.load().Settings.model_validate(settings)
    except ValidationError as error:
        raise Invalid(f"{first_mistake(error)}: see `kith vault plugins`") from None
    except (Exception, SystemExit):
        return  # it is marked as failed when it is loaded


class Plugins(Service):
    part = "plugins"

    def __init__(
        self,
        store: Store,
        settings: Settings,
        rescan: Callable[[], Awaitable[object]],
        failure: Callable[[str], Awaitable[str | None]],
    ) -> None:
        self._store, self._settings, self._rescan, self._failure = store, settings, rescan, failure
        self._loaded: dict[str, Loaded] = {}
        self._points: dict[str, EntryPoint] | None = None
        self._loading = trio.Lock()

    def _configured(self, name: str) -> Configured:
        found = self._settings.plugins.all.get(name_for(self._settings.id, name))
        return found or Configured(active=name in _ON_BY_DEFAULT, settings={})

    async def load(self) -> dict[str, Loaded]:
        """The active ones."""
        async with self._loading:
            self._points = self._points or await trio.to_thread.run_sync(_installed)
            loaded: dict[str, Loaded] = {}
            for name, point in self._points.items():
                if not (said := self._configured(name)).active:
                    continue
                recipe = json.dumps([name, _release(point), said.settings], sort_keys=True)
                loaded[name] = self._loaded.get(name) or Loaded("", None)
                if loaded[name].recipe != recipe:
                    loaded[name] = Loaded(recipe, None, "it took too long to start")
                    with trio.move_on_after(_LOAD_SECONDS):
                        loaded[name] = await trio.to_thread.run_sync(
                            _load, point, said.settings, recipe, abandon_on_cancel=True
                        )
            self._loaded = loaded
            return loaded

    def fail(self, name: str, error: str) -> None:
        """It is not used again until it is configured, or the node starts anew."""
        if name in self._loaded:
            self._loaded[name] = self._loaded[name]._replace(plugin=None, error=error)

    async def list(self) -> Page[PluginInfo]:
        self._points = None
        loaded, items = await self.load(), list[PluginInfo]()
        for name, point in (self._points or dict[str, EntryPoint]()).items():
            _, plugin, error = loaded.get(name, Loaded("", None))
            error = error or (plugin and await self._failure(name))
            about = ((plugin and plugin.__doc__) or "").strip().partition("\n")[0]
            info = PluginInfo(
                name=name,
                description=about or f"From {_release(point)}",
                state="failed" if error else "active" if plugin else "inactive",
                error=error,
                settings=plugin.settings.model_dump(mode="json")
                if plugin
                else self._configured(name).settings,
            )
            items.append(info)
        return Page(items=items, next=None)

    async def update(
        self, name: str, *, active: bool | None = None, settings: Mapping[str, Any] | None = None
    ) -> PluginInfo:
        """Settings that are left out stay, and null resets one. Returns once all is read anew."""
        if (point := (await trio.to_thread.run_sync(_installed)).get(name)) is None:
            raise NotFound(f"no plugin is called {name[:70]!r}: see `kith vault plugins`")
        if not self._settings.current:
            raise NotFound("plugins are set for a vault: run `kith vault use DIR` first")
        old = self._configured(name)
        merged = {k: v for k, v in {**old.settings, **(settings or {})}.items() if v is not None}
        if settings:
            await trio.to_thread.run_sync(_check, point, merged)
        new = Configured(active=old.active if active is None else active, settings=merged)
        await self._store.write(
            self._settings.plugins.amend(name_for(self._settings.id, name), new)
        )
        self._points = None
        self._loaded.pop(name, None)
        await self._rescan()
        return next(each for each in (await self.list()).items if each.name == name)
