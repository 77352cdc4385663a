"""What `Client` and the routes do to the vault's arguments on their way."""

import pytest
import trio

from kithmesh.api import Client, open_node

from ..fixtures.everything import http
from .helpers import lay


@pytest.mark.slow
async def test_a_client_sends_whole_paths_and_a_route_refuses_others(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lay(tmp_path / "mine", {"tea.md": "green tea"})
    async with open_node(tmp_path / "home", api="127.0.0.1:0", online=False) as node:
        async with http(node) as raw:
            for refused in (
                await raw.put("/vault", json={"path": "mine"}),
                await raw.post("/mirrors", json={"peer": "self", "path": "copy"}),
                await raw.delete("/mirrors", params={"path": "copy"}),
            ):
                assert refused.status_code == 400 and "give the whole path" in refused.text

        def use():
            with Client(tmp_path / "home") as client:
                assert client.vault.use("mine").path == str(tmp_path / "mine")
                assert client.mirrors.add("self", "copy").path == str(tmp_path / "copy")
                assert client.mirrors.remove("copy").files == 0
                # An empty peer is the same as none.
                assert client.knowledge.note("tea", peer="").text == "green tea"
                assert len(client.knowledge.search("tea", peer="").items) == 1

        await trio.to_thread.run_sync(use)
