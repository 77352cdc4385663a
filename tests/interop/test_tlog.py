"""Against Go's transparency-log packages, which share no code with ours."""

import json
import shutil
import subprocess
from base64 import b64decode, b64encode
from hashlib import sha256
from pathlib import Path

import pytest

from ..helpers import flip
from ..mesh import agree

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("go"), reason="it needs Go")]


def verdicts(claims):
    given, folder = "\n".join(map(json.dumps, claims)), Path(__file__).with_name("tlog")
    printed = subprocess.check_output(["go", "run", "."], input=given, text=True, cwd=folder)
    return [line == "ok" for line in printed.splitlines()]


def record_of(entry):
    """From the payload, as docs/formats.md has it, and not from the hash that the node gives."""
    fields = bytes.fromhex(entry["channel"]) + entry["seq"].to_bytes(8) + bytes([entry["erasable"]])
    return b64encode(fields + sha256(b64decode(entry["payload"])).digest()).decode()


def changed(text):
    return b64encode(flip(b64decode(text), 8)).decode()


def alterations(claim, other_key):
    origin, size, root, _, signer, _ = claim["checkpoint"].split("\n")
    signature = signer.split()[-1]
    for old, new in (
        (f"\n{size}\n", f"\n{size}0\n"),
        (root, changed(root)),
        (signature, changed(signature)),
    ):
        yield claim | {"checkpoint": claim["checkpoint"].replace(old, new)}
    yield claim | {"checkpoint": claim["checkpoint"].replace(origin, origin + "x", 1)}
    yield claim | {"key": other_key}
    for at, hash in enumerate(hashes := claim["hashes"]):
        yield claim | {"hashes": [*hashes[:at], changed(hash), *hashes[at + 1 :]]}
        yield claim | {"hashes": hashes[:at] + hashes[at + 1 :]}
    if "record" in claim:
        yield claim | {"record": changed(claim["record"])}
        yield claim | {"index": claim["index"] + 1}


def test_it_accepts_our_checkpoints_and_proofs_and_refuses_altered_ones(person):
    alice, bob = person("alice").up(), person("bob").up()
    bob.befriend(alice)
    device, earlier = alice.get("/identity")["device"], []
    for number in range(20):
        earlier.append(alice.http.get(f"/v1/logs/{device}/checkpoint").text)
        alice.chat(alice, "only for me")
        alice.chat(bob, str(number))
    agree(alice, bob, 20)
    keys = {log["device"]: log["verifier_key"] for log in bob.get("/logs")["items"]}
    key, claims = keys.pop(device), []

    def claim(holder, query, **fields):
        proof = holder.get(f"/logs/{device}/proof", **query)
        claims.append(
            {"key": key, "checkpoint": proof["checkpoint"], "hashes": proof["hashes"], **fields}
        )

    # Bob holds only some of the log, and proves that too.
    for holder in (alice, bob):
        for entry in holder.get(f"/logs/{device}/entries", limit=1000)["items"]:
            claim(holder, {"index": entry["index"]}, index=entry["index"], record=record_of(entry))
    for old in earlier:
        claim(alice, {"from": old.split("\n")[1]}, old=old)
    altered = [each for sound in claims for each in alterations(sound, *keys.values())]
    assert len(claims) > 80
    assert verdicts(claims + altered) == [True] * len(claims) + [False] * len(altered)
