"""A guided run of two real nodes, each a process of its own."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rich.text import Text

from ...base.errors import KithError
from ...features.messages import Message
from ..client import Client
from .command import Kith
from .render import Renderer
from .terminal import Line, count, entries, show

_SECONDS = 60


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


def _conversation(one: Client, other: Client) -> list[Message]:
    return one.messages.conversation(other.address).items


def demo(kith: Kith) -> None:
    """Watch two nodes write while apart, then converge.

    It runs on loopback in a temporary folder, and does not touch your own home.

    Examples:
      kith demo
    """

    def say(*lines: Line) -> None:
        if not kith.json:
            show(*lines)

    def step(title: str) -> None:
        say("", Text(title, "bold"))

    def both_sides() -> None:
        for name, one, other in (("alice", alice, bob), ("bob", bob, alice)):
            renderer = Renderer(one)
            say(
                f"  {name} sees",
                *(Text("    ") + renderer.message(m) for m in _conversation(one, other)),
            )

    def converge(messages: int) -> None:
        def same() -> bool:
            seen = _conversation(alice, bob)
            return len(seen) == messages and seen == _conversation(bob, alice)

        _until(same, "the nodes to agree")

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kith-demo-")))
        say(Text("1. Two nodes start, each with a new identity", "bold"))
        processes = {
            name: stack.enter_context(_process(folder / name)) for name in ("alice", "bob")
        }
        clients: dict[str, Client] = {}
        for name, process in processes.items():
            # It prints a line when it is ready.
            if not process.stdout or not process.stdout.readline():
                raise KithError(f"the node of {name} did not start: try `kith up` to see why")
            client = clients[name] = stack.enter_context(Client(folder / name))
            client.identity.rename(name)
            say(f"  {name:5}  {client.address}  {client.status().endpoints[0]}  pid {process.pid}")
        alice, bob = clients.values()

        step("2. bob adds alice's invite, and says hello")
        bob.contacts.add(alice.contacts.invite().link)
        hello = bob.messages.send("alice", "chat", {"text": "Lunch on Friday?"})
        _until(lambda: alice.messages.inbox().items, "the first message")
        converge(1)
        both_sides()

        step("3. bob goes offline, and both write")
        bob.network.pause()
        _until(lambda: not any(peer.connected for peer in alice.status().peers), "bob to leave")
        alice.messages.send("bob", "chat", {"text": "Yes, at noon."}, in_reply_to=hello.id)
        bob.messages.send("alice", "chat", {"text": "I am on a train, with no signal."})
        alice.messages.send("bob", "table.booked", {"seats": 2, "time": "12:00"})
        both_sides()

        step("4. bob comes back, and they converge")
        bob.network.resume()
        converge(4)
        both_sides()

        step("5. Each checks every entry that it holds against its author's signature")
        audits = {name: client.logs.verify() for name, client in clients.items()}
        for name, audit in audits.items():
            if not audit.ok:
                raise KithError(
                    f"the logs of {name} do not verify: check the disk of {folder.parent}"
                )
            say(f"  {name:5}  {entries(audit.entries)} in {count(audit.logs, 'log')} verified")
        seen = {"alice": _conversation(alice, bob), "bob": _conversation(bob, alice)}

    kith.answer(
        {
            "converged": seen["alice"] == seen["bob"],
            "verified": all(audit.ok for audit in audits.values()),
            "messages": [message.model_dump(mode="json") for message in seen["alice"]],
        },
        "",
        "Converged and verified. Try it yourself: `kith --help` shows how.",
    )


commands = {"demo": demo}
