"""One owner and their folder."""

import io
import os
import shutil
import threading
import unicodedata

import docx
import pytest

from kithmesh.api import Conflict, Invalid, McpResult, NotFound, TooLarge, Unavailable
from kithmesh.features.knowledge import disk
from kithmesh.features.knowledge.notes import formats, frontmatter

from ..helpers import until
from .helpers import PUBLISHED, eventually, found, lay, owner, pdf, problems, seen_by, tree


def word(text):
    document, file = docx.Document(), io.BytesIO()
    document.add_table(1, 1).cell(0, 0).text = text
    document.save(file)
    return file.getvalue()


async def test_a_new_vault_is_made_and_its_notes_are_written_moved_and_deleted(mesh, tmp_path):
    alice, root = await mesh.start("alice"), tmp_path / "new"
    with pytest.raises(NotFound, match="kith vault use"):
        await alice.vault.scan()
    await alice.vault.use(root)
    assert [each.path for each in (await alice.vault.list()).items] == [
        "documents",
        "inbox",
        "notes",
    ]

    first = await alice.notes.write("Inbox/bees", "Bees dance.\n", new=True)
    assert (first.path, first.sensitivity) == ("inbox/bees.md", "private")
    await alice.notes.write("inbox/BEES", "Bees waggle.\n", version=first.version)
    for refused in ({"version": first.version}, {"new": True}):
        with pytest.raises(Conflict):
            await alice.notes.write("inbox/bees", "lost", **refused)
    await alice.notes.write("notes/wasps", "Wasps.\n")
    with pytest.raises(Conflict, match="in the way"):
        await alice.notes.move("inbox/bees", "notes/wasps")
    assert (await alice.notes.move("inbox/bees", "notes")).path == "notes/bees.md"
    assert await found(alice, "waggling") == ["notes/bees.md"]
    await alice.notes.delete("notes/bees")
    await alice.notes.write("notes/bees", "Again.\n")
    await alice.notes.delete("notes/bees")
    assert tree(root) == {
        ".trash/bees 2.md": b"Bees waggle.\n",
        ".trash/bees 3.md": b"Again.\n",
        ".trash/bees.md": b"Bees dance.\n",
        "notes/wasps.md": b"Wasps.\n",
    }
    assert await found(alice, "waggle") == []

    first_page = alice.vault.history(limit=3)
    rest = alice.vault.history(after=first_page.next)
    history = [(each.path, bool(each.digest)) for each in (*first_page.items, *rest.items)]
    assert history[0] == ("notes/bees.md", False) and history[-1] == ("inbox/bees.md", True)
    assert len(history) == 8


async def test_no_path_leads_out_of_the_vault(mesh, tmp_path):
    alice, root = await owner(mesh, {"a.md": "a"})
    outside = lay(tmp_path / "outside", {"key.md": PUBLISHED + "hunter2"})
    (root / "door").symlink_to(outside)
    (root / "hole.md").symlink_to(outside / "key.md")
    for path in ("../x", ".obsidian/app.json", "door/x", "hole.md", "a\0b", ""):
        with pytest.raises((Invalid, Conflict)):
            await alice.notes.write(path, "x")
    with pytest.raises(Conflict):
        await alice.notes.move("a", "door/")
    with pytest.raises(TooLarge):
        await alice.notes.write("big", "x" * (9 << 20))
    assert tree(outside) == {"key.md": (PUBLISHED + "hunter2").encode()}
    await alice.vault.mark("", "public")
    assert await found(alice, "hunter2") == []
    assert await seen_by(alice, "public") == ["a.md"]
    assert (await problems(alice)).keys() == {"door", "hole.md"}


async def test_a_home_inside_the_vault_is_no_part_of_it(mesh):
    alice = await mesh.start("alice")
    await alice.vault.use(lay(mesh.directory, {"a.md": "a"}))
    assert [each.path for each in (await alice.vault.list(deep=True)).items] == ["a.md"]
    with pytest.raises(Invalid, match="holds your keys"):
        await alice.vault.use(alice.store.directory)


async def test_every_format_is_searchable_and_no_file_stops_a_scan(mesh, monkeypatch):
    def refusing(path, opened=disk.opened):
        if path.endswith("locked.md"):
            raise PermissionError(13, "Permission denied")
        return opened(path)

    monkeypatch.setattr(disk, "opened", refusing)
    page = "<meta charset=cp1252><script>otter</script><!--otter--><p>H<b>er</b>on<p>café"
    files = {
        "a.md": "The 東京タワー at night.",
        "b.TXT": "\ufeffbadger\r\n",
        "c.html": page.encode("cp1252"),
        "d.pdf": pdf("dormouse"),
        "e.docx": word("egret"),
        "broken.md": "---\npublished: true\ntags: [\n---\nferret",
        "torn.pdf": b"%PDF-1.4 torn",
        "torn.docx": b"PK",
        "old.doc": b"\xd0\xcf",
        "locked.md": PUBLISHED,
        "film.mp4": b"\0",
    }
    root = lay(mesh.directory / "notes", files)
    os.mkfifo(root / "pipe.md")
    (root / os.fsdecode(b"caf\xe9.md")).write_text("x")
    status = await (alice := await mesh.start("alice")).vault.use(root, allow_published=True)
    assert (status.attachments, status.problems, status.public) == (1, 7, 0)
    wanted = {"東京": "a.md", "badgers": "b.TXT", "heron": "c.html", "CAFE": "c.html"}
    wanted |= {"dormouse": "d.pdf", "egret": "e.docx", "ferret": "broken.md"}
    for query, path in wanted.items():
        assert await found(alice, query) == [path]
    assert await found(alice, "otter") == []
    causes = await problems(alice)
    assert "frontmatter" in causes["broken.md"] and "Permission" in causes["locked.md"]
    assert "as .docx" in causes["old.doc"]

    monkeypatch.undo()
    assert (await alice.vault.scan()).public == 1


async def test_a_file_that_is_never_done_is_left_behind(mesh, monkeypatch):
    monkeypatch.setattr("kithmesh.features.knowledge.vault.reading.STALL_SECONDS", 0.5)
    monkeypatch.setitem(formats.EXTRACTORS, ".pdf", lambda _: str(over.wait(30)))
    over = threading.Event()
    alice, _ = await owner(mesh, {"a.md": "ant", "b.pdf": "", "c.md": "cat"})
    over.set()
    assert await problems(alice) == {"b.pdf": "reading it took too long"}
    assert await found(alice, "ant cat") == ["a.md", "c.md"]


async def test_search_ranks_passages_and_takes_any_text(mesh):
    filler = "Nothing of note happened that day. " * 60
    files = {
        "diary.md": f"# May\n{filler}\n\n# June\n{filler}We fed the sourdough twice. {filler}",
        "Sourdough.md": "---\naliases: [levain]\nsource: grandmother\n---\nFlour, water. #baking",
        "other.md": "What is the time?",
    }
    alice, _ = await owner(mesh, files)
    best, second = (await alice.knowledge.search("What is the sourdough?")).items
    assert (best.title, second.heading) == ("Sourdough", "June")
    assert second.snippet.startswith("…We fed the sourdough twice.")
    for query in ("levain", "baking", "grandmother", "flo*", '"flour water"'):
        assert await found(alice, query) == ["Sourdough.md"]
    for query in ('"water flour"', 'NEAR(x y) AND "', "title:x ^ -", "*", "\ud800\0x"):
        assert await found(alice, query) == []
    page = await alice.knowledge.search("sourdough", limit=1)
    assert (await alice.knowledge.search("sourdough", after=page.next)).items == [second]
    with pytest.raises(Invalid):
        await alice.knowledge.search(" ")


async def test_outside_edits_are_picked_up_as_they_happen(mesh):
    alice, root = await owner(mesh, {"a.md": "ant"})
    name = unicodedata.normalize("NFD", "new/déjà.md")
    lay(root, {name: "bee [[A]]"})
    await eventually(lambda: found(alice, "bee"), ["new/déjà.md"])
    assert (await alice.knowledge.note("a")).backlinks == ["new/déjà.md"]
    await alice.notes.write("NEW/déjà", "wasp")
    assert tree(root) == {
        "a.md": b"ant",
        name: b"wasp",
        name.replace("new", ".trash"): b"bee [[A]]",
    }
    lay(root, {name: None})
    await until(lambda: alice.vault.history().items[0].digest is None)


async def test_a_missing_folder_pauses_and_retracts_nothing(mesh, tmp_path):
    alice, root = await owner(mesh, {"a.md": "ant"})
    await alice.vault.mark("a", "public")
    root.rename(away := tmp_path / "away")
    assert (await alice.vault.scan()).state == "paused"
    root.mkdir()  # as where a disk is not mounted
    await mesh.stop(alice)
    status = await (alice := await mesh.start("alice")).vault.scan()
    assert (status.state, status.public, await found(alice, "ant")) == ("paused", 1, ["a.md"])
    with pytest.raises(Unavailable, match="missing"):
        await alice.notes.write("b", "bee")
    root.rmdir()
    lay(away, {"b.md": "bee"}).rename(root)
    await eventually(lambda: found(alice, "bee"), ["b.md"])
    assert await seen_by(alice, "public") == ["a.md"]


async def test_marks_are_in_the_log_and_belong_to_one_vault(mesh, tmp_path):
    alice, root = await owner(mesh, {"notes/a.md": "ant"})
    await alice.vault.mark("notes", "public")
    assert (await alice.vault.use(lay(tmp_path / "work", {"notes/b.md": "b"}))).public == 0
    assert (await alice.vault.use(root)).public == 1
    shutil.copytree(root, tmp_path / "moved")
    assert (await alice.vault.use(tmp_path / "moved", moved=True)).public == 1
    await mesh.stop(alice)
    (alice.store.directory / "views.mdb").unlink()
    (alice.store.directory / "vault.db").write_bytes(b"damaged" * 1000)
    alice = await mesh.start("alice")
    assert (await seen_by(alice, "public"), await found(alice, "ant")) == (["notes/a.md"],) * 2
    await alice.vault.leave()
    with pytest.raises(NotFound):
        await found(alice, "ant")


async def test_a_saved_result_is_private_whatever_it_says_and_wherever_it_lands(mesh):
    alice, root = await owner(mesh, {"a.md": "a"})
    await alice.vault.mark("", "public")
    sly = "x\n---\npublished: true\n"
    result = McpResult(
        server=sly, tool="../t", query={"q": sly}, result=PUBLISHED + "heron", title="../r"
    )
    notes = [await alice.notes.save(result) for _ in range(2)]
    assert [note.path for note in notes] == ["inbox/r.md", "inbox/r 2.md"]
    fields, consent, body, _ = frontmatter.split((root / "inbox/r.md").read_text())
    assert ([*fields], fields["server"], consent) == (
        ["server", "tool", "query", "time"],
        [sly],
        None,
    )
    assert body == "heron\n"
    assert (len(await found(alice, "heron")), await seen_by(alice, "public")) == (2, ["a.md"])


async def test_a_note_that_could_not_be_decoded_is_never_written_over(mesh):
    alice, root = await owner(mesh, files := {"a.md": b"Caf\xe9", "b.txt": "é".encode("utf-16")})
    for path in files:
        with pytest.raises(Invalid, match="UTF-8"):
            await alice.notes.write(path, "lost")
    assert tree(root) == files
