"""Rule 1, from a trace of the node's system calls.

A peer notes where in the encrypted stream each batch began. The trace shows when that byte was
sent, and when the batch's signature was written and synced: in the write-ahead log, or else in
LMDB's file, where a meta page must then make it current.
"""

import re
import shutil
import subprocess
from typing import NamedTuple

import httpx
import pytest

from kithmesh.crypto import from_did
from kithmesh.store import Batch
from kithmesh.sync import frames, noise

from ..helpers import until
from ..mesh import KITH

pytestmark = pytest.mark.skipif(not shutil.which("strace"), reason="it needs strace")
WRITES = ("write", "writev", "pwrite64", "pwritev")


class Call(NamedTuple):
    name: str
    file: str
    descriptor: int
    data: bytes
    result: int
    began: int  # both are lines of the trace
    ended: int


def unescaped(text):
    return bytes.fromhex("".join(re.findall(r"\\x(\w\w)", text)))


def calls_in(trace):
    unfinished = {}
    for number, line in enumerate(trace.splitlines()):
        thread, text = line.split(None, 1)
        began, start = unfinished.pop(thread) if text.startswith("<...") else (number, "")
        if text.endswith("<unfinished ...>"):
            unfinished[thread] = number, text
        elif call := re.fullmatch(r"(\w+)\((\w+)<(.*?)>[,) ](.*)= (\d+).*", start + text):
            name, descriptor, file, rest, result = call.groups()
            file = unescaped(file).decode() or file
            number_of = int(result if name == "openat" else descriptor)
            data = rest.encode() + unescaped(rest) if name == "openat" else unescaped(rest)
            yield Call(name, file, number_of, data, int(result), began, number)


def durable_at(calls, signature):
    log = [call for call in calls if call.file.endswith(("/logs.mdb", "/logs.mdb-wal"))]
    written = next(call for call in log if call.name in WRITES and signature in call.data)
    log = [call for call in log if call.file == written.file]
    synced = next(c for c in log if c.name in ("fdatasync", "fsync") and c.began > written.ended)
    if written.file.endswith("-wal"):
        return synced.ended
    (meta,) = [
        call.descriptor
        for call in calls
        if call.name == "openat" and call.data.endswith(b"/logs.mdb") and b"O_DSYNC" in call.data
    ]
    return next(c.ended for c in log if c.descriptor == meta and c.began > synced.ended)


@pytest.mark.slow
async def test_no_checkpoint_is_sent_and_no_write_acknowledged_before_its_sync(
    mesh, person, monkeypatch, tmp_path
):
    receive, arrivals = noise.NoiseStream.receive, []

    async def noting(self, *most):
        offset, frame = self.received - len(self._raw), await receive(self, *most)
        if self.device and isinstance(batch := frames.decode(frame), Batch):
            arrivals.append((self._stream.socket.getsockname()[1], offset, batch.checkpoint))
        return frame

    monkeypatch.setattr(noise.NoiseStream, "receive", noting)
    alice, bob, trace = person("alice"), await mesh.start("bob"), tmp_path / "trace"
    traced = ",".join([*WRITES, "openat", "fdatasync", "fsync", "sendto"])
    command = ["strace", "-f", "--seccomp-bpf", "-yy", "-xx", "-s", "99999", "-o", trace]
    command += ["-e", f"trace={traced}", KITH, "up", "--home", alice.home]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as strace:
        try:
            info = await until(alice.info)
            headers = {"Authorization": f"Bearer {info['token']}"}
            async with httpx.AsyncClient(headers=headers, trust_env=False) as http:
                link = (await http.post(f"{info['api']}/v1/invites")).json()["link"]
                await bob.contacts.add(link, "alice")
                await until(lambda: bob.contacts.get("alice").state == "accepted")
                acknowledged = []
                # The large ones are committed on a thread, while the connection goes on.
                for count in (1, 1, 3000, 1, 3000, 1):
                    items = [{"to": bob.address, "type": "chat", "body": "x" * 200}] * count
                    sent = await http.post(
                        f"{info['api']}/v1/messages/batch", json={"items": items}
                    )
                    id = sent.json()["items"][0]["id"]
                    await until(lambda id=id: is_held(bob, id))
                    acknowledged.append((id, arrivals[-1][2]))
        finally:
            subprocess.run(["kill", str(alice.info().get("pid", strace.pid))], check=False)

    calls = list(calls_in(trace.read_text()))
    device = from_did(alice.json("id")["device"])
    ours = [(port, offset, signed) for port, offset, signed in arrivals if signed.log == device]
    assert len({signed for _, _, signed in ours}) >= 6
    for port, offset, signed in ours:
        sends = (c for c in calls if c.name == "sendto" and c.file.endswith(f":{port}]"))
        total = 0
        first = next(call for call in sends if (total := total + call.result) > offset)
        assert durable_at(calls, signed.signature) < first.began
    for id, signed in acknowledged:
        answer = next(call for call in calls if call.name == "sendto" and id.encode() in call.data)
        assert durable_at(calls, signed.signature) < answer.began


def is_held(node, id):
    with node.store.read() as snapshot:
        return snapshot.timeline.get(bytes.fromhex(id))
