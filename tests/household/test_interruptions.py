"""A household's command that is cancelled, or whose disk fails, is done whole or not at all."""

import io
from contextlib import suppress
from pathlib import Path

import pytest
import trio

from kithmesh.api import NotFound, StoreFailed, open_node, restore
from kithmesh.api.remote import Access
from kithmesh.features.home.family import Family, NewLine, NewThread
from kithmesh.features.home.family.lines import Lines
from kithmesh.features.home.family.threads import stream_of_thread
from kithmesh.features.home.phones import Phones, Profile
from kithmesh.features.home.terminals import Preset

from ..helpers import until
from ..mesh import chat
from ..reliability.test_backups import backup_of, phrase_of
from ..reliability.test_interruptions import interrupt
from ..rooms import said


def is_audited(node, action):
    return bool(node.audit.list(action=action).items)


async def with_threads(node):
    await node.services[Phones].pair(
        node.services[Family].invite(Profile(name="kid")), "phone", "token"
    )
    kid = node.services[Phones].visitor("token")
    ids = [(await node.threads.begin(NewThread(), by=kid)).id for _ in range(2)]
    for id in ids:
        await node.threads.say(id, NewLine(text="private"), by=kid)
    await until(lambda: not any(each.answering for each in node.threads.list(by=kid)))
    return kid, ids


def is_erased(node, thread):
    return not [*Lines(node.store, stream_of_thread(thread)).erasures()]


async def remove_member(node):
    _, ids = await with_threads(node)
    return lambda: node.family.remove("kid"), lambda: [
        not node.services[Phones].visitor("token"),
        *(is_erased(node, id) for id in ids),
    ]


async def delete_thread(node):
    kid, (id, _) = await with_threads(node)
    return lambda: node.threads.delete(id, by=kid), lambda: [
        len(node.threads.list(by=kid)) == 1,
        is_erased(node, id),
    ]


async def allow_terminals(node):
    return lambda: node.terminals.switch(on=True), lambda: [
        node.terminals.terms().on,
        is_audited(node, "terminal.enabled"),
    ]


async def save_preset(node):
    return lambda: node.terminals.set_preset("top", Preset(command=["top"])), lambda: [
        "top" in node.terminals.terms().presets,
        is_audited(node, "terminal.preset"),
    ]


async def serve_phones(node):
    return lambda: node.remote.turn_on(Access(at="127.0.0.1:0")), lambda: [
        bool(node.remote.get().access),
        bool(node.remote.get().urls),
        is_audited(node, "remote.enabled"),
    ]


@pytest.mark.parametrize("mishap", ["cancelled", "failed"])
@pytest.mark.parametrize(
    "prepare", [remove_member, delete_thread, allow_terminals, save_preset, serve_phones]
)
async def test_a_command_is_done_whole_or_not_at_all(mesh, prepare, mishap):
    node = await mesh.start("alice", online=False)
    command, effects = await prepare(node)
    assert not await interrupt(node, command, mishap, after=0)
    assert not any(effects())
    await interrupt(node, command, mishap, after=1)
    await node.store.settle()
    assert all(effects())


@pytest.mark.parametrize("mishap", ["cancelled", "failed"])
async def test_a_pairing_that_came_to_nothing_leaves_its_code_good(mesh, mishap):
    node = await mesh.start("alice", online=False)
    code = node.services[Family].invite(Profile(name="kid"))
    for commits in (0, 1):
        await interrupt(
            node, lambda: node.services[Phones].pair(code, "a", "token"), mishap, after=commits
        )
        assert bool(node.services[Phones].visitor("token")) == bool(commits)


async def test_a_line_that_is_said_while_its_thread_is_deleted_is_not_left_behind(mesh):
    node = await mesh.start("alice", online=False)
    kid, (id, _) = await with_threads(node)

    async def say():
        with suppress(NotFound):
            await node.threads.say(id, NewLine(text="late"), by=kid)

    async with trio.open_nursery() as both:
        both.start_soon(say)
        both.start_soon(lambda: node.threads.delete(id, by=kid))
    assert is_erased(node, id)


@pytest.mark.parametrize("moved", range(4))
async def test_a_restore_that_stops_among_its_files_is_finished_by_the_next_start(
    mesh, monkeypatch, moved
):
    alice, home = await mesh.start("alice", online=False), mesh.directory / "new"
    await chat(alice, "self", "kept")
    file, replace, left = await backup_of(alice), Path.replace, iter(range(moved))

    def failing(path, target):
        if Path(target).parent == home != path.parent and next(left, None) is None:
            raise OSError("the disk is gone")
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(StoreFailed):
        patch.setattr(Path, "replace", failing)
        await restore(phrase_of(alice), home, file=io.BytesIO(file))
    async with open_node(home, online=False, api=None) as new:
        assert said(new, "self") == ["kept"]
        assert new.status().standing_by == [alice.identity.get().device]
