"""What every command is given: the common options, a way to the node, and a way to answer."""

import inspect
import json
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec, TypeVar

import typer
from pydantic import BaseModel

from ...base.errors import Unavailable
from ...base.lazy import loading
from ...crypto.links import Link
from ...features.contract.pages import MAX_LIMIT, Page
from ...features.core.tickets import Invitation
from ..address import Address
from ..client import Client
from ..problems import OnlyAStore
from .terminal import Line, console, dated, note, show

if TYPE_CHECKING:
    from ..apps import App

P = ParamSpec("P")
T = TypeVar("T")

# A node that stopped may be restarting, and would find its home taken.
TAKE_OVER_SECONDS = 3

WHO_LEARNS = (
    "public relays and DHT nodes learn your IP address and whom you seek, though never what you "
    "say, and anyone who has your address can learn your IP address by calling you"
)

HomeOption = Annotated[
    Path | None,
    typer.Option("--home", metavar="DIR", help="The home directory, instead of $KITH_HOME."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
ListenOption = Annotated[
    str | None,
    typer.Option(
        "--listen", metavar="HOST:PORT", help="Where peers connect, instead of $KITH_LISTEN."
    ),
]
Peer = Annotated[
    str, typer.Argument(metavar="PEER", help="An alias, an address or a unique prefix.")
]
Limit = Annotated[
    int, typer.Option("--limit", "-n", min=1, max=MAX_LIMIT, help="How many to show.")
]
In = Annotated[str, typer.Option("--in", metavar="PEER", help="A peer, a room, or self.")]
RoomArgument = Annotated[
    str, typer.Argument(metavar="ROOM", help="A room's name or id, or a unique prefix.")
]
LinkArgument = Annotated[str, typer.Argument(metavar="LINK", help="- reads it from stdin.")]
Follow = Annotated[bool, typer.Option("--follow", "-f", help="Print again at each change.")]
AtMost = Annotated[int | None, typer.Option("--limit", "-n", min=1, help="At most this many.")]
AfterNext = Annotated[str | None, typer.Option(metavar="CURSOR", help="Go on from a `next`.")]
SearchWords = Annotated[list[str] | None, typer.Argument(metavar="WORDS")]
FileArgument = Annotated[Path, typer.Argument(metavar="FILE")]
NameArgument = Annotated[str, typer.Argument(metavar="NAME")]
Expires = Annotated[str, typer.Option(metavar="TIME", help="Such as 30m, 12h or 7d.")]
Advertise = Annotated[
    list[str] | None,
    typer.Option(metavar="HOST:PORT", help="An address to carry instead of your own."),
]
AppFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--app", metavar="FILE", help="A .py or .toml file of projections, reactors and tools."
    ),
]


class Mode(Enum):
    """How far a node goes online when a command starts it because none is running."""

    OFFLINE = auto()
    DIAL = auto()  # for as long as one command takes
    SERVE = auto()  # all that `kith up` does, so other commands become its clients


@dataclass(frozen=True)
class Options:
    """The options that every command takes, before or after its name."""

    home: Path | None
    json: bool
    listen: str | None


class Kith:
    """A command's first argument: it opens a client of the home's node, and prints the answer.

    `client` and `dial()` open it when first used, and `answer` closes it before printing, so that
    a slow reader does not hold the home. `holding` keeps it open for a command that then goes on.
    """

    def __init__(self, options: Options) -> None:
        self.home, self.json, self.listen = Address(options.home), options.json, options.listen
        # Whether a node will go on running after this command.
        self.attached = False
        self.has_opened = self.has_offered = False
        self._had_identity = self.home.has_news_of_identity
        self.until_answer = ExitStack()
        self._client: Client | None = None

    @property
    def client(self) -> Client:
        """If this has to start the node, that stays offline."""
        return self._client or self.until_answer.enter_context(self.holding())

    def dial(self) -> Client:
        """Call it before using `client`, and a node that has to be started dials its peers."""
        return self._client or self.until_answer.enter_context(self.holding(Mode.DIAL))

    @contextmanager
    def holding(self, mode: Mode = Mode.OFFLINE, app: "App | None" = None) -> Generator[Client]:
        with ExitStack() as stack:
            try:
                client, self.attached = stack.enter_context(Client(self.home.path)), True
            except Unavailable:
                # Imported only now, since it brings in the whole node.
                with loading():
                    from .reach import reach

                client, self.attached = stack.enter_context(
                    reach(self.home.path, app, mode, self.listen)
                )
            self._client, self.has_opened = client, True
            stack.callback(setattr, self, "_client", None)
            yield client

    def answer(self, value: BaseModel | list[Any] | dict[str, Any], *lines: Line) -> None:
        """The value with --json, and otherwise the lines. A list is printed as one whole page."""
        self.until_answer.close()
        if self.json:
            value = Page(items=value, next=None) if isinstance(value, list) else value
            plain = value.model_dump(mode="json") if isinstance(value, BaseModel) else value
            # ASCII, so that a peer's text holds no control code here either.
            print(json.dumps(plain), flush=True)
        else:
            show(*lines)

    def hand_over(self, made: Invitation, whom: str, command: str) -> None:
        self.answer(made, made.link)
        until = dated(made.expires_at)
        self.hint(f"For {whom}, until {until}. The other side runs `kith {command} LINK`.")
        if not self.attached and command == "add" and Link.parse(made.link).mailboxes:
            self.hint("Their answer waits in your mailbox: `kith sync` collects it.")
        elif not self.attached:
            self.hint("Run `kith tail` or `kith up` here, so that it can reach you.")

    def welcome(self) -> None:
        """Said once, and only after a success, so that a failure stays one line."""
        if not self.json and self.has_opened and self.home.take_news_of_identity():
            # A program or a running node may have made it, long ago.
            made = "Your identity is" if self._had_identity else "Made a new identity"
            self.hint(f"{made} in {self.home.path}. Keep what `kith phrase` shows.")
            if console(stderr=True).is_terminal and not self.has_offered:
                self.offer_internet()

    def offer_internet(self) -> None:
        self.has_offered = True
        self.hint(f"`kith network internet` reaches friends behind any router, but {WHO_LEARNS}.")

    def hint(self, text: str) -> None:
        """For a person, and so on stderr."""
        if not self.json:
            note(text)


def paging(fetch: Callable[..., Page[T]]) -> Iterator[T]:
    """The items of every page. A page is fetched only once it is reached."""
    after = None
    while True:
        page = fetch(after=after, limit=MAX_LIMIT)
        yield from page.items
        if (after := page.next) is None:
            return


def everything(fetch: Callable[P, Page[T]], *args: P.args, **kwargs: P.kwargs) -> list[T]:
    return [*paging(partial(fetch, *args, **kwargs))]


def unless_a_store(fetch: Callable[..., Page[T]]) -> list[T]:
    """Every item, or none from a node that is only a store, for what merely adds to an answer."""
    with suppress(OnlyAStore):
        return everything(fetch)
    return []


def with_common_options(function: Callable[..., None]) -> Callable[..., None]:
    """A command's first parameter is its `Kith`; the common options are added to the rest."""

    def command(
        *,
        context: typer.Context,
        home: HomeOption = None,
        json: JsonOption = False,
        listen: ListenOption = None,
        **arguments: Any,
    ) -> None:
        before: Options = context.obj
        kith = Kith(Options(home or before.home, json or before.json, listen or before.listen))
        with kith.until_answer:
            function(kith, **arguments)
        kith.welcome()

    own = [*inspect.signature(function).parameters.values()][1:]
    common = [*inspect.signature(command).parameters.values()][:-1]
    vars(command)["__signature__"] = inspect.Signature([*own, *common])
    command.__annotations__ = {each.name: each.annotation for each in (*own, *common)}
    # Click rewraps every paragraph that this mark does not precede.
    command.__doc__ = (inspect.getdoc(function) or "").replace("Examples:", "\b\nExamples:")
    return command
