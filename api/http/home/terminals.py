"""Terminals."""

from contextlib import suppress

import trio
from fastapi import APIRouter, Request, WebSocket, WebSocketDisconnect
from pydantic import ValidationError

from ....base.tasks import background
from ....features.contract import Given, Page
from ....features.home.terminals import NewTerminal, Preset, Terminal, Terms
from ....features.home.terminals.values import Size
from ..access import WHO, OwnerOnAnyClient, OwnerOnThisMachine

router = APIRouter(tags=["terminals"])
_CLOSE_SECONDS = 5


class Switch(Given):
    on: bool


@router.get("/terminals/settings")
async def get_terms(node: OwnerOnAnyClient) -> Terms:
    """Whether they are on, and the presets."""
    return node.terminals.terms()


@router.put("/terminals/settings")
async def switch_terminals(node: OwnerOnThisMachine, given: Switch) -> Terms:
    """Turning them off ends all that run."""
    return await node.terminals.switch(on=given.on)


@router.put("/terminals/presets/{preset}")
async def save_preset(node: OwnerOnThisMachine, preset: str, given: Preset) -> Terms:
    """A command to start, and perhaps one that answers in a chat."""
    return await node.terminals.set_preset(preset, given)


@router.delete("/terminals/presets/{preset}")
async def delete_preset(node: OwnerOnThisMachine, preset: str) -> Terms:
    """What it has started goes on."""
    return await node.terminals.set_preset(preset, None)


@router.get("/terminals")
async def list_terminals(node: OwnerOnAnyClient) -> Page[Terminal]:
    """They last until they are closed, or the node stops."""
    return Page(items=node.terminals.list(), next=None)


@router.post("/terminals")
async def open_terminal(node: OwnerOnAnyClient, request: Request, new: NewTerminal) -> Terminal:
    """Your shell, or a preset. One that a phone opens is closed when that phone is revoked."""
    return await node.terminals.open(new, request.scope[WHO].visitor.phone)


@router.delete("/terminals/{terminal}")
async def close_terminal(node: OwnerOnAnyClient, terminal: str) -> Terminal:
    """It is hung up on, and then killed."""
    return await node.terminals.close(terminal)


@router.websocket("/terminals/{terminal}/socket")
async def attach(node: OwnerOnAnyClient, socket: WebSocket, terminal: str) -> None:
    """Binary frames are its scrollback, then what it prints, and what is typed. Text is a size."""
    pty, phone = node.terminals.pty(terminal), socket.scope[WHO].visitor.phone
    await node.terminals.note(
        "attached", f"{terminal}, from {phone[:8] if phone else 'this machine'}"
    )
    await socket.accept()

    async def listen() -> None:
        while (said := await socket.receive())["type"] == "websocket.receive":
            if said.get("bytes") is not None:
                await pty.write(said["bytes"])
            else:
                with suppress(ValidationError):
                    pty.resize(Size.model_validate_json(said["text"]))
        nursery.cancel_scope.cancel()

    async with background() as nursery:
        nursery.start_soon(listen)
        with suppress(WebSocketDisconnect):
            async for piece in pty.follow():
                await socket.send_bytes(piece)
            await socket.close()
            # Until they answer: a reply to a closed port would reset what they have not read.
            await trio.sleep(_CLOSE_SECONDS)
