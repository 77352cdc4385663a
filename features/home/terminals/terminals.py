"""Terminals and coding agents. What may run is in a file of this home, which no log can change."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import trio
from pydantic import ValidationError

from ....base.errors import Forbidden, Invalid, KithError, NotFound, Unavailable
from ....base.files import read_json_if_present, write_json
from ....base.tasks import uninterrupted
from ....ext import check_body
from ....store import Store
from ...contract import (
    AT_THE_HOST,
    HOST,
    OWNER,
    Caller,
    Feature,
    Service,
    background_task,
    operation,
)
from ...core.audit import AuditTrail
from ..phones import Phones
from .pty import Pty, end
from .values import NewTerminal, Preset, Terminal, Terms

MAX_TERMINALS = 16
CHAT_SECONDS = 3600
_ANSWER_BYTES, _QUOTED = 400_000, 500
# Offered where they are installed.
_KNOWN = {
    "claude": Preset(command=["claude"], chat=["claude", "-p"]),
    "codex": Preset(command=["codex"], chat=["codex", "exec", "-"]),
}


def _folder(given: str | None) -> str:
    folder = given or "~"
    folder = folder if "\0" in folder else os.path.expanduser(folder)  # noqa: PTH111, which raises less
    if not (Path(folder).is_absolute() and os.path.isdir(folder)):  # noqa: PTH112
        raise Invalid(f"{folder[:200]!r} is no folder on the node's machine: give its whole path")
    return folder


def _prompt(turns: Sequence[tuple[str, str]]) -> str:
    *earlier, (_, last) = turns
    said = "".join(f"{role}: {text}\n\n" for role, text in earlier)
    return f"Our conversation so far:\n\n{said}Now answer this:\n\n{last}" if earlier else last


class _Open(NamedTuple):
    shown: Terminal
    pty: Pty
    phone: str | None  # that opened it


class Terminals(Service):
    """Shells and coding agents on the node's machine, for its owner alone."""

    part = "terminals"

    def __init__(self, store: Store, audit: AuditTrail, phones: Phones) -> None:
        self._store, self._audit, self._path = store, audit, store.directory / "terminals.json"
        self._phones, self._open = phones, dict[str, _Open]()
        self._chats: set[trio.CancelScope] = set()
        self._nursery: trio.Nursery | None = None
        self._editing = trio.Lock()

    @background_task()
    async def _host(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Keep open the nursery in which terminals run."""
        async with trio.open_nursery() as self._nursery:
            task_status.started()
            await trio.sleep_forever()

    @background_task()
    async def _close_orphans(self) -> None:
        """What a stolen phone has started must not outlive its revocation."""
        while True:
            await self._phones.changed.until(self._orphan)
            if id := self._orphan():
                with suppress(KithError):
                    await self.close(id)

    def _orphan(self) -> str | None:
        opened = self._open.items()
        return next((id for id, o in opened if o.phone and not self._phones.has(o.phone)), None)

    def _saved(self) -> Terms:
        return read_json_if_present(self._path, Terms, "mend it or remove it") or Terms()

    @operation("GET /terminals/settings", OWNER, id="get_terms")
    def terms(self) -> Terms:
        """Say whether terminals are on, and list the presets."""
        known = {name: each for name, each in _KNOWN.items() if shutil.which(each.command[0])}
        return (saved := self._saved()).model_copy(update={"presets": known | saved.presets})

    async def note(self, what: str, detail: str | None = None, tool: str | None = None) -> None:
        """Audit an action before it is done. What is typed and printed is never recorded."""
        await self._store.write(self._audit.post(f"terminal.{what}", detail=detail, tool=tool))

    def _changed(self, **changes: object) -> Terms:
        try:
            return Terms.model_validate(dict(self._saved()) | changes)
        except ValidationError:
            raise Invalid(
                "give at most 64 presets, each with a name of letters and digits"
            ) from None

    @operation("PUT /terminals/settings", HOST, id="switch_terminals", body="Switch")
    async def switch(self, *, on: bool) -> Terms:
        """Turn terminals on or off. Turning them off ends all that are running."""
        if on and not hasattr(os, "openpty"):
            raise Unavailable("this system has no pseudo-terminals")
        async with self._editing, uninterrupted():
            if on:
                terms = self._changed(on=True)
                await self.note("enabled")
                write_json(self._path, terms)
            else:
                for scope in (*self._chats, *(each.pty.scope for each in self._open.values())):
                    scope.cancel()
                self._open.clear()
                # The audit comes last, so that its failure keeps nothing on.
                write_json(self._path, self._changed(on=False))
                await self.note("disabled")
        return self.terms()

    @operation(
        "PUT /terminals/presets/{preset}",
        HOST,
        id="save_preset",
        undo=("delete_preset", "Delete a preset. What it has started goes on."),
    )
    async def set_preset(self, name: str, preset: Preset | None) -> Terms:
        """Save a command to start in a terminal. In Python, None deletes the preset."""
        check_body(preset and preset.model_dump())
        async with self._editing:
            others = {each: kept for each, kept in self._saved().presets.items() if each != name}
            if not preset and name not in self._saved().presets:
                raise NotFound(f"you have saved no preset {name[:70]!r}: see `kith terminal list`")
            terms = self._changed(presets=others | ({name: preset} if preset else {}))
            await self.note("preset", preset and preset.command[0], name)
            write_json(self._path, terms)
        return self.terms()

    def _preset(self, name: str | None) -> Preset:
        if not (terms := self.terms()).on:
            raise Forbidden("terminals are off: run `kith terminal on` on the node's machine")
        if name and name not in terms.presets:
            raise NotFound(f"no preset is called {name[:70]!r}: see `kith terminal list`")
        return (
            terms.presets[name] if name else Preset(command=[os.environ.get("SHELL") or "/bin/sh"])
        )

    @operation("GET /terminals", OWNER, id="list_terminals")
    def list(self) -> list[Terminal]:
        """List the open terminals. They last until they are closed, or the node stops."""
        return [
            shown.model_copy(update={"status": pty.status}) for shown, pty, _ in self._open.values()
        ]

    def pty(self, id: str) -> Pty:
        if id not in self._open:
            raise NotFound("that terminal has been closed")
        return self._open[id].pty

    @operation("POST /terminals", OWNER, id="open_terminal")
    async def open(self, new: NewTerminal, *, by: Caller = AT_THE_HOST) -> Terminal:
        """Start your shell or a preset. Revoking a phone closes the terminals that it opened."""
        async with self._editing:
            preset = self._preset(new.preset)
            folder = _folder(new.folder or preset.folder)
            name = new.preset or Path(preset.command[0]).name
            if "/" not in (program := preset.command[0]) and not shutil.which(program):
                raise NotFound(f"there is no program {program[:70]!r} on the node's PATH")
            if len(self._open) >= MAX_TERMINALS:
                raise Invalid(f"{MAX_TERMINALS} terminals are open: close one")
            shown = Terminal(id=secrets.token_hex(8), name=name, folder=folder, status=None)
            pty = Pty()
            await self.note("opened", f"{shown.id}, in {folder}", name)
            assert self._nursery
            try:
                with trio.CancelScope(shield=True):
                    await self._nursery.start(pty.run, preset.command, folder, new)
            except OSError as error:
                raise Unavailable(f"no terminal could be opened: {error.strerror}") from None
            self._open[shown.id] = _Open(shown, pty, by.phone)
        # Its phone may have been revoked meanwhile.
        self._phones.changed.fire()
        return shown

    @operation("DELETE /terminals/{terminal}", OWNER, id="close_terminal")
    async def close(self, id: str) -> Terminal:
        """Close a terminal. Its program is hung up on, and then killed."""
        async with uninterrupted():
            self.pty(id).scope.cancel()
            shown = self._open.pop(id).shown
            await self.note("closed", id, shown.name)
        return shown

    def for_chat(self, name: str, folder: str | None) -> tuple[Sequence[str], str]:
        """The command that answers in a preset's threads, and the folder in which it runs."""
        if not (preset := self._preset(name)).chat:
            raise Invalid(
                f"{name} has no command for a chat: give it one with `kith terminal preset`"
            )
        return preset.chat, _folder(folder or preset.folder)

    async def chat(self, name: str, folder: str | None, turns: Sequence[tuple[str, str]]) -> str:
        """Run a coding agent with the conversation as its stdin. Its stdout is the answer."""
        words, folder = self.for_chat(name, folder)
        self._chats.add(scope := trio.move_on_after(CHAT_SECONDS))
        try:
            with scope:
                await self.note("asked", f"in {folder}", name)
                return await _answer(words, folder, _prompt(turns))
        except OSError as error:
            raise Unavailable(f"{words[0]} could not be run: {error.strerror}") from None
        finally:
            self._chats.remove(scope)
        raise Unavailable(f"{name} was stopped before it had answered")


async def _answer(words: Sequence[str], folder: str, prompt: str) -> str:
    """Its streams are files, since a child that it leaves behind could hold a pipe open."""
    with (
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
    ):
        given.write(prompt.encode())
        given.seek(0)
        process = await trio.lowlevel.open_process(
            words, cwd=folder, stdin=given, stdout=out, stderr=err, start_new_session=True
        )
        try:
            status = await process.wait()
        finally:
            end(process)
        out.seek(0)
        err.seek(max(0, os.fstat(err.fileno()).st_size - _QUOTED))
        text, complaint = (
            each.read(_ANSWER_BYTES).decode(errors="replace").strip() for each in (out, err)
        )
    if status or not text:
        why = complaint or text[:_QUOTED] or "it said nothing"
        raise Unavailable(f"{words[0]} exited with status {status}: {why}")
    return text


FEATURE = Feature("terminals", services=[Terminals])
