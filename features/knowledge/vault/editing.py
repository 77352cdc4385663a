"""The owner's notes: reading, writing, moving and deleting. Nothing is ever lost to a mistake."""

import json
import os
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import trio
from pydantic import Field

from ....base.errors import Conflict, Invalid, NotFound, TooLarge, Unavailable
from ....base.tasks import uninterrupted
from ....store import Store
from ...contract import OWNER, Service, Wire, operation
from ...core.files import new_file, safe_name
from .. import notes, paths
from ..notes import MAX_TEXT, NOTE_SUFFIXES
from .answers import Answers
from .indexer import Indexer
from .listing import Permissions, described, find, folders_of, listed, opened
from .saving import free_name_in_trash, numbered, replace
from .scanner import Scanner
from .settings import Moves, Settings
from .values import DryRun, Listed, McpResult, Moved, Note
from .visibility import OWNER as AS_OWNER
from .visibility import closes, nearest_mark

_TEXT_SUFFIXES = (*NOTE_SUFFIXES, ".txt")
_IfVersion = Annotated[str | None, Field(description="Refuse it if the note has changed since")]
_IfNew = Annotated[bool, Field(description="Refuse it if there is such a note")]
_Confirm = Annotated[bool, Field(description="Even if more people can then read it")]


class Notes(Service):
    """Writing, moving and deleting the vault's files."""

    part = "notes"

    def __init__(
        self, store: Store, settings: Settings, indexer: Indexer, answers: Answers
    ) -> None:
        self._store, self._settings = store, settings
        self._indexer, self._answers = indexer, answers

    @asynccontextmanager
    async def _changing(self) -> AsyncGenerator[Scanner]:
        """Runs a change between two scans, with the lock held. Once begun, it is seen through."""
        async with self._indexer.lock:
            scanner, _ = await self._indexer.scan_locked()
            if scanner.is_paused:
                raise Unavailable(f"the vault at {scanner.vault.path} is missing: bring it back")
            async with uninterrupted():
                try:
                    yield scanner
                except OSError as error:
                    raise Conflict(f"{error.filename}: {error.strerror}: check the path") from None
                await self._indexer.scan_locked()

    async def _written(self, path: str) -> Note:
        """Shielded, since a command that raises `Cancelled` must have changed nothing."""
        with trio.CancelScope(shield=True):
            return await self._answers.note(lambda: AS_OWNER, path)
        raise AssertionError("nothing cancels that scope")

    @operation("PUT /notes/{path:path}", OWNER, id="write_note", body="NewText")
    async def write(
        self, path: str, text: str, *, version: _IfVersion = None, new: _IfNew = False
    ) -> Note:
        """Create or edit a note. The text that it replaces is kept in the vault's `.trash`."""
        path = paths.checked(path)
        if not path:
            raise Invalid("give the note a path, such as notes/idea.md")
        async with self._changing() as scanner:
            path = _written_at(scanner, path, version)
            entry, data = scanner.entries.get(path), _encoded(text)
            if entry and (new or paths.suffix(path) not in _TEXT_SUFFIXES or not entry.key):
                raise Conflict(f"{path!r} exists, and is not written over: choose another path")
            if version is not None and version != (entry and entry.digest):
                raise Conflict(f"{path!r} has changed since you read it: read it again")
            if entry:
                disk = _on_disk(scanner, path)
                await trio.to_thread.run_sync(replace, scanner.vault.path, disk, text, entry.digest)
            else:
                await trio.to_thread.run_sync(_create, _free(scanner, path), data)
        return await self._written(path)

    @operation("POST /vault/moves", OWNER, id="move_note", body="NewMove")
    async def move(
        self, path: str, to: str, *, confirm: _Confirm = False, dry_run: DryRun = False
    ) -> Moved:
        """Move or rename a file or a folder. Links to it are not rewritten.

        `to` is a new path, or a folder. The answer tells what the move opens, and to whom.
        """
        path = paths.checked(path)
        async with self._changing() as scanner:
            new = _destination(scanner, path := find(scanner, path), to)
            if any(paths.is_within(each, path) for each in scanner.missing):
                raise Conflict(
                    f"files of {path!r} are missing, and mirrors would lose them: "
                    "bring them back, or see `kith vault status`"
                )
            old, disk = _on_disk(scanner, path), _free(scanner, new, path)
            now, moves = Permissions.of(self._settings), self._following(scanner, path, new)
            then = now.after(moves)
            count, whom = opened(scanner.entries, now, then, path, new)
            moved = Moved(**dict(described(scanner, then, path, new)), opened=count, opened_to=whom)
            if dry_run:
                return moved
            if count and not confirm:
                raise Conflict(
                    f"at {new!r} more people could read it ({', '.join(whom)}): "
                    "confirm the move, or mark it private first"
                )
            await trio.to_thread.run_sync(self._indexer.relocations.begin, path, old, disk, moves)
        return moved.model_copy(update=dict(listed(scanner, new)))

    def _following(self, scanner: Scanner, path: str, new: str) -> Moves:
        """Marks that close a path follow it anywhere. What opens it follows only a renaming."""
        moves, marks = self._leaving(path), self._settings.marks
        is_renamed = paths.parent(new) == paths.parent(path)
        for was, mark in sorted(marks.items()):
            if paths.is_within(was, path):
                now, entry = paths.moved(was, path, new), scanner.entries.get(was)
                if is_renamed or closes(mark, now, entry, marks.changed(moves.marks)):
                    moves.marks[now] = mark
        if is_renamed:
            moves.shares.update({s: paths.moved(s.folder, path, new) for s in moves.shares})
        return moves

    def _leaving(self, path: str) -> Moves:
        """Ends all that opens a path, so that a new file of its name begins as private."""
        settings = self._settings
        marks = (
            p for p, m in settings.marks.items() if m != "private" and paths.is_within(p, path)
        )
        shares = (each for each in settings.shares if paths.is_within(each.folder, path))
        return Moves(dict.fromkeys(marks), dict.fromkeys(shares), {})

    @operation("DELETE /notes/{path:path}", OWNER, id="delete_note")
    async def delete(self, path: str) -> Listed:
        """Move a file or a folder to the vault's `.trash`, as Obsidian does."""
        if not (path := paths.checked(path)):
            raise Invalid("the whole vault is not deleted: name a note or a folder")
        async with self._changing() as scanner:
            gone = listed(scanner, path := find(scanner, path))
            old = _on_disk(scanner, path)
            new = free_name_in_trash(scanner.vault.path, paths.name(path))
            begin = self._indexer.relocations.begin
            await trio.to_thread.run_sync(begin, path, old, new, self._leaving(path))
        return gone

    @operation("POST /vault/results", OWNER, id="save_result")
    async def save(self, result: Annotated[McpResult, Wire(McpResult, dict)]) -> Note:
        """Keep what an MCP server answered as a note in `inbox`: private, even if that is not."""
        now = datetime.fromtimestamp(self._store.now_ns() // 10**9, UTC)
        said = {"server": result.server, "tool": result.tool, "query": result.query}
        text = notes.with_frontmatter(said | {"time": now.isoformat()}, _as_text(result.result))
        title = result.title or f"{result.tool} {now:%Y-%m-%d %H%M%S}"
        name, settings = safe_name(f"{title.replace('/', '-')}.md"), self._settings
        async with self._changing() as scanner:
            free = (_spelt(scanner, paths.checked(f"inbox/{each}")) for each in numbered(name))
            path = next(
                each for each in free if not scanner.visible_to(AS_OWNER).resolver.twins(each)
            )
            is_shared = any(paths.is_within(path, share.folder) for share in settings.shares)
            if is_shared or nearest_mark(path, settings.marks) not in (None, "private"):
                await self._store.write(settings.marking(path, "private"))
            await trio.to_thread.run_sync(_create, _free(scanner, path), _encoded(text))
        return await self._written(path)


def _as_text(result: object) -> str:
    if isinstance(result, str):
        return result.removesuffix("\n") + "\n"
    return f"```json\n{json.dumps(result, indent=2, ensure_ascii=False)}\n```\n"


def _written_at(scanner: Scanner, typed: str, version: str | None) -> str:
    """The path to write. A note in another letter case is meant only if `version` is given."""
    path = _spelt(scanner, typed)
    if path not in scanner.entries and paths.suffix(path) not in _TEXT_SUFFIXES:
        path += ".md"
    if path in scanner.entries or version is None:
        return path
    return scanner.visible_to(AS_OWNER).find(typed) or path


def _destination(scanner: Scanner, path: str, to: str) -> str:
    new = paths.checked(to)
    if new in folders_of(scanner) or to.endswith("/"):
        new = f"{new}/{paths.name(path)}".removeprefix("/")
    elif (entry := scanner.entries.get(path)) and entry.kind == "note":
        # As anything else, it would show its frontmatter and comments.
        new += "" if paths.suffix(new) in NOTE_SUFFIXES else paths.suffix(path)
    if paths.is_within(new := _spelt(scanner, new), path):
        raise Invalid("nothing can be moved into itself: choose another path")
    return new


def _encoded(text: str) -> bytes:
    try:
        data = text.encode()
    except UnicodeError:
        raise Invalid("the text is not valid Unicode") from None
    if len(data) > MAX_TEXT:
        raise TooLarge(f"a note is at most {MAX_TEXT:,} bytes: split it")
    return data


def _on_disk(scanner: Scanner, path: str) -> Path:
    found = scanner.walk.files.get(path)
    if disk := found.disk if found else scanner.walk.folders.get(path):
        return Path(disk)
    raise NotFound(f"the vault no longer has {path[:200]!r}: see `kith vault ls`")


def _spelt(scanner: Scanner, path: str) -> str:
    """The path with its folders spelt as on the disk, so that it does not miss their marks."""
    folders = {each.casefold(): each for each in sorted(scanner.walk.folders, reverse=True)}
    for above in paths.above(path):
        if above in scanner.walk.folders:
            break
        if like := folders.get(above.casefold()):
            return paths.moved(path, above, like)
    return path


def _free(scanner: Scanner, path: str, own: str | None = None) -> Path:
    """Where on the disk a new file goes, if nothing is in its way. No link is followed."""
    path = _spelt(scanner, path)
    # On many disks, a mirror's among them, names that differ only in letter case are one file.
    twins = {*scanner.visible_to(AS_OWNER).resolver.twins(path)} - {own}
    taken = (each for each in (*paths.upwards(path), *sorted(twins)) if each in scanner.entries)
    above = next(each for each in paths.above(path) if each in scanner.walk.folders)
    disk = Path(scanner.walk.folders[above], path.removeprefix(above).lstrip("/"))
    is_recased = own and disk.exists() and disk.samefile(_on_disk(scanner, own))
    if (blocking := next(taken, None)) or (os.path.lexists(disk) and not is_recased):
        raise Conflict(f"{blocking or path!r} is in the way: choose another path")
    home = scanner.home
    if disk.is_relative_to(home) and not Path(scanner.vault.path).is_relative_to(home):
        raise Conflict("that is in the home, which is no part of the vault: choose another path")
    return disk


def _create(disk: Path, data: bytes) -> None:
    disk.parent.mkdir(parents=True, exist_ok=True)
    with new_file(disk, disk.name) as saving:
        saving.file.write(data)
