"""A guided run of three real nodes, each a process of its own."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rich.text import Text

from ...base.errors import KithError
from ..client import Client
from .command import Kith
from .render import Renderer
from .terminal import Line, count, entries, show

_SECONDS = 60
_NAMES = ("alice", "bob", "carol")
_ROOM = "trip"


def _until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise KithError(f"the demo gave up waiting for {what}: check that loopback is allowed")
        time.sleep(0.02)


@contextmanager
def _process(home: Path) -> Generator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-P", "-m", __package__ or "", "up", "--home", str(home)]
    command += ["--listen", "127.0.0.1:0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.terminate()


class Demo:
    """Three nodes in a temporary folder. Each method runs and narrates one step of the demo."""

    def __init__(self, kith: Kith, stack: ExitStack) -> None:
        self._kith, self.nodes = kith, dict[str, Client]()
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kith-demo-")))
        self._say(Text("1. Three nodes start, each with a new identity", "bold"))
        processes = {name: stack.enter_context(_process(self.folder / name)) for name in _NAMES}
        for name, process in processes.items():
            # It prints a line when it is ready.
            if not process.stdout or not process.stdout.readline():
                raise KithError(f"the node of {name} did not start: try `kith up` to see why")
            node = self.nodes[name] = stack.enter_context(Client(self.folder / name))
            node.identity.rename(name)
            self._say(
                f"  {name:5}  {node.address}  {node.status().endpoints[0]}  pid {process.pid}"
            )

    def _say(self, *lines: Line) -> None:
        if not self._kith.json:
            show(*lines)

    def _step(self, title: str) -> None:
        self._say("", Text(title, "bold"))

    def seen(self) -> list[dict[str, Any]]:
        return [
            {
                "doc": node.documents.get(_ROOM).model_dump(include={"value", "heads"}),
                "messages": [
                    m.model_dump(mode="json") for m in node.messages.conversation(_ROOM).items
                ],
            }
            for node in self.nodes.values()
        ]

    def _converge(self, messages: int) -> None:
        def is_same() -> bool:
            first, *others = self.seen()
            is_quiet = all(p.synced for n in self.nodes.values() for p in n.status().peers)
            return is_quiet and len(first["messages"]) == messages and others == [first, first]

        _until(is_same, "the nodes to agree")

    def _documents(self) -> None:
        for name, seen in zip(self.nodes, self.seen(), strict=True):
            self._say(f"  {name:5}  {json.dumps(seen['doc']['value'])}")

    def meet(self) -> None:
        self._step("2. alice makes a room with her contact bob, and carol joins by a link")
        alice, bob, carol = self.nodes.values()
        bob.contacts.add(alice.contacts.invite().link)
        _until(lambda: alice.contacts.list().items, "bob to become a contact")
        alice.rooms.create(_ROOM, [bob.address])
        with alice.documents.edit(_ROOM) as doc:
            doc["notes"] = "We leave on Friday."
        alice.messages.send(_ROOM, "chat", {"text": "Add what we need."})
        carol.rooms.join(alice.rooms.link(_ROOM).link)
        _until(lambda: bob.rooms.list().items and carol.rooms.list().items, "the room to arrive")
        self._converge(1)
        self._documents()

    def part(self) -> None:
        self._step("3. All three go offline. Each starts a list called todo, and edits the notes")
        for node in self.nodes.values():
            node.network.pause()
        for node, item, old, new in zip(
            self.nodes.values(),
            ("tent", "stove", "map"),
            ("We", "Friday", "."),
            ("We three", "Friday at noon", ". Bring boots!"),
            strict=True,
        ):
            with node.documents.edit(_ROOM) as doc:
                doc.setdefault("todo", []).append(item)
                doc["notes"] = doc["notes"].replace(old, new)
            node.messages.send(_ROOM, "chat", {"text": f"I have the {item}."})
        self._documents()

    def merge(self) -> None:
        self._step("4. They come back. Every edit is kept, and all see one order of messages")
        for node in self.nodes.values():
            node.network.resume()
        self._converge(4)
        self._documents()
        alice = self.nodes["alice"]
        renderer = Renderer(alice)
        messages = alice.messages.conversation(_ROOM).items
        self._say("", "  alice sees", *(Text("    ") + renderer.message(m) for m in messages))

    def verify(self) -> None:
        self._step("5. Each checks every entry that it holds against its author's signature")
        for name, node in self.nodes.items():
            audit = node.logs.verify()
            if not audit.ok:
                raise KithError(
                    f"the logs of {name} do not verify: check the temporary folder's disk"
                )
            self._say(
                f"  {name:5}  {entries(audit.entries)} in {count(audit.logs, 'log')} verified"
            )


def demo(kith: Kith) -> None:
    """Watch three nodes edit while apart, then merge.

    It runs on loopback in a temporary folder, and does not touch your own home.

    Examples:
      kith demo
    """
    with ExitStack() as stack:
        run = Demo(kith, stack)
        run.meet()
        run.part()
        run.merge()
        run.verify()
        first, *others = run.seen()
    kith.answer(
        {"converged": others == [first, first], "verified": True, **first},
        "",
        "Converged and verified. Try it yourself: `kith --help` shows how.",
    )
