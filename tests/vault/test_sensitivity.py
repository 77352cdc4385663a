"""What a friend and a stranger get, over real connections."""

import shutil

import pytest

from kithmesh.api import Forbidden, TooOften
from kithmesh.features.knowledge.asking import serving

from ..helpers import ROOT, files_holding
from .helpers import PUBLISHED, circle, fingerprint, found, lay, owner, problems, read, seen_by

KEPANO = ROOT.parent / "shared" / "data" / "kepano-vault"


@pytest.mark.skipif(not KEPANO.exists(), reason="the public test data is not part of the project")
async def test_a_real_vault_indexes_whole_and_unchanged_and_shows_nothing(mesh, unlimited):
    alice, bob, sam, _ = await circle(mesh, {})
    before = fingerprint(root := shutil.copytree(KEPANO, mesh.directory / "kepano"))
    status = await alice.vault.use(root)
    notes = sorted(path.relative_to(root).as_posix() for path in root.rglob("*.md"))
    assert (status.notes, status.friends) == (len(notes), 0)
    assert all(path.startswith("Templates/") for path in await problems(alice))
    for path in notes:
        note = await alice.knowledge.note(path)
        assert note.text == (root / path).read_text()
        assert path in [h.path for h in (await alice.knowledge.search(note.title, limit=200)).items]
        for peer in (bob, sam):
            assert (await read(peer, path), await found(peer, note.title, "alice")) == (None, [])
    assert (
        "Clippings/Buy wisely.md" in (await alice.knowledge.note("References/Steph Ango")).backlinks
    )
    assert fingerprint(root) == before


async def test_each_tier_gets_its_own(mesh, unlimited):
    files = {
        "diary.md": "tea",
        "blog.md": PUBLISHED + "tea",
        "dated.md": "---\npublished: 2020-01-01\n---\ntea",
        "club/a.md": "tea",
        "club/a.txt": "tea",
        "club/own.md": "tea",
        "club/draft.md": "---\npublished: false\n---\ntea",
        "club/broken.md": "---\ntags: [\n---\ntea",
        "clubhouse/b.md": "tea",
        "locked/c.md": PUBLISHED + "tea",
    }
    alice, bob, sam, _ = await circle(mesh, files, allow_published=True)
    assert (await alice.vault.mark("CLUB/", "friends")).others == 2
    await alice.vault.mark("club/own", "private")
    await alice.vault.mark("locked", "private")
    assert (await alice.vault.mark("club/draft", "public")).sensitivity == "private"

    async def gets(node):
        paths = sorted(await found(node, "tea", "alice"))
        assert paths == await seen_by(alice, node.address)
        assert paths == [path for path in sorted(files) if await read(node, path)]
        return paths

    friends = ["blog.md", "club/a.md", "club/a.txt"]
    assert (await gets(bob), await gets(sam)) == (friends, ["blog.md"])
    await alice.contacts.update(sam.address, trust="referred")
    await alice.contacts.set_rule(bob.address, "friends", "deny")
    assert (await gets(bob), await gets(sam)) == (["blog.md"], friends)
    await alice.vault.mark("locked", None)
    assert await gets(bob) == ["blog.md", "locked/c.md"]
    await alice.contacts.update(bob.address, trust="blocked")
    with pytest.raises(Forbidden):
        await alice.knowledge.search("tea", peer=bob.address)
    assert await seen_by(alice, bob.address) == []


async def test_nothing_hidden_shows_through_a_note_that_is_not(mesh):
    text = (
        "---\npublished: true\ntags: [open]\nclient: zebra\nup: '[[Other]]'\n---\n"
        "See [[vip/Zebra|the plan]], [it](vip/Zebra.md), [[Other#Top]], [[Nowhere]] and "
        "![[Other]] ![[vip/Chart.png]]. %% zebra #zebra [[Third]] %%"
    )
    files = {"Post.md": text, "vip/Zebra.md": "[[Post]]", "vip/Chart.png": b"\0"}
    files |= {"Other.md": PUBLISHED + "%% [[Post]] %%", "Third.md": PUBLISHED + "[[post]]"}
    alice, bob, _, _ = await circle(mesh, files, allow_published=True)
    note = await read(bob, "Post.md")
    assert note.text == "See the plan, it, [[Other#Top]], Nowhere and ![[Other]] ![[Chart.png]]. "
    assert (note.tags, note.links, note.backlinks) == (["open"], ["Other.md"], ["Third.md"])
    assert (note.version, await found(bob, "zebra vip", "alice")) == (None, [])
    assert note == await alice.shares.preview_note("bob", "post")
    own = await alice.knowledge.note("Post")
    assert own.links == ["Other.md", "Third.md", "vip/Zebra.md"]
    assert own.backlinks == ["Other.md", "Third.md", "vip/Zebra.md"]

    await alice.plugins.update("obsidian", active=False)
    note = await read(bob, "Post.md")
    assert (note.links, note.tags, "zebra" in note.text) == ([], [], False)


async def test_published_false_holds_at_once_even_if_no_change_is_heard_of(mesh, monkeypatch):
    monkeypatch.setattr(
        "kithmesh.features.knowledge.vault.watching._watch", lambda *given: given[-1].wait()
    )
    files = {"a.md": PUBLISHED + "tea", "b.md": PUBLISHED + "[[a]]", "c.md": PUBLISHED + "tea"}
    _, bob, _, root = await circle(mesh, files, allow_published=True)
    lay(root, {"a.md": "---\npublished: false\n---\ntea"})
    assert (await read(bob, "b.md")).text == "a"
    lay(root, {"c.md": None})
    assert await found(bob, "tea", "alice") == []


async def test_renaming_a_folder_keeps_apart_two_notes_of_one_text(mesh):
    alice, root = await owner(mesh, dict.fromkeys(("ops/a.md", "ops/b.md"), "From the template"))
    await alice.vault.mark("ops", "public")
    await alice.vault.mark("ops/b", "private")
    (root / "ops").rename(root / "operations")
    assert await seen_by(alice, "public") == ["operations/a.md"]


@pytest.mark.parametrize("is_deleted", [False, True])
async def test_a_public_mark_ends_with_its_folder_but_not_with_its_last_note(mesh, is_deleted):
    alice, root = await owner(mesh, {"blog/post.md": "hello", "keep.md": "k"})
    await alice.vault.mark("blog", "public")
    (root / "blog/post.md").unlink()
    if is_deleted:
        (root / "blog").rmdir()
    assert await seen_by(alice, "public") == []
    lay(root, {"blog/new.md": "my pay"})
    assert await seen_by(alice, "public") == ([] if is_deleted else ["blog/new.md"])


async def test_private_follows_a_note_and_what_opens_follows_only_a_renaming(mesh):
    long = " ".join(f"word{n}" for n in range(20))
    files = {"open/mine.md": long, "open/sub/x.md": "x", "p.md": "p", "q.md": "q", "r.md": "r"}
    alice, root = await owner(mesh, files | {"hide/keep.md": "k"})
    for path in ("open", "p", "q", "r"):
        await alice.vault.mark(path, "public")
    for path in ("open/mine", "open/sub"):
        await alice.vault.mark(path, "private")
    await mesh.stop(alice)
    lay(root, {"open/mine.md": None, "open/renamed.md": long + " edited", "r.md": None})
    (root / "open/sub").rename(root / "open/Sub2")
    (root / "p.md").rename(root / "p2.md")
    (root / "q.md").rename(root / "hide/q.md")
    alice = await mesh.start("alice")
    assert await seen_by(alice, "public") == ["p2.md"]
    lay(root, {"r.md": "a new one", "open/Sub2/y.md": "y", "open/z.md": "z"})
    assert await seen_by(alice, "public") == ["open/z.md", "p2.md"]
    (root / "open").rename(root / "wide")
    assert await seen_by(alice, "public") == ["p2.md", "wide/z.md"]

    await alice.notes.move("wide/renamed", "wide/again")
    await alice.notes.move("p2", "hide/")
    await alice.notes.move("wide", "wider")
    assert await seen_by(alice, "public") == ["wider/z.md"]


async def test_a_stranger_may_ask_five_times_a_minute_and_nothing_is_logged(mesh):
    alice, bob, sam, _ = await circle(mesh, {"a.md": PUBLISHED + "tea"}, allow_published=True)
    await alice.store.settle()
    size = alice.store.logs.heads.copy()
    for _ in range(5):
        assert await found(sam, "tea", "alice") == ["a.md"]
    with pytest.raises(TooOften, match="wait"):
        await read(sam, "a.md")
    assert [each.state for each in (await sam.knowledge.ask("tea")).peers] == ["limited"]
    for _ in range(10):
        assert await found(bob, "tea chamomile", "alice") == ["a.md"]
    own = [run for run in size if run.log == alice.store.logs.own]
    assert [alice.store.logs.heads[run] for run in own] == [size[run] for run in own]
    assert files_holding(mesh.directory, b"chamomile") == []


async def test_and_fifty_times_an_hour(autojump_clock):
    rates, admitted = serving.RateLimiter(), []
    for _ in range(61):
        admitted.append(sum(rates.admit({"sam": serving.ONE_STRANGER}) for _ in range(9)))
        autojump_clock.jump(60)
    assert admitted == [5] * 10 + [0] * 50 + [5]


WORDS = " ".join(f"word{n}" for n in range(20))
MORE = " ".join(f"more{n}" for n in range(40))


@pytest.mark.parametrize("mark", ["private", "friends"])
@pytest.mark.parametrize(
    ("marked", "scans"),
    [
        ("a.md", [{"a.md": "fresh", "old a.md": WORDS}]),
        ("a.md", [{"copy.md": WORDS + " too"}, {"a.md": None}]),
        ("a.md", [{"a.md": None}, {"sub/b.md": WORDS}]),
        ("a.md", [{"a.md": None, "a.md~": WORDS}, {"a.md": WORDS + " edited"}]),
        ("a.md", [{"a.md": None, "b.md": f"{WORDS} {MORE}"}]),
        ("a.md", [{"a.md": ""}, {"a.md": None, "b.md": ""}, {"b.md": WORDS}]),
        ("in", [{"in/x.md": None, "in2/x.md": MORE, "in2/y.md": WORDS}]),
        ("in", [{"in/x.md": "fresh", "in2/x.md": MORE}]),
    ],
)
async def test_a_mark_that_closes_follows_every_way_of_moving(
    mesh, monkeypatch, mark, marked, scans
):
    monkeypatch.setattr(
        "kithmesh.features.knowledge.vault.watching._watch", lambda *given: given[-1].wait()
    )
    alice, root = await owner(
        mesh, {"open.md": "open", **({"a.md": WORDS} if marked == "a.md" else {"in/x.md": MORE})}
    )
    await alice.vault.mark("", "public")
    await alice.vault.mark(marked, mark)
    for changes in scans:
        lay(root, changes)
        assert await seen_by(alice, "public") == ["open.md"]


async def test_moving_and_deleting_by_command_open_nothing(mesh):
    refusing = "---\npublished: false\n---\n"
    files = {"blog/f.md": "f", "blog/d.md": refusing, "blog/e.txt": refusing, "trip/a.md": "a"}
    alice, bob, _, root = await circle(mesh, files | {"tour/b.md": "b"})
    for path, mark in {"blog": "public", "blog/f": "friends", "tour": "friends"}.items():
        await alice.vault.mark(path, mark)
    for folder in ("trip", "tour"):
        await alice.shares.add(folder, bob.address)
    assert (await alice.notes.move("blog/f", "blog/2026/")).sensitivity == "friends"
    assert (await alice.notes.move("blog/d", "blog/d.txt")).path == "blog/d.txt.md"
    await alice.notes.move("trip", "secret/")
    await alice.notes.delete("tour")
    lay(root, {"tour/new.md": "new"})
    assert (await seen_by(alice, "bob"), await seen_by(alice, "public")) == (["blog/2026/f.md"], [])
