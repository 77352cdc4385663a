"""`kith vault`: its plugins."""

import json
from typing import Annotated, Any

import typer

from ...base.errors import Invalid, Unavailable
from ...features.knowledge.vault import PluginInfo
from .command import Kith
from .inputs import parse_json
from .terminal import Line, table
from .vault import changing
from .waiting import with_progress

Name = Annotated[str, typer.Argument(metavar="PLUGIN")]


def _listing(plugins: list[PluginInfo]) -> Line:
    rows = [
        [
            each.name,
            each.state,
            " ".join(f"{key}={json.dumps(value)}" for key, value in each.settings.items()) or None,
            each.error or each.description,
        ]
        for each in plugins
    ]
    return table(("plugin", "state", "settings", "about"), rows, "No plugin is installed.")


def plugins(kith: Kith) -> None:
    """List the installed plugins, with their settings and why any has failed.

    Examples:
      kith vault plugins
    """
    page = kith.client.plugins.list()
    kith.answer(page, _listing(page.items))


def _update(kith: Kith, name: str, **change: Any) -> None:
    with changing(kith) as client:
        plugin = with_progress(client, client.plugins.update, name, **change)
    if plugin.error:
        raise Unavailable(f"{name} has failed ({plugin.error}): mend that, or deactivate it")
    kith.answer(plugin, _listing([plugin]))


def activate(kith: Kith, name: Name) -> None:
    """Switch a plugin on. It runs with all your rights, so take only one that you trust.

    Examples:
      kith vault activate semantic
    """
    _update(kith, name, active=True)


def deactivate(kith: Kith, name: Name) -> None:
    """Switch a plugin off.

    Examples:
      kith vault deactivate obsidian
    """
    _update(kith, name, active=False)


def configure(
    kith: Kith, name: Name, pairs: Annotated[list[str], typer.Argument(metavar="KEY=VALUE...")]
) -> None:
    """Change a plugin's settings. A value in brackets or braces is JSON, and an empty one resets.

    Examples:
      kith vault configure obsidian inline_tags=false
    """
    settings: dict[str, Any] = {}
    for key, equals, value in (pair.partition("=") for pair in pairs):
        if not equals:
            raise Invalid(f"{key!r} has no value: write KEY=VALUE")
        settings[key] = parse_json(value) if value.startswith(("[", "{")) else value or None
    _update(kith, name, settings=settings)
