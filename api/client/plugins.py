"""The methods of `Client.plugins` that are not generated."""

from collections.abc import Mapping
from typing import Any

from ...features.contract import Page
from ...features.knowledge.vault import (
    PluginInfo,
)
from ..generated.client import plugins as generated
from .transport import segment


class Plugins(generated.Plugins):
    def update(
        self, name: str, *, active: bool | None = None, settings: Mapping[str, Any] | None = None
    ) -> PluginInfo:
        body = {"active": active, "settings": settings and dict(settings)}
        return self._call(PluginInfo, "PATCH", f"/vault/plugins/{segment(name)}", body)

    def list(self) -> Page[PluginInfo]:
        return self._call(Page[PluginInfo], "GET", "/vault/plugins")
