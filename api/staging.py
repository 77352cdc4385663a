"""Filling a blank home whole or not at all, although that takes many files.

They are made in a folder inside it, which is renamed once it is whole. Whoever owns the home next
moves in what that folder still holds, so a crash leaves the home either blank or complete.
"""

import shutil
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from ..base.files import reporting, sync_directory
from .home import Home

_UNFINISHED, _WHOLE = ".restoring", ".restored"


@contextmanager
def staging(home: Home) -> Generator[Home]:
    """An empty home, whose files become this one's if the block ends well."""
    aside = home.path / _UNFINISHED
    shutil.rmtree(aside, ignore_errors=True)
    try:
        with reporting(home.path):
            aside.mkdir(mode=0o700)
            yield Home(aside)
            aside.rename(home.path / _WHOLE)
            sync_directory(home.path)
    finally:
        shutil.rmtree(aside, ignore_errors=True)
    move_in(home)


def move_in(home: Home) -> None:
    """The caller owns the home."""
    if (whole := home.path / _WHOLE).is_dir():
        with reporting(home.path):
            _merge(whole, home.path)


def _merge(source: Path, target: Path) -> None:
    for path in [*source.iterdir()]:
        if (place := target / path.name).is_dir():
            _merge(path, place)
        else:
            path.replace(place)
    sync_directory(target)
    source.rmdir()
