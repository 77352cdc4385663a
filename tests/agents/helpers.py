"""Agents and their endpoints, for tests."""

import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from kithmesh.api import NeedsApproval
from kithmesh.features.agents.agents import Agents

from ..helpers import PATIENCE
from ..mesh import wait_for


async def hire(mesh, owner, name="helper", **terms):
    """The node as a new agent's token sees it, once contacts know of that."""
    token = (await mesh[owner].agents.add(name, **terms)).token
    await mesh.settle()
    return mesh[owner].services[Agents].acting(token)


async def held(work):
    """The id of the approval for which it waits."""
    with pytest.raises(NeedsApproval) as caught:
        await work
    return caught.value.approval


async def mail(agent, **options):
    return (await agent.messages.inbox(**options)).items


def actions(node, **filters):
    return [entry.action for entry in reversed(node.audit.list(limit=1000, **filters).items)]


@contextmanager
def endpoint(answer, port=0):
    """Serves `answer(body, headers)`, which gives a status and JSON. Yields its base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer(None, self.headers)

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, said = answer(body, self.headers)
            content = json.dumps(said).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        server.handle_error = lambda *_: None  # the node may have been killed meanwhile
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def serve(person, *arguments):
    """`kith serve`, once it is serving."""
    process, output = person.spawn("serve", *arguments)
    wait_for(lambda: "Serving" in output.read_text() or process.poll() is not None)
    assert process.poll() is None, output.read_text()
    return process, output


def bearing(person, token, base=None):
    headers = {"Authorization": f"Bearer {token}"}
    url = base or person.info()["api"]
    return httpx.Client(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False)


def said_to(person, other):
    """The texts that have come from the other."""
    items = person.conversation(other)
    return [m["body"]["text"] for m in items if (m["from"], m["type"]) == (other.address, "chat")]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]
