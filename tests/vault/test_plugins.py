"""Plugins, installed as any distribution's entry points are."""

import sys

import pytest

from kithmesh.api import Invalid, NotFound

from .helpers import PUBLISHED, circle, found, lay, owner, problems, seen_by

CODE = '''
from kithmesh.api import Annotation, Plugin

class Rows(Plugin):
    """Reads tables."""
    suffixes = [".csv"]

    class Settings(Plugin.Settings):
        skip: int = 0

    def extract(self, data):
        return "\\n".join(data.decode().splitlines()[self.settings.skip :])

class Moody(Plugin):
    def annotate(self, note):
        if "exit" in note.text:
            raise SystemExit(3)
        return Annotation(tags=[1] if "odd" in note.text else ["seen"])

class Letters(Plugin):
    def embed(self, text):
        return [text.count("z") / ("boom" not in text), 0.1]
'''
POINTS = "[kithmesh.plugins]\nrows = extras:Rows\nmoody = extras:Moody\nletters = extras:Letters\n"


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    files = {
        "extras.py": CODE,
        "extras-1.dist-info/METADATA": "Name: extras\nVersion: 1\n",
        "extras-1.dist-info/entry_points.txt": POINTS + "lost = no_such_module:Lost\n",
    }
    monkeypatch.syspath_prepend(lay(tmp_path / "site", files))
    yield
    sys.modules.pop("extras", None)


async def states(node):
    return {
        each.name: each.state
        for each in (await node.plugins.list()).items
        if each.state != "inactive"
    }


async def test_a_plugin_is_listed_activated_configured_and_deactivated(mesh):
    alice, _ = await owner(mesh, {"t.csv": "header\nrow", "a.md": "#tag"})
    assert (await states(alice), "extras" in sys.modules) == ({"obsidian": "active"}, False)
    assert (await alice.plugins.update("rows", active=True)).description == "Reads tables."
    assert await found(alice, "header") == ["t.csv"]
    assert (await alice.plugins.update("rows", settings={"skip": "1"})).settings == {"skip": 1}
    for settings in ({"skip": "some"}, {"skp": 1}):
        with pytest.raises(Invalid, match="sk"):
            await alice.plugins.update("rows", settings=settings)
    with pytest.raises(NotFound):
        await alice.plugins.update("absent", active=True)
    await mesh.stop(alice)
    alice = await mesh.start("alice")
    assert (await found(alice, "header"), await found(alice, "row")) == ([], ["t.csv"])
    await alice.plugins.update("rows", active=False)
    assert await found(alice, "row") == []
    await alice.plugins.update("obsidian", settings={"inline_tags": False})
    assert (await alice.knowledge.note("a")).tags == []


async def test_a_failing_plugin_is_marked_and_contained(mesh):
    alice, root = await owner(
        mesh,
        {f"{n}.md": f"{PUBLISHED}{n} [[fine]]" for n in ("exit", "odd", "fine")},
        allow_published=True,
    )
    assert "no_such_module" in (await alice.plugins.update("lost", active=True)).error
    assert (await alice.plugins.update("moody", active=True)).error.startswith("exit.md: ")
    assert await states(alice) == {"lost": "failed", "moody": "failed", "obsidian": "active"}
    assert (await problems(alice)).keys() == {"exit.md", "odd.md"}
    note = await alice.knowledge.note("fine")
    assert (note.tags, note.backlinks) == (["seen"], ["exit.md", "odd.md"])
    assert await seen_by(alice, "public") == ["fine.md"]
    lay(root, {"exit.md": None, "odd.md": None})
    await alice.vault.scan()
    assert (await states(alice))["moody"] == "active"


async def test_embeddings_are_fused_within_what_is_visible_and_words_outlive_them(mesh):
    alice, bob, _, _ = await circle(
        mesh,
        {"a.md": PUBLISHED + "buzz", "b.md": "zzz", "c.md": PUBLISHED + "zoo"},
        allow_published=True,
    )
    await alice.plugins.update("letters", active=True)
    assert await found(bob, "zoo", "alice") == ["c.md", "a.md"]
    assert len(await found(alice, "zoo")) == 3
    await alice.notes.write("d", "boom")
    await alice.vault.scan()
    assert (await states(alice))["letters"] == "failed"
    assert await found(bob, "zoo", "alice") == ["c.md"]


@pytest.mark.slow
async def test_a_real_model_finds_by_meaning(mesh, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    files = {
        "one.md": PUBLISHED + "Take the puppy to the vet for vaccinations.",
        "two.md": PUBLISHED + "Quarterly tax returns are due in April.",
        "three.md": "The hound was sick, so we saw an animal clinic.",
    }
    alice, bob, _, root = await circle(mesh, files, allow_published=True)
    assert await found(bob, "dog doctor", "alice") == []
    assert (await alice.plugins.update("semantic", active=True)).error is None
    assert sorted(await found(alice, "dog doctor")) == ["one.md", "three.md"]
    before = await bob.knowledge.search("dog doctor", peer="alice")
    assert [hit.path for hit in before.items] == ["one.md"]
    lay(root, {"three.md": None, "four.md": "dog doctor"})
    await alice.vault.scan()
    assert await bob.knowledge.search("dog doctor", peer="alice") == before
