"""A command of the vault that is cut short is done whole or not at all."""

import pytest

from kithmesh.api.testing import open_mesh
from kithmesh.features.knowledge.vault import Vault

from ..reliability.test_interruptions import interrupt
from .helpers import lay, tree

FILES = {"own/trip/a.md": "a", "own/trip/b.md": "b", "own/trip/diary.md": "d"}
COMMANDS = {
    "move": lambda node: node.notes.move("own/trip", "trip"),
    "rename": lambda node: node.notes.move("own/trip", "own/tour"),
    "delete": lambda node: node.notes.delete("own/trip"),
    "write": lambda node: node.notes.write("own/trip/a", "new"),
    "mark": lambda node: node.vault.mark("own/trip", "private"),
    "unshare": lambda node: node.shares.remove("own/trip"),
    "leave": lambda node: node.vault.leave(),
    "use": lambda node: node.vault.use(node.store.directory / "other"),
}


async def standing(root, node):
    await node.store.settle()
    settings, problems, shares = node.services[Vault].settings, 0, []
    if settings.current:
        problems = (await node.vault.scan()).problems
        shares = [(each.folder, each.files) for each in (await node.shares.list()).items]
    return tree(root), dict(settings.marks), shares, problems


async def attempt(root, name, mishap, commits):
    """Whether it finished, and how all stood before it and stands after a restart."""
    async with open_mesh("alice") as mesh:
        alice = mesh["alice"]
        await alice.vault.use(lay(root, FILES))
        await alice.vault.mark("own/trip", "friends")
        await alice.vault.mark("own/trip/diary", "private")
        await alice.shares.add("own/trip", "self")
        before = await standing(root, alice)
        finished = await interrupt(alice, lambda: COMMANDS[name](alice), mishap, after=commits)
        return finished, before, await standing(root, await mesh.restart(alice))


@pytest.mark.parametrize("mishap", ["failed", pytest.param("cancelled", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "name", [n if n == "move" else pytest.param(n, marks=pytest.mark.slow) for n in COMMANDS]
)
async def test_a_command_is_done_whole_or_not_at_all(name, mishap, tmp_path):
    outcomes = []
    for commits in range(10):
        finished, before, after = await attempt(tmp_path / str(commits), name, mishap, commits)
        outcomes.append(after)
        if finished:
            break
    assert finished and after != before
    assert [each for each in outcomes if each not in (before, after)] == []
