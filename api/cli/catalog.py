"""Which module holds each command, so that running one imports no other, and where help lists it.

The command `take-over` is the function `take_over` there, or `take_over_` if that name is taken.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from typer.core import TyperGroup

# By module. `kith --help` lists these under the headings of SECTIONS.
TOP_LEVEL = {
    "messages": "send chat list read thread search void erase",
    "people": "init id phrase invite add contacts requests accept decline block trust "
    "alias presence",
    "tail": "tail",
    "up": "up",
    "nodes": "status sync",
    "network": "network pair",
    "posting": "post publish edit retract comment star",
    "feed": "feed posts open follow unfollow profile atom",
    "explore": "explore",
    "calls": "invoke discover",
    "serve": "serve mcp",
    "oversight": "approvals introduce policy audit",
    "queries": "query reactors",
    "maintenance": "export import logs verify rebuild compact",
    "backup": "backup restore repair doctor",
    "desktop": "desktop",
    "demo": "demo",
    "bench": "bench",
}
MODULE_OF = {name: module for module, names in TOP_LEVEL.items() for name in names.split()}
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
# What each group is for, and its commands by module, in the order of its help.
GROUPS = {
    "agent": (
        "Add agents, and set what they may do.",
        {"agents": "add list set token revoke use model mode ask pause resume"},
    ),
    "task": (
        "Give tasks, and do those that you get.",
        {"tasks": "new list show answer cancel finish progress ask"},
    ),
    "job": (
        "Split a job among contacts' agents, or work on theirs.",
        {
            "jobs": "run list show cancel budget report verify",
            "market": "providers rate join leave offer withdraw",
        },
    ),
    "tool": ("List and withdraw the tools that you offer.", {"tools": "list remove"}),
    "mailbox": (
        "Have mail held while you are away, or hold it for others.",
        {"mailboxes": "use list drop serve tenants evict"},
    ),
    "room": (
        "Groups, each with a chat and a shared document.",
        {
            "rooms": "new invite join accept leave list members remove admin send",
            "documents": "get set append unset edit history export",
        },
    ),
    "team": (
        "Onboard many: links, rosters and a kiosk.",
        {"teams": "invite links revoke sign import list members leave kiosk"},
    ),
    "bazaar": ("Offer and ask for things and services.", {"bazaar": "offer want list"}),
    "file": ("Send, fetch and save attachments.", {"files": "send get list drop quota"}),
    "vault": (
        "Keep notes, share them by trust, and ask others'.",
        {
            "vault": "use status scan forget leave ls show new edit mv rm log set preview",
            "knowledge": "search ask save",
            "folders": "share unshare shares mirror unmirror",
            "plugins": "plugins activate deactivate configure",
        },
    ),
    "device": ("Link and revoke your devices.", {"devices": "link join list revoke take-over"}),
    "service": ("Have the system keep the node running.", {"service": "install status uninstall"}),
    "fleet": (
        "Become contacts of all on a network who have one token.",
        {"fleet": "new join show leave"},
    ),
    "remote": ("Serve the web app to phones, over TLS.", {"remote": "on off status"}),
    "phone": ("Pair and revoke phones.", {"phones": "pair list revoke"}),
    "family": ("Give others in your home a place on this node.", {"family": "invite list remove"}),
    "voice": ("Name STUN and TURN servers for calls.", {"voice": "add remove list"}),
    "terminal": (
        "Allow terminals and coding agents in the web app.",
        {"terminals": "on off list preset forget"},
    ),
    "stream": (
        "Append and read a program's own events.",
        {"streams": "append read follow erase list"},
    ),
    "projection": (
        "Declare and inspect projections.",
        {"projections": "list declare drop failures"},
    ),
}


def function_of(module: str, command: str) -> Callable[..., None]:
    defined, name = vars(import_module(f".{module}", __package__)), command.replace("-", "_")
    return defined.get(f"{name}_") or defined[name]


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
