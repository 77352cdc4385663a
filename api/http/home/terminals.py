"""A terminal's WebSocket."""

from contextlib import suppress

import trio
from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from pydantic import ValidationError

from ....base.tasks import background
from ....features.home.terminals import Size, Terminals
from ..access import WHO, OwnerOnAnyClient

router = APIRouter(tags=["terminals"])
_CLOSE_SECONDS = 5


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
