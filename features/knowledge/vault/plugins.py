"""Listing and configuring the installed plugins."""

from collections.abc import Mapping
from importlib.metadata import EntryPoint
from typing import Any

import trio
from pydantic import ValidationError

from ....base.errors import Invalid, NotFound
from ....ext import check_body
from ....store import Store
from ...contract import HOST, OWNER, Service, first_mistake, operation
from ...contract.pages import Page
from .. import notes
from .indexer import Indexer
from .loading import LoadedPlugin, PluginLoader, release_of
from .settings import PluginSetting, Settings
from .values import PluginInfo


def _check(point: EntryPoint, settings: Mapping[str, Any]) -> None:
    check_body(settings)
    try:
        point.load().Settings.model_validate(settings)
    except ValidationError as error:
        raise Invalid(f"{first_mistake(error)}: see `kith vault plugins`") from None
    except (Exception, SystemExit):
        return  # it is marked as failed when it is loaded


class Plugins(Service):
    """The installed plugins, which read more formats, annotate notes or search by meaning."""

    part = "plugins"

    def __init__(
        self, store: Store, settings: Settings, loader: PluginLoader, indexer: Indexer
    ) -> None:
        self._store, self._settings, self._loader, self._indexer = store, settings, loader, indexer

    async def _failure(self, plugin: str) -> str | None:
        """The first file on which the plugin failed, and why."""
        entries = (await self._indexer.scanner()).entries if self._settings.current else {}
        blamed = notes.blame(plugin)
        failed = (f"{p}: {e.problem}" for p, e in entries.items() if blamed in (e.problem or ""))
        return next(failed, None)

    @operation("GET /vault/plugins", OWNER)
    async def list(self) -> Page[PluginInfo]:
        """The plugins that are installed, each with its state and its settings."""
        points = await self._loader.discover()
        loaded, items = await self._loader.load(), list[PluginInfo]()
        for name, point in points.items():
            _, plugin, error = loaded.get(name, LoadedPlugin("", None))
            error = error or (plugin and await self._failure(name))
            about = ((plugin and plugin.__doc__) or "").strip().partition("\n")[0]
            given = self._settings.configured(name).settings
            info = PluginInfo(
                name=name,
                description=about or f"From {release_of(point)}",
                state="failed" if error else "active" if plugin else "inactive",
                error=error,
                settings=plugin.settings.model_dump(mode="json") if plugin else given,
            )
            items.append(info)
        return Page(items=items, next=None)

    @operation("PATCH /vault/plugins/{name}", HOST, id="update_plugin", body="PluginChange")
    async def update(
        self, name: str, *, active: bool | None = None, settings: Mapping[str, Any] | None = None
    ) -> PluginInfo:
        """Activate, deactivate or configure a plugin. Returns once the vault is indexed anew.

        Settings that are left out stay as they are, and null resets one.
        """
        if (point := (await self._loader.discover()).get(name)) is None:
            raise NotFound(f"no plugin is called {name[:70]!r}: see `kith vault plugins`")
        if not self._settings.current:
            raise NotFound("plugins are set for a vault: run `kith vault use DIR` first")
        old = self._settings.configured(name)
        merged = {k: v for k, v in {**old.settings, **(settings or {})}.items() if v is not None}
        if settings:
            await trio.to_thread.run_sync(_check, point, merged)
        new = PluginSetting(active=old.active if active is None else active, settings=merged)
        await self._store.write(self._settings.configuring(name, new))
        self._loader.unload(name)
        await self._indexer.scan()
        return next(each for each in (await self.list()).items if each.name == name)
