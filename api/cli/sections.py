"""The sections in which `kith --help` lists the commands."""

from typing import Any

from typer.core import TyperGroup

SECTIONS = {
    "Running a node": "init up status sync open desktop service demo",
    "The store": "stream projection query reactors room file logs bench",
    "You and your devices": "id phrase device backup restore",
    "Contacts": "invite add pair contacts requests accept decline introduce alias trust block "
    "policy",
    "Reaching others": "network mailbox fleet export import",
    "Checking and mending": "doctor verify repair rebuild compact",
    "Chat": "chat send list read tail thread search erase void presence voice",
    "Notes": "vault",
    "Publishing": "post publish edit retract comment star feed posts follow unfollow profile atom "
    "explore bazaar",
    "Agents": "agent mcp serve tool invoke discover task job approvals audit",
    "A household or a team": "remote phone family terminal team",
}


class Sections(TyperGroup):
    """The `kith` command, whose help has a heading for each section."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        widest = max(map(len, self.commands))
        room = formatter.width - widest - 6
        for heading, names in SECTIONS.items():
            rows = [
                (name.ljust(widest), self.commands[name].get_short_help_str(room))
                for name in names.split()
            ]
            with formatter.section(heading):
                formatter.write_dl(rows)
