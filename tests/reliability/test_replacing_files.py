"""A backup or an export that is made again and again goes on replacing its file."""

import io
from functools import partial

import pytest
import trio

from kithmesh.api import restore
from kithmesh.store.contents import Contents

from ..mesh import KITH, chat, level
from .healing import CONTENT, run_between, sent_file
from .test_backups import backup_of, phrase_of

API = "127.0.0.1:0"


async def kith(node, *words):
    command = [KITH, *map(str, words), "--home", str(node.store.directory)]
    done = await trio.run_process(command, check=False, capture_stdout=True, capture_stderr=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


async def contents_of(node):
    return Contents.read(io.BytesIO(await backup_of(node)), node.store.device.nonce_key)


async def test_no_ordinary_change_makes_a_backup_poorer_than_the_last(mesh):
    alice, bob, file = await sent_file(mesh)
    sent = await chat(alice, "bob", "soon erased", attachments=[await alice.files.add(b"too")])
    await level(alice, bob)
    last = {node: await contents_of(node) for node in (alice, bob)}

    async def check(node, before):
        await node.store.settle()
        last[node] = await contents_of(node)
        assert last[node].lacks(before) is None

    for change in (
        partial(alice.messages.erase, sent.id),
        alice.logs.compact,
        partial(bob.files.drop, file),
        partial(alice.files.drop, file),
        bob.logs.compact,
    ):
        await change()
        await level(alice, bob)
        for node in (alice, bob):
            await check(node, last[node])

    await restore(phrase_of(bob), mesh.directory / "new", file=io.BytesIO(await backup_of(bob)))
    await check(await mesh.start("new", online=False), last[bob])

    await alice.store.logs.retire()
    await chat(alice, "bob", "under a new key")
    assert alice.status().former
    await check(alice, last[alice])


async def test_wanting_an_erased_payload_back_makes_no_backup_poorer(mesh):
    alice = await mesh.start("alice")
    await alice.messages.erase((await chat(alice, "self", "erased")).id)
    await alice.store.settle()
    before, logs, run = await contents_of(alice), alice.store.logs, run_between(alice, alice)
    await logs.restore(run, [entry.seq for entry in logs.read(run) if entry.payload is None])
    assert logs.head(run).lacking
    assert (await contents_of(alice)).lacks(before) is None


async def test_a_file_that_was_lost_and_not_dropped_makes_a_backup_poorer(mesh):
    alice = await mesh.start("alice")
    await chat(alice, "self", "here", attachments=[file := await alice.files.add(CONTENT)])
    before = await contents_of(alice)
    await mesh.stop(alice)
    (alice.store.directory / "files" / file.id).unlink()
    assert file.id[:8] in (await contents_of(await mesh.start("alice"))).lacks(before)


@pytest.mark.slow
async def test_a_backup_that_does_not_say_what_it_holds_is_kept_once(mesh, tmp_path):
    alice, stick = await mesh.start("alice", api=API), tmp_path / "stick"
    stick.mkdir()
    (stick / "me").write_bytes(old := (await backup_of(alice))[:-1])
    for _ in range(2):
        await kith(alice, "backup", stick / "me")
    assert sorted(path.name for path in stick.iterdir()) == ["me", "me.old"]
    assert (stick / "me.old").read_bytes() == old


@pytest.mark.slow
async def test_an_export_that_shares_less_than_the_last_replaces_it(mesh, tmp_path):
    alice, bob, carol = await mesh.friends("alice", "bob", "carol", api=API)
    room, stick = (await alice.rooms.create("plans", ["bob"])).id, tmp_path / "stick"
    await chat(alice, room, "hello")
    await alice.posts.publish("for friends")
    await level(alice, bob)
    await kith(alice, "export", stick, "--for", "bob")
    await alice.rooms.remove(room, "bob")
    await alice.contacts.update("bob", trust="public")
    await kith(alice, "export", stick, "--for", "bob")

    await alice.store.logs.retire()
    await chat(alice, "carol", "under a new key")
    await level(alice, carol)
    await kith(alice, "export", stick, "--for", "carol")
