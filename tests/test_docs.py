"""The manual says what the product does."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from kithmesh.api.http.app import describe
from kithmesh.api.testing import open_mesh
from kithmesh.features.data.queries import declarations_in

from .agents.helpers import bearing, free_port, said_to
from .helpers import ROOT
from .mesh import every_command, texts, wait_for

DOCS = ROOT / "docs"


def test_the_python_examples_run(person, tmp_path):
    with_trio, with_client = blocks("python.md", "python")
    assert subprocess.check_output([sys.executable, "-c", with_trio], cwd=tmp_path) == b"hello\n"
    person("alice").up()
    assert (
        subprocess.check_output([sys.executable, "-c", with_client], cwd=tmp_path) == b"buy milk\n"
    )


def test_every_command_and_route_is_listed():
    commands = (DOCS / "cli.md").read_text()
    assert [name for name in every_command() if f"`{name}" not in commands] == []

    def routes_in(page):
        found = re.findall(r"`(GET|POST|PUT|PATCH|DELETE) (/[^`?]*)", (DOCS / page).read_text())
        return {(verb.lower(), f"/v1{path}") for verb, path in found}

    served = {(verb, path) for path, verbs in describe()["paths"].items() for verb in verbs}
    assert routes_in("reference.md") == served >= routes_in("http.md")


def blocks(page, *languages):
    found = re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text(), re.S)
    return [code for language, code in found if language in languages]


@pytest.mark.skipif(not shutil.which("curl"), reason="the tutorial needs curl")
@pytest.mark.parametrize(
    ("page", "language", "file"),
    [
        ("tutorial.md", "python", "expenses.py"),
        ("jobs.md", "yaml", "plan.yaml"),
    ],
)
@pytest.mark.slow
def test_a_walk_through_prints_what_it_says(tmp_path, page, language, file):
    (tmp_path / file).write_text(*blocks(page, language))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-euo", "pipefail", "-c", "".join(blocks(page, "sh"))]
    options = {"cwd": tmp_path, "env": {**os.environ, "PATH": path}, "start_new_session": True}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    ) as shell:
        try:
            printed, hints = shell.communicate(timeout=100)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    assert (printed, shell.returncode) == ("".join(blocks(page, "text")), 0)
    assert "Warning" not in hints and "kith: " not in hints


def test_the_raw_log_example_is_short_runs_and_needs_no_node(tmp_path):
    (code,) = blocks("raw-log.md", "python")
    assert code.count("\n") <= 25
    names = ["fastapi", "kithmesh.features", "kithmesh.api"]
    barred = f"import sys; sys.modules.update(dict.fromkeys({names}))\n"
    printed = subprocess.check_output(
        [sys.executable, "-c", barred + code], cwd=tmp_path, text=True
    )
    assert printed == "0 b'20.5'\n1 b'21.0'\n2 b'done'\ndamage: []\n"


async def test_the_examples_for_apps_run():
    example = {}
    for code in blocks("apps.md", "python"):
        if code.startswith("from "):
            exec(code, example)
    await example["test_offline_edits_merge"]()
    async with open_mesh("alice", "bob", reactors=[example["thanks"]]) as mesh:
        alice = mesh["alice"]
        for name, declaration in declarations_in(*blocks("apps.md", "toml")).items():
            assert (await alice.projections.declare(name, declaration)).state == "ready"
        await alice.streams.append("expenses", "spent", {}, in_="bob")
        await mesh.settle()
        assert texts(await alice.messages.inbox()) == ["Noted!"]


async def test_the_example_for_rooms_runs():
    exec(*blocks("rooms.md", "python"), example := {})
    assert await example["main"]() == {
        "todo": ["tent"],
        "notes": "We leave on Friday. Bring boots!",
    }


@pytest.mark.slow
def test_the_examples_for_tools_and_agents_run(person, tmp_path):
    alice, bob = person("alice"), person("bob").up()
    (tmp_path / "tools.py").write_text(*blocks("tools.md", "python"))
    bob.befriend(alice.up("--app", tmp_path / "tools.py"), "alice")
    call = {"to": "alice", "tool": "add", "args": {"a": 1, "b": 2}}
    assert bob.post("/invocations", call)["value"] == 3

    port = free_port()
    options = {"name": "echo", "url": f"http://127.0.0.1:{port}/message", "port": 0}
    bridge = alice.call("PUT", "/engines/external", options)["bridge"]
    alice.post("/agents", {"name": "shouter"})
    with ExitStack() as stack:
        for name, code in zip(("echo", "shouter"), blocks("agents.md", "python"), strict=True):
            code = code.replace("http://127.0.0.1:3031", bridge).replace("9000", str(port))
            token = alice.get(f"/agents/{name}/token")["token"]
            environment = os.environ | {"KITH_TOKEN": token, "KITH_HOME": str(alice.home)}
            process = stack.enter_context(
                subprocess.Popen([sys.executable, "-c", code], env=environment)
            )
            stack.callback(process.kill)
            bob.post("/messages", {"to": f"alice/{name}", "type": "chat", "body": {"text": "hi"}})
        wait_for(lambda: sorted(said_to(bob, alice)) == ["HI", "You said: hi"])
        alice.says("agent", "pause")
        with bearing(alice, token) as http:
            assert http.get("/v1/inbox").json()["type"].endswith(":paused")
        alice.says("agent", "resume")
        bob.post("/messages", {"to": "alice/shouter", "type": "chat", "body": {"text": "more"}})
        wait_for(lambda: "MORE" in said_to(bob, alice))
