"""Letting a person change a text in their own editor."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from ...base.errors import Invalid, KithError, Unavailable


def edited(old: str) -> tuple[str, Path]:
    """The new text, and the file that holds it until the caller has stored it."""
    command = os.environ.get("EDITOR") or os.environ.get("VISUAL")
    command = command or ("notepad" if os.name == "nt" else "vi")
    descriptor, name = tempfile.mkstemp(prefix="kith-", suffix=".md")
    with os.fdopen(descriptor, "wb") as opened:
        opened.write(old.encode())
    file = Path(name)
    try:
        arguments = [*shlex.split(command, posix=os.name != "nt"), name]
        # With --json, stdout is for the answer alone.
        status = subprocess.call(arguments, stdout=None if sys.stdout.isatty() else sys.stderr)
    except (OSError, ValueError):
        file.unlink()
        raise Unavailable(f"the editor {command!r} did not start: set $EDITOR") from None
    data = file.read_bytes()
    if status and data == old.encode():
        file.unlink()
        raise Unavailable(f"the editor failed (status {status}), so nothing was changed")
    if status:
        raise Unavailable(f"the editor failed (status {status}): your text is kept in {file}")
    try:
        return _as_typed(data.decode(), old), file
    except UnicodeError:
        raise Invalid(f"the editor did not save UTF-8: your text is kept in {file}") from None


@contextmanager
def keeping_on_failure(file: Path | None) -> Generator[None]:
    """The editor's file is deleted once its text is stored. A failure says where it is."""
    try:
        yield
    except KithError as error:
        raise type(error)(f"{error} (your text is kept in {file})") if file else error from None
    if file:
        file.unlink()


def _as_typed(new: str, old: str) -> str:
    """Without what editors add by themselves, which could be an edit to every line."""
    if not old.startswith("\ufeff"):
        new = new.removeprefix("\ufeff")
    if "\r" not in old:
        new = new.replace("\r\n", "\n").replace("\r", "\n")
    return old if new == f"{old}\n" and not old.endswith("\n") else new
