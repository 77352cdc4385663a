"""Damaged files are fetched again, and no backup or bundle takes in damage."""

import shutil
from base64 import b64decode

import httpx
import pytest

from kithmesh.api import StoreFailed

from ..damage import flip_at, flip_in
from ..helpers import until
from ..mesh import level
from .healing import CONTENT, holds, payload_in, run_between, send_many, sent_file, spoil
from .test_backups import backup_of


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
