"""`kith tail`: showing messages and other news as they come."""

import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import typer

from ...base.errors import Unavailable
from ...features.contract import Value
from ...features.contract.pages import MAX_LIMIT
from ...features.core.news import Notice
from ..client import Client
from .command import TAKE_OVER_SECONDS, Kith, Mode, everything
from .render import Renderer
from .waiting import WATCH_SECONDS, bars


@contextmanager
def _watching(client: Client) -> Generator[None]:
    stop = threading.Event()

    def watch() -> None:
        with bars() as shown, suppress(Unavailable):
            while shown.visible and not stop.wait(WATCH_SECONDS):
                shown.update(client.status())

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()


def _backlog(client: Client, most: int) -> Iterator[tuple[str, Value]]:
    """What came while nobody was looking: the newest unread messages, and the requests."""
    peers = [each.peer for each in everything(client.messages.conversations) if each.unread]
    pages = [client.messages.conversation(p, unread=True, order="desc", limit=most) for p in peers]
    # The most recent conversation came first, and is to be shown last.
    newest = [message for page in pages for message in page.items][:most]
    yield from (("message", message) for message in reversed(newest))
    yield from (("request", request) for request in everything(client.messages.requests))


def _subjects(notice: Notice) -> set[tuple[str, str]]:
    """What a notice tells of, so that the backlog and the stream do not both show it."""
    if notice.kind == "request":
        ids = [message["id"] for message in notice.data.get("messages", [])]
        return {(notice.kind, id) for id in (notice.data["contact"]["address"], *ids)}
    return {(notice.kind, notice.data["id"])} if notice.kind == "message" else set()


class _Tail:
    def __init__(self, kith: Kith, unread: int, after: str | None) -> None:
        self._kith, self._unread, self._after = kith, unread, after
        self._shown: set[tuple[str, str]] = set()

    def follow(self, client: Client) -> None:
        renderer = Renderer(client)
        if self._after is None:
            client.messages.recent(limit=1)  # a node that is only a store refuses here
            self._kith.welcome()
            self._kith.hint("Waiting for messages. Ctrl-C stops.")
            status = client.status()
            # A node of our own may have heard news before we could ask it anything.
            self._after = status.cursor if self._kith.attached else status.opened_cursor
            for kind, value in _backlog(client, self._unread) if self._unread else ():
                notice = Notice(id=self._after, kind=kind, data=value.model_dump(mode="json"))
                self._shown |= _subjects(notice)
                self._tell(renderer, notice)
        for notice in client.news.follow(self._after):
            self._after = notice.id
            if not (subjects := _subjects(notice)) or not subjects <= self._shown:
                self._tell(renderer, notice)

    def _tell(self, renderer: Renderer, notice: Notice) -> None:
        if lines := renderer.notice(notice):
            self._kith.answer({"event": notice.kind, "cursor": notice.id, **notice.data}, *lines)


def tail(
    kith: Kith,
    unread: Annotated[
        int,
        typer.Option("--unread", "-n", min=0, max=MAX_LIMIT, help="Unread messages to show first."),
    ] = 10,
    after: Annotated[
        str | None, typer.Option(metavar="CURSOR", help="Resume from a cursor.")
    ] = None,
) -> None:
    """Show messages and requests as they come.

    Runs the node if none is running. With --json, each line is a message or other news, with its
    `event` and `cursor`.

    Examples:
      kith tail
      kith tail --json -n 0
    """
    follower = _Tail(kith, unread, after)
    with suppress(KeyboardInterrupt):
        while True:
            with kith.holding(Mode.SERVE) as client, _watching(client):
                try:
                    follower.follow(client)
                except Unavailable:
                    if not kith.attached:
                        raise
            time.sleep(TAKE_OVER_SECONDS)
