"""What frontmatter may open, what it closes, and that none of it leaves."""

import time
from pathlib import Path

import pytest

from kithmesh.api import Invalid, NotFound
from kithmesh.features.knowledge.vault import Vault
from kithmesh.features.knowledge.vault.settings import VAULTS
from kithmesh.features.social.publishing.files import for_readers
from kithmesh.store import Channel, Post

from ..helpers import files_holding, until
from .helpers import PUBLISHED, circle, found, owner, read, seen_by, tree

REFUSING = [
    *(
        f"---\n{line}\n---\n"
        for line in (
            "publish: false",
            "Publish: 'No'",
            "publish: later",
            "published: 0",
            "dg-publish: false",
            "quartz-publish: false",
            "share: false",
            "public: off",
            "draft: true",
            "tags: [plums, draft]",
            'DRAFT: "yes"',
            "isDraft: True",
            "private: true",
            "unlisted: true",
            "hidden: true",
            "visibility: members",
            'status:\n  - "[[Draft]]"',
            "permalink: false",
            "build:\n  render: never",
            "tags: [a, noexport]",
            "{draft:true}",
            "published: true\npublish: false",
            "draft: in progress",
            "password: sesame",
            "encrypted: true",
            "publish: not until 2030",
            "published: no, see v2",
            "expiryDate: 2001-01-01",
            "publishDate: 2999-01-01T08:00:00Z",
            "_build:\n  list: never",
            "tags: [private/health]",
            "a: &yes true\ndraft: *yes",
        )
    ),
    "+++\ndraft = true\n+++\n",
    '\ufeff\r\n+++\r\n[extra]\r\n"private" = true\r\n+++\r\n',
    '{"draft": true, "draft": false}\n',
    ';;;\n"published": false\n;;;\n',
    "title:: Plums\npublic:: false\n\n",
    "- public:: false\n",
    "# Plums\n\npublish:: false\n",
    "Title: Plums\nStatus: draft\n\n",
    "title: Plums\npublished: false\n---\n",
    "#+TITLE: Plums\n#+DRAFT: true\n",
    "<!-- toc -->\n---\ndraft: true\n---\n",
    "---\na: 1\n---\n\n---\npublish: false\n---\n",
    "# Plums\n---\npublish: false\n---\n",
    "# Plums\n+++\ndraft = true\n+++\n",
    "+++\nexpiryDate = 2001-01-01T00:00:00-07:00\n+++\n",
    "title: Plums\ntags:\n- a\n\npublished: false\n---\n",
    "title: Plums\npassword: sesame\n---\n",
    "#+hugo_draft: true\n",
    "# Plums\n\nMine. #Private/health\n\n",
    "%% #nopublish %%\n",
    "- Plums #[[private]]\n",
    "# Plums [publish:: false]\n",
    "<!--\n.. title: Plums\n.. status: private\n-->\n",
]
BROKEN = [
    '+++\nkey = "hunter2"\n',
    "+++\nkey = hunter2\n+++\n",
    '+++\nkey = "hunter2"\n---\n',
    '---\nkey = "hunter2"\n---\n',
    '{\n"key": "hunter2",\n',
    "{ key: 'hunter2' }\n",
    '---js\n{ key: "hunter2" }\n---\n',
    "--- key: hunter2\n---\n",
    "--\nkey: hunter2\n--\n",
    "+++\n" + "a." * 50_000 + 'a = "hunter2"\n+++\n',
    '{"key": ' + "[" * 50_000 + '"hunter2"',
]
HIDING = [
    '+++\n# hunter2\npassword = "hunter2"\ndraft = false\n+++\n',
    '\ufeff\r\n\r\n+++ \r\nkey = "hunter2"\r\n+++\r\n',
    '---toml\nkey = "hunter2"\n---\n',
    '---json\n{"key": "hunter2"}\n---\n',
    '{\n  "key": "} hunter2"\n}\n',
    ';;;\n"key": "hunter2"\n;;;\n',
    "\u200b---\nkey: hunter2\n---\n",
    "-----\nkey: hunter2\n-----\n",
    "%YAML 1.2\n---\nkey: hunter2\n---\n",
    "---\nkey: hunter2\npublished: Spring 2020\nexpiryDate: 2999-01-01\npassword: ''\n---\n",
    "%% a %%\n---\nkey: hunter2\n---\n",
    "---\na: 1\n---\n---\nkey: hunter2\n---\n",
    "---\nkey: hunter2\nhide: [toc]\nstatus: done\ntitle: private\ndraft:\npublish: true\n---\n",
]
BARE = [
    "alias:: a\nkey:: hunter2\n",
    "% Plums\n  and pears\n%\n% hunter2\n",
    "Title: Plums\nKey: hunter2\n",
    "date: 2020-01-01\nkey: hunter2\n---\n",
    "title: Plums\n\n# a comment\nkey: hunter2\n---\n",
    '"title": "Plums",\n"key": "hunter2"\n;;;\n',
    "-\n  logseq.key:: hunter2\n",
    ":PROPERTIES:\n:KEY: hunter2\n:END:\n#+title: Plums\n",
]
PROSE = [
    "Dinner: at eight\nBudget: 100\n\ntea",
    "Dinner: at eight\n\nBudget: 100\n\n---\ntea",
    "tea `crate::private::Sealed`",
    "{{date}} tea",
    "tea `a #private field`, #private-equity and a#private",
    "tea\n```js\nthis. #private = 1\n```\n",
    "----\n\ntea\n\n----\n",
    "-- tea",
    "tea\n```\n---\ndraft: true\n---\n```\n",
    "tea\n\n---\n\nmore\n\n---\n",
]


def notes(heads, name, suffix=".md"):
    return {f"{name}{n}{suffix}": f"{head}tea" for n, head in enumerate(heads)}


async def test_what_other_tools_hold_back_or_nobody_can_read_is_private(mesh):
    files = notes(REFUSING, "no") | notes(BROKEN, "broken") | notes(REFUSING, "no", ".txt")
    alice, _ = await owner(mesh, files | {"open.md": "tea"})
    await alice.vault.mark("", "public")
    assert [files[path] for path in await seen_by(alice, "public") if path != "open.md"] == []
    assert len((await alice.knowledge.search("tea hunter2", limit=200)).items) == len(files) + 1


async def test_no_frontmatter_is_served_searched_or_shared(mesh, unlimited, tmp_path):
    files = notes(HIDING + BARE, "a") | notes(HIDING, "b", ".txt") | notes(HIDING, "c", ".html")
    held = notes(HIDING[:1], "d", ".mdx") | {"e.org": "#+key: hunter2\ntea"}
    alice, bob, sam, _ = await circle(mesh, files | held | notes(BROKEN[:8], "f", ".txt"))
    await alice.vault.mark("", "public")
    assert {path: (await read(sam, path)).text for path in files} == dict.fromkeys(files, "tea")
    assert await found(sam, "hunter2", "alice") == []
    await alice.shares.add("", "bob", all_files=True)
    await bob.mirrors.add("alice", copy := tmp_path / "copy")
    await until(lambda: all((copy / path).exists() for path in files))
    await bob.mirrors.list()
    assert tree(copy) == dict.fromkeys(files, b"tea")
    assert files_holding(bob.store.directory, b"hunter2") == []


async def test_prose_that_only_looks_like_frontmatter_stays(mesh):
    alice, _ = await owner(mesh, files := {f"{n}.md": text for n, text in enumerate(PROSE)})
    await alice.vault.mark("", "public")
    assert {p: (await alice.shares.preview_note("public", p)).text for p in files} == files


async def test_a_date_in_frontmatter_takes_effect_when_it_comes(mesh, monkeypatch):
    keys = ("expiryDate", "publishDate")
    alice, _ = await owner(mesh, {f"{key}.md": f"---\n{key}: 2100-01-01\n---\ntea" for key in keys})
    await alice.vault.mark("", "public")
    assert await seen_by(alice, "public") == ["expiryDate.md"]
    monkeypatch.setattr(time, "time", lambda: 5e9)
    with pytest.raises(NotFound):
        await alice.shares.preview_note("public", "expiryDate")
    assert await seen_by(alice, "public") == ["publishDate.md"]


@pytest.mark.slow
async def test_what_an_older_reader_indexed_is_not_served_while_its_disk_is_away(mesh, monkeypatch):
    alice, root = await owner(mesh, {"a.md": "tea"})
    await alice.vault.mark("", "public")
    await mesh.stop(alice)
    root.rename(away := mesh.directory / "away")
    monkeypatch.setattr("kithmesh.features.knowledge.vault.reading.VERSION", "next")
    alice = await mesh.start("alice")
    assert await seen_by(alice, "public") == []
    away.rename(root)
    assert await seen_by(alice, "public") == ["a.md"]


def test_a_published_file_goes_by_the_same_rules():
    for head in HIDING + BARE:
        assert for_readers(head.replace("\r", "") + "tea") == "tea"
    for head in [*REFUSING, *BROKEN, "---\na: 1\n---\n".encode("utf-16-le").decode()]:
        with pytest.raises(Invalid):
            for_readers(head.replace("\r", "") + "tea")


async def test_published_true_opens_nothing_until_that_is_allowed(mesh, unlimited):
    files = {"a.md": PUBLISHED + "tea", "b.md": "+++\npublished = true\n+++\ntea"}
    alice, _, sam, root = await circle(mesh, files)
    assert (await found(sam, "tea", "alice"), await read(sam, "a.md")) == ([], None)
    assert (await alice.vault.status()).published == ["a.md"]
    await alice.vault.use(root, allow_published=True)
    assert (await alice.vault.use(root)).allow_published
    assert await found(sam, "tea", "alice") == ["a.md"]
    assert (await alice.vault.use(root, allow_published=False)).public == 0
    await alice.vault.use(root, allow_published=True)
    await alice.vault.leave()
    assert (await alice.vault.use(root)).public == 0


async def allow_as_the_first_release_did(node):
    """Its event has no word on `allow_published`."""
    vault = node.services[Vault].settings.current.model_dump(exclude={"allow_published"})
    await node.store.write(Post(Channel.own(node.address), VAULTS, "set", [vault["id"], vault]))


async def test_a_vault_from_before_the_setting_keeps_its_public_notes(mesh):
    alice, root = await owner(mesh, {"a.md": PUBLISHED + "tea", "b.md": "tea"})
    await allow_as_the_first_release_did(alice)
    await mesh.stop(alice)
    await (alice := await mesh.start("alice")).vault.use(root)
    assert await seen_by(alice, "public") == ["a.md"]


async def test_frontmatter_opens_no_note_further_than_its_folder(mesh):
    files = {"own/club/a.md": PUBLISHED + "a", "own/b.md": PUBLISHED + "b", "own/c.md": "c"}
    alice, root = await owner(mesh, files)
    await allow_as_the_first_release_did(alice)
    await alice.vault.mark("own", "private")
    await alice.vault.mark("own/club", "friends")
    assert await seen_by(alice, "public") == []
    (root / "own/club").rename(root / "club")
    (root / "own/b.md").rename(root / "b.md")
    assert (await seen_by(alice, "public"), await seen_by(alice, "friends")) == ([], ["club/a.md"])


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "latin-1"])
async def test_a_text_in_another_encoding_is_not_shared_with_its_frontmatter(mesh, encoding):
    alice, *_ = await circle(mesh, {"open.md": "tea"})
    root = Path((await alice.vault.status()).path)
    (root / "with.txt").write_bytes("---\nkey: hunter2\n---\ncafé".encode(encoding))
    (root / "without.txt").write_bytes("café".encode(encoding))
    share = await alice.shares.add("", "bob", all_files=True)
    assert (share.files, share.withheld) == (2, 1)
