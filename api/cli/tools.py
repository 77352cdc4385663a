"""`kith tool`: what you offer."""

from typing import Annotated

import typer

from .command import Kith, everything
from .render import Renderer
from .terminal import table


def list_(kith: Kith) -> None:
    """List the tools that you offer, whether or not they are being served now.

    Examples:
      kith tool list
    """
    listed, name = everything(kith.client.tools.list), Renderer(kith.client).name
    rows = [
        [
            each.name,
            "direct contacts" if each.to is None else ", ".join(map(name, each.to)),
            each.ask,
            each.description.partition("\n")[0] or None,
        ]
        for each in listed
    ]
    empty = "No tools: `kith serve` offers one."
    kith.answer(listed, table(("name", "to", "asks", "description"), rows, empty))


def remove(kith: Kith, tool: Annotated[str, typer.Argument(metavar="TOOL")]) -> None:
    """Offer a tool no more. Calls that wait for it are refused.

    Examples:
      kith tool remove count
    """
    kith.answer(kith.client.tools.withdraw(tool), f"{tool} is no longer offered.")
