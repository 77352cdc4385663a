"""`kith vault`: choosing it, keeping notes, and saying who may see them."""

import shlex
import sys
from collections.abc import Generator
from contextlib import contextmanager
from typing import Annotated, Literal

import typer

from ...base.errors import Conflict, Invalid
from ...features.knowledge.vault import Listed, Moved, Note, VaultStatus
from ..client import Client
from .command import Kith, Limit, Mode, everything
from .editor import edited, keeping_on_failure
from .inputs import STDIN, read_text
from .render import Renderer, vault_held, when
from .terminal import count, table
from .terminal import show as say
from .waiting import flush, with_progress

_MAX_NOTE = 8 << 20
_REFUSED = "its frontmatter or a tag says not to publish it, or it is empty"

Level = Literal["private", "friends", "public", "inherit"]
VaultPath = Annotated[str, typer.Argument(metavar="PATH", help="In the vault, such as notes/idea.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before more is opened.")]
From = Annotated[str | None, typer.Option("--from", metavar="PEER", help="In their vault.")]


@contextmanager
def changing(kith: Kith) -> Generator[Client]:
    """With no node running, a change to a shared folder is delivered if it can be."""
    with kith.holding(Mode.DIAL) as client:
        yield client
        if not kith.attached and client.shares.list().items:
            flush(client)


def _ask(question: str) -> bool:
    """False if nobody is there to answer. A no ends the command."""
    return sys.stdin.isatty() and typer.confirm(question, abort=True, err=True)


def _opening(client: Client, change: Moved) -> str:
    names = {"public": "anyone who has your card", "friends": "your friends"}
    whom = (names.get(each) or Renderer(client).name(each) for each in change.opened_to)
    return f"This opens {count(change.opened, 'file')} to {', '.join(whom)}"


def _report(kith: Kith, status: VaultStatus) -> None:
    held = (
        (status.notes, "note"),
        (status.documents, "document"),
        (status.attachments, "attachment"),
    )
    lines = [
        f"{status.path}: {', '.join(count(*each) for each in held)}.",
        f"Friends can read {status.friends:,}; {status.public:,} of those are public."
        if status.friends
        else "All that is not shared is private."
        if status.shared
        else "All of it is private.",
    ]
    if status.shared:
        lines.append(f"{count(status.shared, 'shared folder')}: see `kith vault shares`.")
    if status.published and not status.allow_published:
        lines.append(
            f"`published: true` is in {count(len(status.published), 'note')}, and opens nothing "
            "without `kith vault use DIR --allow-published`."
        )
    if status.held:
        lines.append(vault_held(status.path))
    if status.state == "paused":
        lines.append("The folder is missing, so scanning is paused. Nothing has been taken back.")
    lines += (
        f"The files of {folder}/ are missing, and mirrors keep them. If you deleted them, run "
        f"`kith vault forget {shlex.quote(folder or '/')}`."
        for folder in status.missing
    )
    if status.problems:
        lines.append(f"{count(status.problems, 'problem')}: see `kith vault ls --problems`.")
    kith.answer(status, *lines)


def use(
    kith: Kith,
    folder: Annotated[str, typer.Argument(metavar="DIR")],
    moved: Annotated[
        bool, typer.Option("--moved", help="The present vault is now there: keep who may see what.")
    ] = False,
    allow_published: Annotated[
        bool | None,
        typer.Option(
            "--allow-published/--no-allow-published",
            help="Let `published: true` make a note public. Those notes are listed first.",
        ),
    ] = None,
    yes: Yes = False,
) -> None:
    """Take an Obsidian vault or any folder of notes, or make one. It is all private at first.

    Examples:
      kith vault use ~/Notes
    """
    with changing(kith) as client:
        # It is allowed only once the notes have been listed.
        first = None if allow_published else allow_published
        status = with_progress(client, client.vault.use, folder, moved=moved, allow_published=first)
        if allow_published and not status.allow_published:
            if status.published and not kith.json:
                say("These say `published: true`, so anyone who has your card can read them:")
                say(*(f"  {path}" for path in status.published))
            if status.published and not yes:
                _ask(f"Make {count(len(status.published), 'note')} public?")
            status = client.vault.use(folder, allow_published=True)
    _report(kith, status)


def forget(kith: Kith, folder: Annotated[str, typer.Argument(metavar="FOLDER")]) -> None:
    """Confirm that the files missing from a shared folder were deleted. Mirrors then delete them.

    Examples:
      kith vault forget trip/photos
    """
    with changing(kith) as client:
        status = client.vault.forget(folder)
    _report(kith, status)


def scan(kith: Kith) -> None:
    """Index what has changed, and say how the vault stands. A running node does so by itself.

    Examples:
      kith vault scan
    """
    with changing(kith) as client:
        status = with_progress(client, client.vault.scan)
    _report(kith, status)


def status(kith: Kith) -> None:
    """Say what the vault holds, and how much of it others can read.

    Examples:
      kith vault status
    """
    _report(kith, with_progress(kith.client, kith.client.vault.status))


def leave(kith: Kith) -> None:
    """Stop using the vault. Nobody gets anything of it any more, and its files stay.

    Examples:
      kith vault leave
    """
    last = kith.dial().vault.leave()
    flush(kith.client)
    kith.answer(last, f"{last.path} is no longer in use.")


def ls(
    kith: Kith,
    folder: Annotated[str, typer.Argument(metavar="FOLDER")] = "",
    deep: Annotated[bool, typer.Option("--deep", "-R", help="With all in its folders.")] = False,
    problems: Annotated[bool, typer.Option("--problems", help="What could not be read.")] = False,
) -> None:
    """List a folder, with who may see each thing.

    Examples:
      kith vault ls notes
      kith vault ls --problems
    """
    listed = everything(kith.client.vault.list, folder, deep=deep, problems=problems)
    names = Renderer(kith.client)
    rows = [
        [e.path + "/" * (e.kind == "folder"), _visibility(names, e), e.problem or ""]
        for e in listed
    ]
    headings = "path", "is", "problem" if any(each.problem for each in listed) else ""
    empty = "No problems." if problems else "Nothing is there."
    kith.answer(listed, table(headings, rows, empty))


def _print(kith: Kith, note: Note) -> None:
    kith.answer(note, *note.text.removesuffix("\n").split("\n"))
    about = {"Tags": note.tags, "Links": note.links, "Backlinks": note.backlinks}
    facts = [f"{name}: {', '.join(values)}" for name, values in about.items() if values]
    for fact in filter(None, [*facts, note.problem, "It is longer than this." * note.truncated]):
        kith.hint(fact)


def show(kith: Kith, path: VaultPath, peer: From = None) -> None:
    """Print a note, or a document's text, with its links and backlinks.

    Examples:
      kith vault show notes/idea
      kith vault show recipes/soup --from alice
    """
    client = kith.dial() if peer else kith.client
    _print(kith, client.knowledge.note(path, peer=peer))


def _write(kith: Kith, path: str, text: str | None, old: Note | None) -> None:
    kept = None
    if text == STDIN or (text is None and not old and not sys.stdin.isatty()):
        text = read_text(STDIN, _MAX_NOTE)
    elif text is None:
        text, kept = edited(old.text if old else "")
    else:
        text = text.removesuffix("\n") + "\n"
    with keeping_on_failure(kept), changing(kith) as client:
        if not (note := old) or note.text != text:
            note = client.notes.write(path, text, version=old and old.version, new=not old)
        said = f"{note.path} is saved, and is {_visibility(Renderer(client), note)}."
    kith.answer(note, said, *filter(None, [note.problem]))


def _visibility(names: Renderer, of: Listed | Note) -> str:
    level = "for friends" if of.sensitivity == "friends" else str(of.sensitivity)
    shared = f"shared with {', '.join(map(names.name, of.shared_with))}"
    return level if not of.shared_with else shared if level == "private" else f"{level}, {shared}"


Text = Annotated[
    str | None, typer.Argument(metavar="TEXT", help="Or - for stdin. By default, $EDITOR.")
]


def new(kith: Kith, path: VaultPath, text: Text = None) -> None:
    """Write a new note.

    Examples:
      kith vault new notes/idea "Bees could pollinate [[The orchard]]."
    """
    _write(kith, path, text, None)


def edit(kith: Kith, path: VaultPath, text: Text = None) -> None:
    """Change a note in your editor, or replace its text.

    Examples:
      kith vault edit notes/idea
    """
    with kith.holding() as client:
        old = client.knowledge.note(path)
    if old.problem and not old.text:
        raise Invalid(f"{old.path} cannot be edited here, since {old.problem}")
    _write(kith, path, text, old)


def mv(
    kith: Kith, path: VaultPath, to: Annotated[str, typer.Argument(metavar="TO")], yes: Yes = False
) -> None:
    """Move or rename a note or a folder. Nothing is overwritten, or opened unasked.

    Examples:
      kith vault mv inbox/idea notes/
    """
    with changing(kith) as client:
        if not yes and (planned := client.notes.move(path, to, dry_run=True)).opened:
            opening = _opening(client, planned)
            if not (yes := _ask(f"{opening}. Move it?")):
                raise Conflict(f"{opening}: add --yes, or first set it private")
        moved = client.notes.move(path, to, confirm=yes)
        said = f"It is now {moved.path}, and is {_visibility(Renderer(client), moved)}."
    kith.answer(moved, said)


def rm(kith: Kith, path: VaultPath) -> None:
    """Move a note or a folder to the vault's .trash.

    Examples:
      kith vault rm notes/idea
    """
    with changing(kith) as client:
        gone = client.notes.delete(path)
    kith.answer(gone, f"Moved {gone.path} to the vault's .trash.")


def set_(
    kith: Kith,
    path: VaultPath,
    level: Annotated[
        Level, typer.Argument(metavar="private|friends|public|inherit", case_sensitive=False)
    ],
    yes: Yes = False,
) -> None:
    """Say who may search and read a note or a folder. Friends are direct and referred contacts.

    Examples:
      kith vault set recipes friends
      kith vault set recipes/secret-sauce private
    """
    wanted = None if level == "inherit" else level
    with changing(kith) as client:
        if not yes and (planned := client.vault.mark(path, wanted, dry_run=True)).opened:
            _ask(f"{_opening(client, planned)}. Go on?")
        marked = client.vault.mark(path, wanted)
        lines = [f"{marked.path or 'The whole vault'} is {_visibility(Renderer(client), marked)}."]
    if wanted not in (None, marked.sensitivity):
        lines.append(f"It stays so because {marked.problem or _REFUSED}.")
    if marked.others:
        lines.append(f"Not so {count(marked.others, 'file')} in it: see `kith vault ls --deep`.")
    if marked.shared_with and wanted == "private":
        lines.append("To end a share, run `kith vault unshare`.")
    kith.answer(marked, *lines)


def preview(
    kith: Kith,
    as_: Annotated[
        str, typer.Option("--as", metavar="PEER", help="A peer, a room, friends or public.")
    ],
    path: Annotated[str | None, typer.Argument(metavar="PATH")] = None,
) -> None:
    """List all that a peer gets, or show a note as they get it.

    Examples:
      kith vault preview --as bob
      kith vault preview --as public notes/idea
    """
    if path:
        return _print(kith, kith.client.shares.preview_note(as_, path))
    seen = everything(kith.client.shares.preview, as_)
    rows = [[e.path, e.answers, e.copied] for e in seen]
    listing = table(("path", "can search", "gets a copy"), rows, "They get nothing.")
    return kith.answer(seen, listing)


def log(kith: Kith, limit: Limit = 20) -> None:
    """List what was indexed, newest first.

    Examples:
      kith vault log
    """
    page = kith.client.vault.history(limit=limit)
    rows = [[when(each.at), "indexed" if each.digest else "gone", each.path] for each in page.items]
    kith.answer(page, table(("when", "what", "path"), rows, "Nothing has been indexed."))
