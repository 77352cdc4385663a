"""The command tree, and the one place where a failure becomes a line on stderr."""

import io
import logging
import os
import signal
import sys
import time
import traceback
from typing import Annotated, Any, cast

import typer

from ...base.errors import KithError
from .catalog import GROUPS, MODULE_OF, TOP_LEVEL, Sections, function_of
from .command import HomeOption, JsonOption, ListenOption, Options, with_common_options
from .terminal import one_line

_STOPS = (signal.SIGINT, signal.SIGTERM)
_CLEANUP_SECONDS = 2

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


def _add_commands(to: typer.Typer, by_module: dict[str, str]) -> None:
    for module, names in by_module.items():
        for name in names.split():
            to.command(name)(with_common_options(function_of(module, name)))


def _add_group(name: str) -> None:
    about, by_module = GROUPS[name]
    app.add_typer(group := typer.Typer(help=about, rich_markup_mode=None), name=name)
    _add_commands(group, by_module)


def load(wanted: str | None = None) -> typer.Typer:
    """With just this command if there is one, since loading all takes longer than most do."""
    if wanted in GROUPS:
        _add_group(wanted)
    elif wanted in MODULE_OF:
        _add_commands(app, {MODULE_OF[wanted]: wanted})
    else:
        _add_commands(app, TOP_LEVEL)
        for name in GROUPS:
            _add_group(name)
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
        if time.monotonic() - began > _CLEANUP_SECONDS:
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
