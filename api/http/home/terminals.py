"""A terminal's WebSocket, and the two routes of `set_preset`."""

from contextlib import suppress

import trio
from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from pydantic import ValidationError

from ....base.tasks import background
from ....features.home.terminals import Preset, Size, Terminals, Terms
from ..access import WHO, OwnerOnAnyClient, OwnerOnThisMachine

router = APIRouter(tags=["terminals"])
_CLOSE_SECONDS = 5


@router.put("/terminals/presets/{preset}")
async def save_preset(node: OwnerOnThisMachine, preset: str, given: Preset) -> Terms:
    """Save a command to start in a terminal, and perhaps one that answers in a thread."""
    return await node.terminals.set_preset(preset, given)


@router.delete("/terminals/presets/{preset}")
async def delete_preset(node: OwnerOnThisMachine, preset: str) -> Terms:
    """Delete a preset. What it has started goes on."""
    return await node.terminals.set_preset(preset, None)


@router.websocket("/terminals/{terminal}/socket")
async def attach(node: OwnerOnAnyClient, socket: WebSocket, terminal: str) -> None:
    """Binary frames are its scrollback, then what it prints, and what is typed. Text is a size."""
    terminals, phone = node.services[Terminals], socket.scope[WHO].visitor.phone
    pty = terminals.pty(terminal)
    await terminals.note("attached", f"{terminal}, from {phone[:8] if phone else 'this machine'}")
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
            # Wait for the browser's reply: one to a closed port would reset what it has not read.
            await trio.sleep(_CLOSE_SECONDS)
