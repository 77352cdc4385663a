"""Whole nodes whose stored bytes change: what they refuse meanwhile, and how they heal."""

import io
import random
import shutil
from base64 import b64decode

import httpx
import pytest

from kithmesh.api import Outgoing, StoreFailed, join_device, restore
from kithmesh.features.forks import forks
from kithmesh.store import Channel, Run

from ..damage import GARBLE, flip_at, flip_in, overwrite_from, places_of
from ..helpers import flip, until
from ..mesh import chat, level, texts
from .test_backups import backup_of, phrase_of

NAMED = r"log \S+, entry \d+, number \d+ of channel \w+ is damaged"
CONTENT = random.Random(0).randbytes(600_000)


def run_between(author, other):
    return Run(author.store.logs.own, Channel.between(author.address, other.address).id)


def payload_in(node, run, share=0.5):
    """Of an erasable entry, so far into the run."""
    logs = node.store.logs if hasattr(node, "store") else node.logs
    payloads = [entry.payload for entry in logs.read(run) if entry.erasable]
    return payloads[int(share * len(payloads))]


def spoil(node, payload, mask=GARBLE):
    flip_in(node.store.directory / "logs.mdb", payload, len(payload) // 2, mask)


async def send_many(node, to, count):
    said = [f"m{n}" for n in range(count)]
    await node.messages.send_batch([Outgoing(to=to, type="chat", body={"text": t}) for t in said])
    return said


def said_in(node, place):
    said, after = [], None
    while True:
        page = node.messages.conversation(place, after=after, limit=1000)
        said += texts(page)
        if not (after := page.next) or not page.items:
            return said


async def linked(mesh, node, name="laptop"):
    await join_device((await node.devices.link()).link, mesh.directory / name)
    return await mesh.start(name)


async def healed(node):
    await until(lambda: not node.store.logs.verify())
    assert (await node.logs.verify()).ok
    status = node.status()
    assert (status.forked, status.former, status.retired) == ([], [], False)


async def test_a_document_is_refused_by_name_until_a_member_has_healed_it(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    room = (await alice.rooms.create("plans", ["bob"])).id
    for n in range(30):
        await alice.documents.patch(room, [{"op": "put", "path": [f"k{n}"], "value": n}])
    await until(lambda: bob.rooms.list().items)
    await level(alice, bob)
    logs = alice.store.logs
    edits = logs.read(max(logs.runs_of(logs.own), key=lambda run: logs.head(run).count))
    bob.network.pause()
    await mesh.stop(alice)
    spoil(alice, edits[-20].payload)

    alice = await mesh.start("alice")
    with pytest.raises(StoreFailed, match=NAMED):
        await alice.documents.get(room)
    with pytest.raises(StoreFailed, match=NAMED):
        alice.logs.entries(alice.identity.get().device, limit=1000)
    with pytest.raises(StoreFailed, match=NAMED):
        await alice.bundles.export("bob")
    with pytest.raises(StoreFailed, match=NAMED):
        await alice.logs.compact()
    assert f"entry {edits[-20].position}," in alice.status().damaged[0]
    assert not (await alice.doctor.check()).ok

    bob.network.resume()
    await until(lambda: not alice.status().damaged)
    assert len((await alice.documents.get(room)).value) == 30
    await healed(alice)


@pytest.mark.parametrize("whose", ["own", "another's"])
async def test_damage_that_nobody_reads_is_found_and_healed(mesh, whose):
    alice, bob = await mesh.friends("alice", "bob")
    await send_many(alice, "bob", 20)
    await level(alice, bob)
    name, victim = ("alice", alice) if whose == "own" else ("bob", bob)
    payload = payload_in(alice, run := run_between(alice, bob))
    await mesh.stop(victim)
    spoil(victim, payload)
    victim = await mesh.start(name)
    await until(lambda: payload in (victim.store.directory / "logs.mdb").read_bytes())
    await healed(victim)
    assert payload_in(victim, run) == payload


@pytest.mark.parametrize("count", [100, pytest.param(4000, marks=pytest.mark.slow)])
async def test_a_new_device_gets_every_message_if_a_contact_has_the_damaged_one(mesh, count):
    alice, bob = await mesh.friends("alice", "bob")
    said = await send_many(alice, "bob", count)
    await level(alice, bob)
    spoil(alice, payload_in(alice, run_between(alice, bob), 0.01))
    laptop = await linked(mesh, alice)
    await until(lambda: bob.address in laptop.contacts.people.records)
    await until(lambda: said_in(laptop, bob.address) == said)
    await healed(alice)


@pytest.mark.parametrize("mask", [4, 0xFF], ids=["a bit", "a byte"])
async def test_a_new_device_gets_every_message_past_a_flip_in_the_only_copy(mesh, mask):
    alice = await mesh.start("alice")
    said = await send_many(alice, "self", 100)
    spoil(alice, payload_in(alice, run_between(alice, alice)), mask)
    laptop = await linked(mesh, alice)
    await until(lambda: said_in(laptop, "self") == said)
    await healed(alice)


async def test_with_no_copy_a_new_device_is_told_and_giving_up_loses_no_message(mesh):
    alice = await mesh.start("alice")
    said = await send_many(alice, "self", 100)
    spoil(alice, payload_in(alice, run_between(alice, alice)))
    laptop = await linked(mesh, alice)
    await until(lambda: laptop.store.logs.head(run_between(alice, alice)).count > 50)
    problems = [f.detail for f in (await laptop.doctor.check()).findings if f.level == "problem"]
    assert "entries cannot come" in problems[0]
    assert len((await alice.doctor.repair()).damaged) == 1

    done = await alice.doctor.repair(give_up=True)
    assert (done.lost, done.damaged) == (0, [])
    await chat(alice, "self", "after")
    kept = [*said, "after"]
    await until(lambda: said_in(laptop, "self") == said_in(alice, "self") == kept)
    file = io.BytesIO(await backup_of(alice))
    await restore(phrase_of(alice), mesh.directory / "restored", file=file)
    assert said_in(await mesh.start("restored", online=False), "self") == kept


async def test_giving_up_a_whole_sector_loses_no_message_that_the_views_hold(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    bob.network.pause()
    said = await send_many(alice, "bob", 400)
    payload = payload_in(alice, run_between(alice, bob), 0.3)
    overwrite_from(alice.store.directory / "logs.mdb", payload, 512)
    assert (await alice.doctor.repair(give_up=True)).lost == 0
    bob.network.resume()
    await until(lambda: said_in(bob, "alice") == said_in(alice, "bob") == said)
    await alice.messages.erase(alice.messages.conversation("bob", limit=200).items[123].id)


async def test_giving_up_an_edit_leaves_the_document_and_the_room_working(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    room = (await alice.rooms.create("plans", ["bob"])).id
    await until(lambda: bob.rooms.list().items)
    await level(alice, bob)
    alice.network.pause()
    for key in ("kept", "lost"):
        await alice.documents.patch(room, [{"op": "put", "path": [key], "value": 1}])
    *_, (_, edit) = alice.store.logs.scan(alice.store.logs.own)
    spoil(alice, edit.payload)
    assert (await alice.doctor.repair(give_up=True)).lost == 1
    await alice.documents.patch(room, [{"op": "put", "path": ["later"], "value": 1}])
    await chat(alice, room, "still here")
    alice.network.resume()
    await until(lambda: said_in(bob, room) == ["still here"])
    await level(alice, bob)
    for node in (alice, bob):
        assert (await node.documents.get(room)).value == {"kept": 1, "later": 1}


async def test_views_made_from_damaged_logs_refuse_what_they_lack_and_then_fill_in(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    said = await send_many(alice, "bob", 20)
    await level(alice, bob)
    alice.network.pause()
    payload = payload_in(bob, run_between(alice, bob))
    await mesh.stop(bob)
    spoil(bob, payload)
    (bob.store.directory / "views.mdb").unlink()
    bob = await mesh.start("bob")
    with pytest.raises(StoreFailed, match=NAMED):
        said_in(bob, "alice")
    alice.network.resume()
    await healed(bob)
    await level(alice, bob)
    assert said_in(bob, "alice") == said


async def test_a_write_succeeds_on_a_damaged_tree(mesh):
    alice = await mesh.start("alice")
    await chat(alice, "self", "one")
    device = alice.identity.get().device
    leaf = b64decode(alice.logs.entries(device).items[-1].leaf)
    flip_in(alice.store.directory / "logs.mdb", leaf, 3, GARBLE)
    await chat(alice, "self", "two")
    assert said_in(alice, "self") == ["one", "two"]
    await healed(alice)


@pytest.mark.parametrize("mask", [1, GARBLE])
async def test_a_home_opens_with_no_views_and_a_damaged_own_log(mesh, mask):
    alice = await mesh.start("alice")
    laptop = await linked(mesh, alice)
    said = await send_many(alice, "self", 20)
    await until(lambda: said_in(laptop, "self") == said)
    payload = payload_in(alice, run_between(alice, alice))
    await mesh.stop(alice)
    spoil(alice, payload, mask)
    (alice.store.directory / "views.mdb").unlink()
    await healed(alice := await mesh.start("alice"))
    await level(alice, laptop)
    assert said_in(alice, "self") == said


async def test_a_flipped_bit_in_the_device_s_secrets_spoils_no_backup(mesh):
    alice = await mesh.start("alice")
    await chat(alice, "self", "kept")
    await mesh.stop(alice)
    path, key = alice.store.directory / "device.key", alice.store.device.nonce_key
    path.write_text(path.read_text().replace(key.hex(), flip(key, 5).hex()))
    file = io.BytesIO(await backup_of(await mesh.start("alice")))
    await restore(phrase_of(alice), mesh.directory / "restored", file=file)
    assert said_in(await mesh.start("restored", online=False), "self") == ["kept"]


async def test_what_was_given_up_of_another_comes_back_with_them(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    said = await send_many(alice, "bob", 20)
    await level(alice, bob)
    alice.network.pause()
    spoil(bob, payload_in(bob, run_between(alice, bob)))
    assert (await bob.doctor.repair(give_up=True)).lost >= 10
    assert said_in(bob, "alice") == said[:10]
    await healed(bob)
    alice.network.resume()
    await until(lambda: said_in(bob, "alice") == said)


async def test_a_bundle_heals_the_own_log(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    await send_many(alice, "bob", 20)
    await level(alice, bob)
    alice.network.pause()
    spoil(alice, payload_in(alice, run_between(alice, bob)))
    await alice.bundles.import_(io.BytesIO(b"".join(await bob.bundles.export("alice"))))
    assert (await alice.logs.verify()).ok


async def test_healing_brings_back_no_erased_payload(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    await send_many(alice, "bob", 5)
    secret = await chat(alice, "bob", "secret")
    await level(alice, bob)
    bundle = io.BytesIO(b"".join(await bob.bundles.export("alice")))
    alice.network.pause()
    payload = payload_in(alice, run := run_between(alice, bob), 0.99)
    await alice.messages.erase(secret.id)
    await alice.logs.compact()
    (erased,) = (entry for entry in alice.store.logs.read(run) if entry.payload is None)
    # Nothing of its hash is left to show that it was erased.
    for place in places_of(path := alice.store.directory / "logs.mdb", b"\x03" + erased.digest):
        flip_at(path, place + 2)
        flip_at(path, place + 20)
    await alice.bundles.import_(bundle)
    await healed(alice)
    assert payload not in path.read_bytes()


async def test_a_mailbox_and_its_tenant_heal_each_other(mesh):
    box, alice = await mesh.start("box"), await mesh.start("alice")
    await alice.mailboxes.use((await box.mailboxes.serve()).link)
    await send_many(alice, "self", 20)
    await alice.mailboxes.sync()
    logs, run = alice.store.logs, run_between(alice, alice)
    grant = next(entry.payload for entry in logs.read(run) if not entry.erasable)
    spoil(alice, grant)
    assert not (await alice.logs.verify()).ok
    await healed(alice)

    await mesh.stop(box)
    flip_in(path := box.store.directory / "mailbox" / "logs.mdb", grant, 40, GARBLE)
    await mesh.start("box")
    await until(lambda: grant in path.read_bytes())


@pytest.mark.parametrize("mask", [1, GARBLE], ids=["by itself", "from its author"])
async def test_a_payload_that_the_mailbox_has_freed_is_healed(mesh, mask):
    box, (alice, bob) = await mesh.start("box"), await mesh.friends("alice", "bob")
    await bob.mailboxes.use((await box.mailboxes.serve()).link)
    await until(lambda: alice.mailboxes.list().items)
    await send_many(alice, "bob", 5)
    await level(alice, bob)
    payload, depot = payload_in(bob, run := run_between(alice, bob)), box.mailboxes.host._depot
    count = alice.store.logs.head(run).count
    await until(lambda: depot.logs.head(run).count >= count and not payload_in(depot, run))
    alice.network.pause()
    spoil(bob, payload, mask)
    await bob.doctor.repair()
    if mask == GARBLE:
        assert "has yet to come" in (await bob.logs.verify()).damaged[0].problem
        alice.network.resume()
    await healed(bob)
    assert payload_in(bob, run) == payload


async def test_a_mailbox_fetches_a_damaged_file_again_from_its_sender(mesh):
    box, (alice, bob) = await mesh.start("box"), await mesh.friends("alice", "bob")
    await alice.mailboxes.use((await box.mailboxes.serve()).link)
    await until(lambda: bob.mailboxes.list().items)
    await mesh.stop(bob)
    sent = await chat(alice, "bob", "here", attachments=[await alice.files.add(CONTENT)])
    await until(lambda: alice.messages.get(sent.id).state == "held")
    await mesh.stop(box)
    (path,) = (box.store.directory / "mailbox" / "files").iterdir()
    sound = path.read_bytes()
    flip_at(path, 400_000)
    await mesh.start("box")
    await until(lambda: holds(path, sound))


async def sent_file(mesh):
    alice, bob = await mesh.friends("alice", "bob")
    file = await alice.files.add(CONTENT, name="a.bin")
    await chat(alice, "bob", "here", attachments=[file])
    await until(lambda: [each for each in bob.files.list().items if each.state == "held"])
    return alice, bob, file


async def content_of(node, file, **options):
    return b"".join([piece async for piece in node.files.read(file, **options)])


@pytest.mark.parametrize("offset", [10, 2050, 400_000], ids=["header", "hashes", "chunk"])
async def test_a_damaged_file_is_fetched_again(mesh, offset):
    alice, _, file = await sent_file(mesh)
    await mesh.stop(alice)
    sound = (path := alice.store.directory / "files" / file.id).read_bytes()
    flip_at(path, offset)
    alice = await mesh.start("alice")
    await until(lambda: alice.files.get(file).state == "held" and holds(path, sound[2048:]))
    assert await content_of(alice, file) == CONTENT


def holds(path, part):
    try:
        return part in path.read_bytes()
    except FileNotFoundError:
        return False


async def test_a_damaged_file_is_named_and_not_backed_up(mesh):
    alice, bob, file = await sent_file(mesh)
    alice.network.pause()
    flip_at(alice.store.directory / "files" / file.id, 400_000)
    with pytest.raises(StoreFailed, match=f"the file {file.id[:8]} is damaged"):
        await backup_of(alice)
    with pytest.raises(StoreFailed, match=f"the file {file.id[:8]} is damaged"):
        await content_of(alice, file, wait=0)
    assert (await alice.logs.verify()).damaged_files == [file.id]
    alice.network.resume()
    await level(alice, bob)
    assert await content_of(alice, file) == CONTENT
    assert alice.status().damaged == []


async def test_a_backup_over_http_fails_before_it_begins(mesh):
    alice = await mesh.start("alice", api="127.0.0.1:0")
    await send_many(alice, "self", 10)
    spoil(alice, payload_in(alice, run_between(alice, alice)))
    headers = {"Authorization": f"Bearer {alice.info.token}"}
    async with httpx.AsyncClient(trust_env=False) as http:
        answer = await http.get(f"{alice.info.api}/v1/backup", headers=headers)
    assert answer.status_code == 500
    assert "is damaged" in answer.json()["detail"]


@pytest.mark.slow
def test_a_backup_is_not_replaced_by_a_damaged_home_s_or_a_poorer_one_s(person, tmp_path):
    alice, earlier, file = person("alice"), person("earlier"), tmp_path / "backup"
    alice.says("chat", "self", "one")
    shutil.copytree(alice.home, earlier.home)
    alice.says("backup", file)
    alice.says("chat", "self", "two")
    alice.says("backup", file)
    good = file.read_bytes()
    assert "which this home lacks" in earlier.fails("backup", file)

    alice.up()
    entries = alice.get(f"/logs/{alice.get('/identity')['device']}/entries")["items"]
    alice.stop()
    payload = b64decode([entry for entry in entries if entry["erasable"]][-1]["payload"])
    flip_in(alice.home / "logs.mdb", payload, 30)
    assert "is damaged" in alice.fails("backup", file)
    assert file.read_bytes() == good
    assert "Damaged" in alice.says("status")
    assert "Nothing is damaged" in alice.says("repair")
    alice.says("backup", file)
    earlier.says("backup", file, "--force")


@pytest.mark.slow
def test_a_bundle_that_has_not_been_imported_is_not_replaced(person, tmp_path):
    alice, bob, stick = person("alice"), person("bob"), tmp_path / "stick"
    alice.says("add", bob.json("invite")["link"], "bob")
    bob.says("add", alice.json("invite")["link"], "alice")
    bob.says("chat", "alice", "by hand")
    bob.says("export", stick, "--for", "alice")
    assert "which this home lacks" in alice.fails("export", stick, "--for", "bob")
    alice.says("import", stick)
    alice.says("export", stick, "--for", "bob")


async def test_a_branch_that_was_damaged_when_it_was_asked_for_is_asked_for_again(
    mesh, monkeypatch
):
    monkeypatch.setattr(forks, "_FIRST_RETRY_SECONDS", 0.2)
    alice, bob = await mesh.friends("alice", "bob")
    home, earlier, run = alice.store.directory, mesh.directory / "earlier", run_between(alice, bob)
    await mesh.stop(alice)
    shutil.copytree(home, earlier)
    alice = await mesh.start("alice")
    said = await send_many(alice, "bob", 10)
    await until(lambda: said_in(bob, "alice") == said)
    await mesh.stop(alice)
    shutil.rmtree(home)
    earlier.rename(home)
    bob.network.pause()
    spoil(bob, payload := payload_in(bob, run, 0.7))
    alice = await mesh.start("alice")
    await chat(alice, "bob", "apart")
    bob.network.resume()
    await until(lambda: alice._forks._mute)

    # The same change again puts the bytes right.
    flip_in(
        bob.store.directory / "logs.mdb", payload[: len(payload) // 2], len(payload) // 2, GARBLE
    )
    await until(lambda: sorted(said_in(alice, "bob")) == sorted([*said, "apart"]))
