"""A write reaches only the note that was meant, and only the bytes that were changed."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kithmesh.api import Conflict, NotFound

from .helpers import owner, tree


async def test_no_write_or_move_takes_the_place_of_a_note_of_a_like_name(mesh):
    files = {"notes/Plan.md": b"plan", "Straße.md": b"street", "a.txt.md": b"a", "b.md": b"b"}
    alice, root = await owner(mesh, files)
    for path in ("notes/plan", "NOTES/PLAN.MD", "strasse"):
        with pytest.raises(Conflict, match="in the way"):
            await alice.notes.write(path, "lost")
    with pytest.raises(Conflict, match="in the way"):
        await alice.notes.move("b", "notes/plan")
    await alice.notes.write("a.txt", "new")
    assert tree(root) == files | {"a.txt": b"new"}
    assert (await alice.notes.move("notes/Plan", "notes/plan")).path == "notes/plan.md"


async def test_of_names_that_differ_in_case_the_one_typed_is_meant(mesh):
    files = {"Plan.md": b"upper", "plan.md": b"lower", "Trip/a.md": b"a", "trip.md": b"trip"}
    alice, root = await owner(mesh, files)
    assert (await alice.knowledge.note("plan")).text == "lower"
    with pytest.raises(NotFound):
        await alice.notes.delete("PLAN")
    await alice.notes.write("plan", "new")
    await alice.notes.delete("trip")
    assert tree(root) == {
        "Plan.md": b"upper",
        "plan.md": b"new",
        "Trip/a.md": b"a",
        ".trash/plan.md": b"lower",
        ".trash/trip.md": b"trip",
    }


@pytest.mark.parametrize("name", ["a.md", "a.txt"])
async def test_an_edit_keeps_every_byte_that_was_not_touched(mesh, name):
    texts = [
        "\ufeffone\r\nOLD\r\n",
        "\ufeff\ufeffOLD",
        "one\rOLD\rthree",
        "one\r\ntwo\nOLD  \r\n\n\tfive \r\r\nlast",
        unicodedata.normalize("NFD", "---\ntags: [café]\n---\ndéjà OLD 한글\n")
        + "\u212b\uf900\xa0",
        "---\r\nbroken: [\r\nOLD\u2028\x0c\x85",
    ]
    alice, root = await owner(mesh, {f"{n}/{name}": text for n, text in enumerate(texts)})
    for n, text in enumerate(texts):
        note = await alice.knowledge.note(f"{n}/{name}")
        await alice.notes.write(note.path, note.text, version=note.version)
        await alice.notes.write(note.path, note.text.replace("OLD", "new"), version=note.version)
        assert (root / note.path).read_bytes() == text.replace("OLD", "new").encode()
    assert sorted(tree(root / ".trash").values()) == sorted(text.encode() for text in texts)


@given(st.lists(st.sampled_from(["\n", "\r\n", "\r"]), min_size=1, max_size=12), st.data())
def test_lines_keep_their_breaks_whatever_is_added_or_deleted_around_them(breaks, data):
    from kithmesh.features.knowledge.vault.saving import _with_breaks_of

    old = [f"line {n}{end}" for n, end in enumerate(breaks)]
    kept = [line for line in old if data.draw(st.booleans())]
    added = st.sampled_from(["", "\n", "new\n\n"])
    typed = "".join(f"{data.draw(added)}{line.rstrip()}\n" for line in kept)
    saved = _with_breaks_of("".join(old), typed)
    assert saved.replace("\r\n", "\n").replace("\r", "\n") == typed
    assert [line for line in saved.splitlines(keepends=True) if "line" in line] == kept
