"""The command tree, and the one place where a failure becomes a line on stderr."""

import io
import logging
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from importlib import import_module
from typing import Annotated, Any, cast

import typer

from ...base.errors import KithError
from .command import HomeOption, JsonOption, ListenOption, Options, register
from .sections import Sections
from .terminal import one_line

_STOPS = (signal.SIGINT, signal.SIGTERM)
_TIDY_SECONDS = 2

app = typer.Typer(
    cls=Sections,
    help="""An event store that syncs, and a private mesh on it, with no server and no account.

\b
Two terminals:
  export KITH_HOME=./alice         export KITH_HOME=./bob
  kith invite                      kith add kith://... alice
  kith tail                        kith send alice chat "hello alice"

Or watch `kith demo`. Every command has --help with examples.
""",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.callback(invoke_without_command=True)
def _before(
    context: typer.Context,
    home: HomeOption = None,
    json: JsonOption = False,
    listen: ListenOption = None,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    context.obj = Options(home, json, listen)
    if context.invoked_subcommand is None:
        from importlib.metadata import version

        print(version("kithmesh") if show_version else context.get_help())


# In the order of the help. The quickest to import are those most used.
_MODULES = (
    "messages",
    "people",
    "tail",
    "nodes",
    "network",
    "posting",
    "feed",
    "explore",
    "calls",
    "serve",
    "oversight",
    "queries",
    "maintenance",
    "backup",
    "desktop",
    "demo",
    "bench",
)
_GROUPS = {
    "agent": ("Add agents, and set what they may do.", "agents"),
    "task": ("Give tasks, and do those that you get.", "tasks"),
    "job": ("Split a job among contacts' agents, or work on theirs.", "jobs", "market"),
    "tool": ("List and withdraw the tools that you offer.", "tools"),
    "mailbox": ("Have mail held while you are away, or hold it for others.", "mailboxes"),
    "room": ("Groups, each with a chat and a shared document.", "rooms", "documents"),
    "team": ("Onboard many: links, rosters and a kiosk.", "teams"),
    "bazaar": ("Offer and ask for things and services.", "bazaar"),
    "file": ("Send, fetch and save attachments.", "files"),
    "vault": (
        "Keep notes, share them by trust, and ask others'.",
        "vault",
        "knowledge",
        "folders",
        "plugins",
    ),
    "device": ("Link and revoke your devices.", "devices"),
    "service": ("Have the system keep the node running.", "service"),
    "fleet": ("Become contacts of all on a network who have one token.", "fleet"),
    "remote": ("Serve the web app to phones, over TLS.", "remote"),
    "phone": ("Pair and revoke phones.", "phones"),
    "family": ("Give others in your home a place on this node.", "family"),
    "voice": ("Name STUN and TURN servers for calls.", "voice"),
    "terminal": ("Allow terminals and coding agents in the web app.", "terminals"),
    "stream": ("Append and read a program's own events.", "streams"),
    "projection": ("Declare and inspect projections.", "projections"),
}


def _commands_of(module: str) -> dict[str, Callable[..., None]]:
    return import_module(f".{module}", __package__).commands


def _load_group(name: str) -> None:
    about, *modules = _GROUPS[name]
    app.add_typer(group := typer.Typer(help=about, rich_markup_mode=None), name=name)
    for module in modules:
        register(group, _commands_of(module))


def load(wanted: str | None = None) -> typer.Typer:
    """With just this command if there is one, since loading all takes longer than most do."""
    if wanted in _GROUPS:
        _load_group(wanted)
        return app
    for module in _MODULES:
        if wanted in (commands := _commands_of(module)):
            register(app, {wanted: commands[wanted]})
            return app
    for module in _MODULES:
        register(app, _commands_of(module))
    for name in _GROUPS:
        _load_group(name)
    return app


def _named(arguments: list[str]) -> str | None:
    """The command, if nothing but the common options comes before it."""
    while arguments and arguments[0] in ("--home", "--listen", "--json"):
        arguments = arguments[1 if arguments[0] == "--json" else 2 :]
    return next(iter(arguments), None)


class _Warnings(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        # A warning may quote a peer.
        return f"kith: {one_line(record.getMessage())}"

    def formatException(self, ei: Any) -> str:
        """Where and of what kind. An unexpected error's own words may quote a message or a key."""
        return "".join(traceback.format_tb(ei[2])) + ei[0].__name__


def _fail(message: str, code: int = 1) -> int:
    print(f"kith: {one_line(message)}", file=sys.stderr)
    return code


def _interrupt(*_: object) -> None:
    """A second signal must not cut the tidying up short: `timeout`, for one, sends two at once."""
    began = time.monotonic()

    def insist(number: int, _: object) -> None:
        if time.monotonic() - began > _TIDY_SECONDS:
            os._exit(128 + number)

    for stop in _STOPS:
        signal.signal(stop, insist)
    raise KeyboardInterrupt


def _run() -> int:
    try:
        for stop in _STOPS:
            signal.signal(stop, _interrupt)
        return load(_named(sys.argv[1:]))(prog_name="kith", standalone_mode=False) or 0
    except KithError as error:
        return _fail(str(error))
    except typer.TyperException as error:
        usage: typer.Context | None = getattr(error, "ctx", None)
        message = getattr(error, "format_message", error.__str__)().rstrip(".")
        return _fail(f"{message}: see `{usage.command_path if usage else 'kith'} --help`", 2)
    except (typer.Abort, KeyboardInterrupt):
        return 130
    except BrokenPipeError:
        # The reader has seen enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        return _fail(
            f"{error.filename or 'a file'}: {error.strerror}: check the path and try again"
        )


def run() -> None:
    # A terminal that cannot show a character gets its escape, and no crash.
    cast("io.TextIOWrapper", sys.stdout).reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(_Warnings())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    code = _run()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(code)
