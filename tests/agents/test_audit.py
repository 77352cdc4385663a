import ctypes
import os
from base64 import b64decode, b64encode
from datetime import UTC, datetime, timedelta

import nacl._sodium
import pytest

from kithmesh.api import NotFound, tool
from kithmesh.api.testing import open_mesh
from kithmesh.base import cbor
from kithmesh.base.errors import Malformed
from kithmesh.crypto import cipher
from kithmesh.features.chat.messages import Messages
from kithmesh.features.core.audit import audit, check_proof
from kithmesh.store import disclosure

from ..helpers import flip
from ..mesh import chat
from .helpers import actions, held, hire, mail


@tool
async def echo(text: str):
    return text


async def test_decisions_calls_and_acts_are_entries_that_filter_and_quote_nothing(monkeypatch):
    async with open_mesh("alice", "bob", "carol", tools=[echo]) as mesh:
        alice, bob, carol = mesh.nodes
        helper = await hire(mesh, "alice")
        await bob.tasks.invoke("alice", "echo", {"text": "secret"})
        await carol.tasks.invoke("alice", "echo", {"text": ["secret"]})
        await chat(bob, "alice/helper", "secret")
        await mail(helper, wait=30)
        await helper.say("bob", "secret")
        await helper.messages.conversation("bob")
        await alice.approvals.refuse(await held(helper.say("carol", "secret")))
        await alice.agents.revoke("helper")
        before = alice.audit.list().items
        await alice.logs.compact()
        assert alice.audit.list().items == before and "secret" not in str(before)
        assert actions(alice, agent="helper") == [
            *("agent.added", "agent.given", "agent.sent", "agent.read"),
            *("approval.asked", "approval.refused", "agent.revoked"),
        ]
        assert actions(alice, tool="echo", peer="bob") == ["call.started", "call.completed"]
        assert actions(alice, action="call", peer="carol") == ["call.failed"]
        assert actions(alice, action="cal") == []
        assert actions(alice, since=datetime.now(UTC) + timedelta(hours=1)) == []
        (sent,) = bob.audit.list(action="call").items
        assert (sent.action, sent.subject) == ("call.sent", bob.tasks.list().items[0].id)

        monkeypatch.setattr(audit, "_MOST_SCANNED", 3)
        pages = [alice.audit.list(action="tool")]
        while pages[-1].next and len(pages) < 20:
            pages.append(alice.audit.list(action="tool", after=pages[-1].next))
        assert [entry.action for page in pages for entry in page.items] == ["tool.offered"]


async def test_a_stranger_leaves_one_entry_however_often_they_call():
    async with open_mesh("alice", tools=[echo]) as mesh:
        stranger = await mesh.add("stranger", contact=False)
        await stranger.contacts.add(mesh["alice"].identity.get().card, "alice")
        for n in range(30):
            await stranger.tasks.invoke("alice", f"tool{n}", timeout=0)
        await mesh.settle()
        assert actions(mesh["alice"], peer=stranger.address) == ["call.rejected"]
        assert not mesh["alice"].approvals.list().items and not mesh["alice"].tasks.list().items


async def test_a_proof_holds_by_itself_and_opens_nothing_else():
    async with open_mesh("alice", "alice/phone") as mesh:
        alice, phone = mesh.nodes
        for name in ("one", "two"):
            await alice.agents.add(name)
        note = await chat(alice, "self", "private")
        await mesh.settle()
        entries = alice.audit.list().items
        proof, other = (phone.audit.export(entry.id[:8]) for entry in entries)
        with pytest.raises(NotFound):
            alice.audit.export(note.id)
        of_note = disclosure.disclose(alice.store, alice.services[Messages].event(note.id))

    assert check_proof(proof) == entries[0] and entries[0].owner == alice.address
    raw = b64decode(proof.proof)
    with_its_key = cbor.encode([*cbor.decode(b64decode(other.proof))[:-1], cbor.decode(raw)[-1]])
    forgeries = [
        *({"proof": b64encode(bad).decode()} for bad in (with_its_key, of_note, raw[:-1], b"")),
        *({"proof": b64encode(flip(raw, at)).decode()} for at in range(len(raw))),
        {"entry": proof.entry.model_copy(update={"agent": "one"})},
        {"index": proof.index + 1},
        {"proof": "é"},
    ]
    for change in forgeries:
        with pytest.raises(Malformed):
            check_proof(proof.model_copy(update=change))


def test_a_subkey_is_libsodiums():
    key, out = os.urandom(32), ctypes.create_string_buffer(32)
    sealed = cipher.encrypt(key, b"text", b"context")
    ctypes.CDLL(nacl._sodium.__file__).crypto_core_hchacha20(out, sealed[:16], key, None)
    assert cipher.subkey(key, sealed) == out.raw
    assert cipher.decrypt_by_subkey(out.raw, sealed, b"context") == b"text"
