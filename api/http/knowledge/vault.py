"""The vault: its folder, notes, sensitivity, plugins, shares and mirrors."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import AfterValidator, Field

from ....features.contract import DEFAULT_LIMIT, Given, Page
from ....features.knowledge.folders import Mirror, OfferedFolder, Seen, Share
from ....features.knowledge.vault import (
    Listed,
    Marked,
    McpResult,
    Moved,
    Note,
    PluginInfo,
    Sensitivity,
    VaultChange,
    VaultStatus,
)
from ..access import OwnerOnAnyClient, OwnerOnThisMachine
from ..common import After, Limit

router = APIRouter(tags=["vault"])


def _whole(path: str) -> str:
    if not (path.startswith("~") or Path(path).is_absolute()):
        raise ValueError("give the whole path, since the node runs in a folder of its own")
    return path


OnDisk = Annotated[str, AfterValidator(_whole)]
DryRun = Annotated[bool, Field(description="Change nothing, and say what would come of it")]
As = Annotated[str, Query(alias="as", description="A peer, a room, `friends` or `public`")]


class NewVault(Given):
    path: OnDisk
    moved: bool = Field(
        default=False, description="The present one is now there, and keeps its marks"
    )
    allow_published: bool | None = Field(
        default=None,
        description="Let `published: true` make a note public. False for a vault not yet in use",
    )


class NewMark(Given):
    path: str
    sensitivity: Sensitivity | None = Field(description="Null takes the mark off")
    dry_run: DryRun = False


class NewText(Given):
    text: str
    version: str | None = Field(default=None, description="Refuse it if the note has changed since")
    new: bool = Field(default=False, description="Refuse it if there is such a note")


class NewMove(Given):
    path: str
    to: str
    confirm: bool = Field(default=False, description="Even if more people can then read it")
    dry_run: DryRun = False


class NewShare(Given):
    folder: str
    to: str
    all_files: bool = False


class NewMirror(Given):
    peer: str
    path: OnDisk


class PluginChange(Given):
    active: bool | None = None
    settings: dict[str, Any] | None = None


@router.put("/vault")
async def use_vault(node: OwnerOnThisMachine, new: NewVault) -> VaultStatus:
    """Take a folder, or make one. Returns once it is indexed."""
    return await node.vault.use(new.path, moved=new.moved, allow_published=new.allow_published)


@router.get("/vault")
async def get_vault(node: OwnerOnAnyClient) -> VaultStatus:
    """How it stands."""
    return await node.vault.status()


@router.delete("/vault")
async def leave_vault(node: OwnerOnThisMachine) -> VaultStatus:
    """Stop showing and sharing it. Its files stay."""
    return await node.vault.leave()


@router.post("/vault/scan")
async def scan_vault(node: OwnerOnAnyClient) -> VaultStatus:
    """Returns once all that has changed is indexed."""
    return await node.vault.scan()


@router.delete("/vault/missing")
async def forget_missing(node: OwnerOnAnyClient, folder: str) -> VaultStatus:
    """Confirm that what is missing from a folder was deleted, so that mirrors delete it too."""
    return await node.vault.forget(folder)


@router.get("/vault/files")
async def list_vault(
    node: OwnerOnAnyClient,
    folder: str = "",
    deep: bool = False,
    problems: bool = False,
    after: After = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[Listed]:
    """What is in a folder; with `deep` all beneath it; with `problems` all that has one."""
    return await node.vault.list(folder, deep=deep, problems=problems, after=after, limit=limit)


@router.get("/vault/history")
async def vault_history(
    node: OwnerOnAnyClient, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[VaultChange]:
    """What was indexed, newest first."""
    return node.vault.history(after=after, limit=limit)


@router.put("/vault/sensitivity")
async def mark(node: OwnerOnAnyClient, new: NewMark) -> Marked:
    """Say who may see a file or a folder."""
    return await node.vault.mark(new.path, new.sensitivity, dry_run=new.dry_run)


@router.get("/vault/preview")
async def preview(
    node: OwnerOnAnyClient, as_: As, after: After = None, limit: Limit = DEFAULT_LIMIT
) -> Page[Seen]:
    """Every file that they get."""
    return await node.shares.preview(as_, after=after, limit=limit)


@router.get("/vault/preview/{path:path}")
async def preview_note(node: OwnerOnAnyClient, as_: As, path: str) -> Note:
    """A note as they get it."""
    return await node.shares.preview_note(as_, path)


@router.put("/notes/{path:path}")
async def write_note(node: OwnerOnAnyClient, path: str, new: NewText) -> Note:
    """Create or edit a note."""
    return await node.notes.write(path, new.text, version=new.version, new=new.new)


@router.delete("/notes/{path:path}")
async def delete_note(node: OwnerOnAnyClient, path: str) -> Listed:
    """Move a file or a folder to the vault's `.trash`."""
    return await node.notes.delete(path)


@router.post("/vault/moves")
async def move_note(node: OwnerOnAnyClient, new: NewMove) -> Moved:
    """Move or rename a file or a folder."""
    return await node.notes.move(new.path, new.to, confirm=new.confirm, dry_run=new.dry_run)


@router.post("/vault/results")
async def save_result(node: OwnerOnAnyClient, result: McpResult) -> Note:
    """Keep what an MCP server answered, as a private note in `inbox`."""
    return await node.notes.save(result)


@router.get("/vault/plugins")
async def list_plugins(node: OwnerOnAnyClient) -> Page[PluginInfo]:
    """Those that are installed."""
    return await node.plugins.list()


@router.patch("/vault/plugins/{name}")
async def update_plugin(node: OwnerOnThisMachine, name: str, change: PluginChange) -> PluginInfo:
    """Activate, deactivate or configure one. Returns once the vault is indexed anew."""
    return await node.plugins.update(name, active=change.active, settings=change.settings)


@router.post("/vault/shares")
async def share_folder(node: OwnerOnThisMachine, new: NewShare) -> Share:
    """Replicate a folder to a peer, a room or `self`."""
    return await node.shares.add(new.folder, new.to, all_files=new.all_files)


@router.get("/vault/shares")
async def list_shares(node: OwnerOnAnyClient) -> Page[Share]:
    """The folders that you share."""
    return await node.shares.list()


@router.delete("/vault/shares")
async def unshare_folder(
    node: OwnerOnThisMachine, folder: str, to: str | None = None
) -> Page[Share]:
    """Stop that, for one or for all."""
    return await node.shares.remove(folder, to)


@router.get("/mirrors/offered")
async def list_offered(node: OwnerOnAnyClient) -> Page[OfferedFolder]:
    """What is shared with you."""
    return node.mirrors.offered()


@router.post("/mirrors")
async def add_mirror(node: OwnerOnThisMachine, new: NewMirror) -> Mirror:
    """Keep a read-only copy of what a peer, a room or `self` shares."""
    return await node.mirrors.add(new.peer, new.path)


@router.get("/mirrors")
async def list_mirrors(node: OwnerOnAnyClient) -> Page[Mirror]:
    """Each, once it is level with what this node holds."""
    return await node.mirrors.list()


@router.delete("/mirrors")
async def remove_mirror(node: OwnerOnThisMachine, path: Annotated[OnDisk, Query()]) -> Mirror:
    """Stop keeping it. Its files stay."""
    return await node.mirrors.remove(path)
