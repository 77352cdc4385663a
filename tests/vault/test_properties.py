"""Hidden notes change no byte of an answer, and the way to a state changes none either."""

import shutil
import tempfile
from pathlib import Path

import pytest
import trio
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from kithmesh.api import NotFound
from kithmesh.api.testing import open_mesh
from kithmesh.features.knowledge.asking.serving import TOPIC, Question
from kithmesh.features.network.connections import Network

from .helpers import PUBLISHED, lay, tree

NAMES, WORDS = ("Ant", "Bee", "Cat"), ("tea", "jam", "rye", "fig")
FOLDERS = ("", "club/", "club/sub/", "trip/", "own/")
PATHS = [f"{folder}{name}.md" for folder in FOLDERS for name in NAMES]
REFUSING = ("---\npublished: false\n---\n", "---\npublished: true\nx: [\n---\n")
SILENT = ("", "---\ntags: [tea]\naliases: [Bee]\nup: '[[Ant]]'\npublished: 2020-01-01\n---\n")

targets = st.sampled_from([*NAMES, *(path[:-3] for path in PATHS), "../Ant", "pic.png"])
forms = st.sampled_from(["[[{}]]", "[[{}#Top|jam]]", "![[{}]]", "[rye]({})", "%% [[{}]] fig %%"])
pieces = st.sampled_from([*WORDS, "#tea", "\n# fig\n"]) | st.builds(str.format, forms, targets)
bodies = st.lists(pieces, max_size=12).map(" ".join)
notes = st.builds(str.__add__, st.sampled_from([PUBLISHED, *SILENT, *REFUSING]), bodies)
vaults = st.dictionaries(st.sampled_from(PATHS), notes, min_size=5)
edits = st.dictionaries(st.sampled_from(PATHS), st.none() | notes, min_size=3)
# Each example starts two nodes, so shrinking one would take minutes.
thorough = settings(max_examples=15, phases=[Phase.generate], suppress_health_check=[*HealthCheck])


def is_hidden(path, text, asker):
    """By the manual's rules, for the marks and the share below."""
    if not text or text.startswith(REFUSING) or path.startswith("club/sub/"):
        return True
    is_friends = path.startswith(("club/", "trip/")) and asker == "friend"
    return not ((text.startswith(PUBLISHED) and not path.startswith("club/")) or is_friends)


async def answers(asker, alice):
    """The very bytes that cross the connection."""
    (questions,) = await asker.services[Network].questions_to(alice.address)
    asked = [Question(search=each) for each in (*WORDS, *NAMES, " ".join(WORDS), '"tea jam"')]
    asked += [Question(note=path) for path in (*PATHS, *NAMES)]
    return [await questions.ask(TOPIC, each.model_dump_json().encode()) for each in asked]


@thorough
@given(vaults, st.lists(edits, min_size=1, max_size=3), st.sampled_from(["friend", "stranger"]))
@pytest.mark.slow
def test_hidden_notes_change_no_byte_of_any_answer(unlimited, files, rounds, who):
    async def run(root):
        async with open_mesh("alice", "bob") as mesh:
            alice, bob = mesh.nodes
            anchors = {f"{folder}keep.txt": f"tea {folder}" for folder in FOLDERS}
            await alice.vault.use(
                lay(root / "notes", files | anchors | {"trip/pic.png": b"\xff"}),
                allow_published=True,
            )
            await alice.vault.mark("club", "friends")
            await alice.vault.mark("club/sub", "private")
            if who == "friend":
                await alice.shares.add("trip", "bob")
            else:
                await alice.contacts.update("bob", trust="public")
            await bob.mirrors.add("alice", root / "mirror")

            async def everything():
                await alice.vault.scan()
                await mesh.settle()
                copies = bob.store.logs.heads.copy().items()
                shared = {run: head for run, head in copies if run.log == alice.store.logs.own}
                counts = {run: head.count for run, head in shared.items()}
                return await answers(bob, alice), tree(root / "mirror"), counts

            before, now = await everything(), dict(files)
            for path, text in files.items():
                said = Question(note=path).model_dump_json().encode()
                (questions,) = await bob.services[Network].questions_to(alice.address)
                assert (b'"note":null' in await questions.ask(TOPIC, said)) == is_hidden(
                    path, text, who
                )
            for changes in rounds:
                hidden = {
                    path: text
                    for path, text in changes.items()
                    if is_hidden(path, text, who) and is_hidden(path, now.get(path), who)
                }
                lay(root / "notes", hidden)
                now |= hidden
                assert await everything() == before
            lay(root / "notes", {p: None for p, text in now.items() if is_hidden(p, text, who)})
            assert await everything() == before

    with tempfile.TemporaryDirectory() as root:
        trio.run(run, Path(root))


@thorough
@given(
    vaults, st.lists(edits | st.permutations(PATHS).map(lambda p: p[:2]), min_size=2, max_size=5)
)
@pytest.mark.slow
def test_indexing_step_by_step_equals_indexing_afresh(unlimited, files, steps):
    async def state(alice, bob):
        own = [await alice.vault.list(deep=True)]
        own += [await alice.knowledge.search(each) for each in (*WORDS, " ".join(WORDS))]
        for path in PATHS:
            try:
                own.append(await alice.knowledge.note(path))
            except NotFound:
                own.append(None)
        return own, await answers(bob, alice)

    async def run(root):
        async with open_mesh("alice", "bob") as mesh:
            alice, bob = mesh.nodes
            await alice.vault.use(lay(root / "notes", files | {"club/keep.txt": "tea"}))
            await alice.vault.mark("club", "friends")
            for step in steps:
                await answers(bob, alice)
                if isinstance(step, dict):
                    lay(root / "notes", step)
                elif (old := root / "notes" / step[0]).exists():
                    old.replace(lay(root / "notes", {step[1]: ""}) / step[1])
                await alice.vault.scan()
            stepwise = await state(alice, bob)
            await alice.logs.rebuild()
            assert await state(alice, bob) == stepwise
            await alice.vault.use(shutil.copytree(root / "notes", root / "copy"))
            await alice.vault.mark("club", "friends")
            assert await state(alice, bob) == stepwise

    with tempfile.TemporaryDirectory() as root:
        trio.run(run, Path(root))
