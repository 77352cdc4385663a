"""A vault that was in use in the first release keeps what it has."""

import tarfile
from pathlib import Path

from kithmesh.api import open_node

from .helpers import seen_by


async def test_a_home_of_the_first_release_keeps_its_vault_marks_and_shares(tmp_path):
    """There `blog` is public, `club` is for friends, `own` is private and `trip` is shared.

    `post.md`, `club/a.md` and `own/b.md` say `published: true`, and `blog/no.md` `publish: false`.
    """
    with tarfile.open(Path(__file__).with_name("first_release.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    async with open_node(tmp_path / "alice", api=None, online=False) as alice:
        away = await alice.vault.status()
        assert (away.state, away.notes, away.public) == ("paused", 9, 0)
        assert (await alice.vault.use(tmp_path / "notes", moved=True)).allow_published
        assert await seen_by(alice, "public") == ["blog/toml.md", "post.md"]
        assert await seen_by(alice, "friends") == ["blog/toml.md", "club/a.md", "post.md"]
        assert (await alice.shares.preview_note("public", "blog/toml")).text == "tea"
        assert [(s.folder, s.files) for s in (await alice.shares.list()).items] == [("trip", 3)]
