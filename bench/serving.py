"""The rows of the HTTP API, beside an empty FastAPI route on uvicorn with httptools.

Ours is `kith up` with a Python projection that has one index. The reference is this file, run.
"""

import json
import selectors
import socket
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from itertools import cycle

import httptools

CONNECTIONS, KEYS, TURNS = 16, 1000, 5
APP = """
from kithmesh.api import Projection

class Tasks(Projection):
    name, stream, indexes = "tasks", "todo", ["status"]

    def apply(self, event, view):
        view[event.body["id"]] = event.body
"""


def serve_reference():
    import uvicorn
    from fastapi import FastAPI

    app = FastAPI()

    @app.get("/empty")
    async def empty() -> dict[str, str]:
        return {}

    # asyncio turns Nagle's algorithm off only for a socket that names its protocol.
    listening = socket.socket(proto=socket.IPPROTO_TCP)
    listening.bind(("127.0.0.1", 0))
    listening.listen()
    print(listening.getsockname()[1], flush=True)
    config = uvicorn.Config(app, http="httptools", log_level="error", access_log=False)
    uvicorn.Server(config).run([listening])


class Server:
    """The port of a running server, and requests to it as bytes."""

    def __init__(self, port, token="none"):
        self.port, self._token = int(port), token

    def request(self, method, path, body=None):
        lines = [
            f"{method} {path} HTTP/1.1",
            f"Host: 127.0.0.1:{self.port}",
            f"Authorization: Bearer {self._token}",
        ]
        if content := json.dumps(body) if body else "":
            lines += ["Content-Type: application/json", f"Content-Length: {len(content)}"]
        return "\r\n".join([*lines, "", content]).encode()


@contextmanager
def started(*arguments):
    """Gives the first line that the process prints."""
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        try:
            yield process.stdout.readline()
        finally:
            process.kill()


@contextmanager
def running_node(folder):
    (app := folder / "tasks.py").write_text(APP)
    options = "--json", "--home", folder / "home", "--listen", "127.0.0.1:0", "--app", app
    with started("-m", "kithmesh.api.cli", "up", *options):
        info = json.loads((folder / "home" / "node.json").read_text())
        yield Server(info["api"].rpartition(":")[2], info["token"])


@contextmanager
def running_reference():
    with started(__file__) as port:
        yield Server(port)


class Caller:
    """One connection, which asks again as soon as it is answered."""

    def __init__(self, connection):
        self.connection, self._parser = connection, httptools.HttpResponseParser(self)
        self._is_answered = False

    def on_message_complete(self):
        assert self._parser.get_status_code() == 200
        self._is_answered = True

    def read(self):
        """Returns whether that ended an answer."""
        self._is_answered, data = False, self.connection.recv(1 << 16)
        assert data, "the server closed the connection"
        self._parser.feed_data(data)
        return self._is_answered


def rate(server, requests, count):
    """Answers a second. The requests are made beforehand, so that asking costs little."""
    requests, unsent, unanswered = cycle(requests), count - CONNECTIONS, count
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        for _ in range(CONNECTIONS):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            selector.register(connection, selectors.EVENT_READ, Caller(connection))
        began = time.perf_counter()
        for key in selector.get_map().values():
            key.data.connection.sendall(next(requests))
        while unanswered:
            for key, _ in selector.select():
                if key.data.read():
                    unanswered -= 1
                    if unsent:
                        unsent -= 1
                        key.data.connection.sendall(next(requests))
        return count / (time.perf_counter() - began)


def workloads(node, reference, keys):
    """The appends come first, since they make the rows."""
    bodies = [{"id": f"task-{n}", "status": "open", "title": "Buy milk"} for n in range(keys)]
    appends = [node.request("POST", "/v1/streams/todo", {"type": "set", "body": b}) for b in bodies]
    queries = [node.request("GET", f"/v1/projections/tasks/{each['id']}") for each in bodies]
    return (node, appends), (node, queries), (reference, [reference.request("GET", "/empty")])


def http(folder, entries):
    count = max(entries // 10, CONNECTIONS)
    with running_node(folder) as node, running_reference() as reference:
        works = workloads(node, reference, keys := min(count, KEYS))
        for work in works:
            rate(*work, keys)
        # In turn, so that all meet the same moments of a shared machine.
        turns = [[rate(*work, count) for work in works] for _ in range(TURNS)]
    appending, querying, empty = map(statistics.median, zip(*turns, strict=True))
    return {"http_append": (appending, empty), "http_query": (querying, empty)}


if __name__ == "__main__":
    serve_reference()
