"""Real pseudo-terminals, and coding agents."""

import json
import re
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from ..helpers import PATIENCE
from ..mesh import wait_for
from .helpers import Phone, socket_of
from .test_family import ask

CODER = """
import os, sys, time
open("begun", "w").close()
for _ in range(3000):
    os.path.exists("go") or time.sleep(0.01)
print(os.getcwd(), repr(sys.stdin.read()))
"""


@pytest.fixture(autouse=True)
def plain_shell(monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/sh")


def is_alive(pid):
    with suppress(OSError):
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    return False


def answer(socket, typed, pattern):
    socket.send(typed.encode())
    seen = b""
    for _ in range(10_000):
        if found := re.search(
            pattern, (seen := seen + socket.recv(PATIENCE)).decode(errors="replace")
        ):
            return found
    raise AssertionError(seen[-500:])


def test_a_socket_answers_pings_joins_fragments_and_refuses_a_huge_message(alice):
    alice.call("PUT", "/terminals/settings", {"on": True})
    path = f"/v1/terminals/{alice.post('/terminals', {})['id']}/socket"
    with socket_of(alice.http, path) as socket:
        assert socket.ping().wait(PATIENCE)
        socket.send([b"echo $((6", b" * 7))"])
        answer(socket, "\n", "42")
        with pytest.raises(ConnectionClosed) as closed:
            socket.send(bytes(2 << 20))
            for _ in range(100):
                socket.recv(PATIENCE)
    assert closed.value.rcvd.code == 1009


def test_a_shell_resizes_is_interrupted_keeps_its_scrollback_and_is_audited(alice, tmp_path):
    assert "terminals are off" in alice.http.post("/v1/terminals", json={}).text
    alice.call("PUT", "/terminals/settings", {"on": True})
    assert alice.http.post("/v1/terminals", json={"folder": "~nobody/x"}).status_code == 400
    (folder := tmp_path / "a $b; c").mkdir()
    phone = Phone(alice)
    id = alice.post("/terminals", {"folder": str(folder)})["id"]
    path = f"/v1/terminals/{id}/socket"
    with socket_of(phone.http, path, phone.tls) as socket:
        socket.send(json.dumps({"columns": 101, "rows": 33}))
        socket.send("not a size")
        pid = answer(
            socket, 'echo $(stty size) $$ "$PWD"\n', rf"33 101 (\d+) {re.escape(str(folder))}"
        )[1]
        answer(socket, "sh -c 'echo $((6 * 7)); exec sleep 1000'\n", "42")
        answer(socket, "\x03", r"\^C")
        answer(socket, "echo $((7 * 7))\n", "49")
        alice.call("DELETE", f"/phones/{phone.me['phone']}")
        with pytest.raises(ConnectionClosed):
            for _ in range(100):
                socket.recv(PATIENCE)
    with socket_of(alice.http, path) as socket:
        assert b"33 101" in socket.recv(PATIENCE)
        job = answer(socket, "nohup sleep 1000 >/dev/null & echo job $!.\n", r"job (\d+)\.")[1]
        alice.call("PUT", "/terminals/settings", {"on": False})
        wait_for(lambda: not (is_alive(pid) or is_alive(job)))
    audit = alice.get("/audit", action="terminal")["items"]
    assert [each["action"][9:] for each in audit] == [
        "disabled",
        "attached",
        "attached",
        "opened",
        "enabled",
    ]
    assert "stty" not in json.dumps(audit) and "Traceback" not in alice.output.read_text()


def test_revoking_a_phone_ends_the_terminals_that_it_opened(alice):
    alice.call("PUT", "/terminals/settings", {"on": True})
    stolen, other = Phone(alice), Phone(alice)
    kept, id = (each.post("/terminals", {})["id"] for each in (other, stolen))
    with socket_of(stolen.http, f"/v1/terminals/{id}/socket", stolen.tls) as socket:
        job = answer(socket, "nohup sleep 1000 >/dev/null & echo job $!.\n", r"job (\d+)\.")[1]
    alice.call("DELETE", f"/phones/{stolen.me['phone']}")
    wait_for(lambda: not is_alive(job))
    assert [(each["id"], each["status"]) for each in alice.get("/terminals")["items"]] == [
        (kept, None)
    ]


def test_another_site_cannot_attach_with_a_phones_session(alice):
    alice.call("PUT", "/terminals/settings", {"on": True})
    path, phone = f"/v1/terminals/{alice.post('/terminals', {})['id']}/socket", Phone(alice)
    phone.http.headers["Origin"] = "https://127.0.0.1:1"
    with pytest.raises(InvalidStatus, match="403"):
        socket_of(phone.http, path, phone.tls)
    alice.process.send_signal(signal.SIGHUP)
    assert alice.process.wait(PATIENCE) == 0


@pytest.mark.slow
def test_a_preset_starts_in_its_folder_and_answers_in_a_chat(alice, tmp_path):
    (tmp_path / "coder.py").write_text(CODER)
    chat, folder = f"{sys.executable} coder.py", ("--folder", tmp_path)
    alice.says(
        "terminal", "preset", "coder", "--chat", chat, *folder, "--", "echo", "$HOME", "started"
    )
    assert alice.http.post("/v1/family/threads", json={"preset": "coder"}).status_code == 403
    for wrong, cause in (("--chat", "no program"), ("--folder", "no folder")):
        assert cause in alice.fails("terminal", "preset", "x", wrong, "/nowhere", "--", "echo")
    assert "coder" in alice.says("terminal", "on")
    for path in ("/v1/family/threads", "/v1/terminals"):
        assert alice.http.post(path, json={"preset": "coder", "folder": "~\0"}).status_code == 400
    thread = alice.post("/family/threads", {"preset": "coder"})["id"]
    lines = f"/family/threads/{thread}/messages"
    alice.post(lines, {"text": "$(one)"})
    wait_for((tmp_path / "begun").exists)
    alice.post(lines, {"text": "two"})
    (tmp_path / "go").touch()
    second, first, *_ = wait_for(lambda: len(all := alice.get(lines)["items"]) == 4 and all)
    assert (first["text"], second["text"][-4:-1]) == (f"{tmp_path} '$(one)'", "two")
    assert "user: $(one)" in ask(alice, thread, "three")

    id = alice.post("/terminals", {"preset": "coder"})["id"]
    wait_for(lambda: alice.get("/terminals")["items"][0]["status"] == 0)
    # Often, since the close races with the client's first frame.
    for _ in range(30):
        with socket_of(alice.http, f"/v1/terminals/{id}/socket") as socket:
            assert [*socket] == [b"$HOME started\r\n"]
    alice.says("terminal", "forget", "coder")
    assert "coder" not in alice.says("terminal", "list") and "off" in alice.says("terminal", "off")
