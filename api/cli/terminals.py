"""Commands for the web app's terminals."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ...base.errors import Invalid, NotFound
from ...features.home.terminals import Preset, Terms
from .command import Kith, NameArgument
from .inputs import check_program, shaped
from .terminal import table


def _show(kith: Kith, terms: Terms) -> None:
    rows = (
        (name, shlex.join(each.command), each.chat and shlex.join(each.chat), each.folder)
        for name, each in terms.presets.items()
    )
    presets = table(("preset", "command", "chat", "folder"), rows, "No presets.")
    kith.answer(terms, f"Terminals are {'on' if terms.on else 'off'}.", presets)


def on(kith: Kith) -> None:
    """Let your browsers and your phones run anything that you can on this machine.

    Examples:
      kith terminal on
    """
    _show(kith, kith.client.terminals.switch(on=True))


def off(kith: Kith) -> None:
    """End all terminals and coding chats, and allow no more.

    Examples:
      kith terminal off
    """
    _show(kith, kith.client.terminals.switch(on=False))


def list_(kith: Kith) -> None:
    """Show whether terminals are on, and the presets.

    Examples:
      kith terminal list
    """
    _show(kith, kith.client.terminals.terms())


def preset(
    kith: Kith,
    name: NameArgument,
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")],
    chat: Annotated[
        str | None,
        typer.Option(metavar="WORDS", help="A command that answers what is on its stdin."),
    ] = None,
    folder: Annotated[Path | None, typer.Option(metavar="DIR", help="Where it starts.")] = None,
) -> None:
    """Save a coding agent, or any command, to start in the app.

    Examples:
      kith terminal preset site --folder ~/site --chat 'claude -p' -- claude
    """
    try:
        words = shlex.split(chat or "") or None
    except ValueError:
        raise Invalid("a quote in --chat is not closed") from None
    check_program(command)
    check_program(words or command)
    if folder and not folder.expanduser().is_dir():
        raise NotFound(f"there is no folder {str(folder)!r}")
    new = shaped(
        Preset, command=command, chat=words, folder=folder and str(folder.expanduser().absolute())
    )
    _show(kith, kith.client.terminals.set_preset(name, new))


def forget(kith: Kith, name: NameArgument) -> None:
    """Delete a preset.

    Examples:
      kith terminal forget site
    """
    _show(kith, kith.client.terminals.set_preset(name, None))
