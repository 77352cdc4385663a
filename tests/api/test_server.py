"""The HTTP server, as clients of every sort meet it."""

import json
import re
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
import trio

from kithmesh.api import open_store
from kithmesh.api.http.server import connection

EVENT = b'{"type": "added", "body": 1}'
JSON, LENGTH = "Content-Type: application/json", f"Content-Length: {len(EVENT)}"
CHUNKED, CLOSE = "Transfer-Encoding: chunked", "Connection: close"


@pytest.fixture
async def node(tmp_path):
    async with open_store(tmp_path, online=False) as node:
        yield node


def head(node, line, *headers, version="1.1"):
    usual = "Host: 127.0.0.1", f"Authorization: Bearer {node.info.token}"
    return "\r\n".join([f"{line} HTTP/{version}", *usual, *headers, "", ""]).encode()


async def connect(node):
    return await trio.open_tcp_stream("127.0.0.1", urlsplit(node.info.api).port)


async def until_closed(stream):
    async with stream:
        return b"".join([piece async for piece in stream])


async def ask(node, data):
    await (stream := await connect(node)).send_all(data)
    return await until_closed(stream)


def statuses(answers):
    return [int(each) for each in re.findall(rb"HTTP/1.1 (\d+)", answers)]


async def test_requests_that_are_sent_together_are_answered_in_order(node):
    append = head(node, "POST /v1/streams/todo", JSON, LENGTH) + EVENT
    others = head(node, "GET /v1/nothing"), head(node, "GET /v1/streams/todo", CLOSE)
    answers = await ask(node, b"".join([append, append, *others]))
    assert statuses(answers) == [200, 200, 404, 200]
    assert len(json.loads(answers.rpartition(b"\r\n")[2])["items"]) == 2


async def test_a_request_may_come_in_chunks_a_byte_at_a_time_and_its_trailers_are_no_headers(node):
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(each), each) for each in (EVENT[:5], EVENT[5:]))
    start = head(node, "POST /v1/streams/todo", JSON, CHUNKED, CLOSE)
    whole = start + chunks + b"0\r\nIdempotency-Key: same\r\n\r\n"
    assert statuses(await ask(node, whole)) == [200]
    stream = await connect(node)
    for byte in whole:
        await stream.send_all(bytes([byte]))
    assert statuses(await until_closed(stream)) == [200]
    assert len((await node.streams.read("todo")).items) == 2


async def test_a_client_that_waits_for_leave_to_send_gets_it_only_with_the_token(node):
    start = head(node, "POST /v1/streams/todo", JSON, LENGTH, "Expect: 100-continue", CLOSE)
    assert statuses(await ask(node, start.replace(b"Bearer ", b"Bearer x"))) == [401]
    await (stream := await connect(node)).send_all(start)
    assert statuses(await stream.receive_some()) == [100]
    await stream.send_all(EVENT)
    assert statuses(await until_closed(stream)) == [200]


async def test_an_offer_of_http_2_is_passed_over_and_the_body_is_still_read(node):
    offer = "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"
    append = head(node, "POST /v1/streams/todo", JSON, LENGTH, *offer) + EVENT
    assert statuses(await ask(node, append + head(node, "GET /v1/ping", CLOSE))) == [200, 200]


async def test_an_unread_body_is_never_taken_for_a_request(node):
    hidden = head(node, "POST /v1/streams/todo", JSON, LENGTH) + EVENT + bytes(1 << 20)
    answers = await ask(node, head(node, "GET /v1/ping", f"Content-Length: {len(hidden)}") + hidden)
    assert statuses(answers) == [200] and b"connection: close" in answers
    assert not (await node.streams.read("todo")).items


async def test_what_is_not_http_is_refused_and_the_node_carries_on(node):
    ping = head(node, "GET /v1/ping")
    for data, wanted in (
        (b"\x16\x03\x01 hello", [400]),
        (ping + b"nonsense\r\n", [200, 400]),
        (b"GET /v1/ping HTTP/1.1\r\n\r\n", [400]),
        (head(node, "GET /v1/ping", "Host: another"), [400]),
        (head(node, "GET /v1/pïng"), [400]),
        (head(node, "CONNECT 127.0.0.1:1"), [400]),
        (head(node, "POST /v1/streams/todo", JSON, LENGTH, CHUNKED), [400]),
        (head(node, "POST /v1/streams/todo", JSON, CHUNKED) + b"zz\r\n", [400]),
        (head(node, "GET /v1/ping", "Connection: Upgrade", "Upgrade: websocket"), [400]),
        (head(node, "GET /v1/ping", "Long: " + "x" * (1 << 20)), [431]),
        (head(node, "GET /v1/ping", version="1.0"), [200]),
    ):
        assert statuses(await ask(node, data)) == wanted, data[:200]


async def test_a_head_has_no_body_and_a_wrong_method_or_slash_is_told_the_right_one(node):
    assert (await ask(node, head(node, "HEAD /v1/ping", CLOSE))).endswith(b"\r\n\r\n")
    refusal = await ask(node, head(node, "PUT /v1/ping", CLOSE))
    assert statuses(refusal) == [405] and b"allow: GET, HEAD" in refusal
    moved = await ask(node, head(node, "GET /v1/ping/?a=b", CLOSE))
    assert statuses(moved) == [307] and b"location: http://127.0.0.1/v1/ping?a=b" in moved


async def test_a_silent_client_is_dropped_but_not_one_that_waits_for_its_answer(node, monkeypatch):
    await node.streams.append("todo", "added", 1)
    monkeypatch.setattr(connection, "_IDLE_SECONDS", 0.2)
    await (waiting := await connect(node)).send_all(head(node, "GET /v1/events"))
    assert statuses(await waiting.receive_some()) == [200]
    assert await ask(node, b"GET /v1/pi") == b""
    assert await ask(node, b"") == b""
    await node.streams.append("todo", "added", 2)
    async with waiting:
        while b"event: stream" not in (piece := await waiting.receive_some()):
            assert piece


async def test_a_client_that_does_not_read_is_held_back_and_does_not_keep_the_node_up(tmp_path):
    async with open_store(tmp_path, online=False) as node:
        await node.streams.append("todo", "added", "x" * 500_000)
        stream = await connect(node)
        append = head(node, "POST /v1/streams/other", JSON, LENGTH) + EVENT
        await stream.send_all(200 * head(node, "GET /v1/streams/todo") + append)
        # Each of these gives the first connection a turn too.
        pings = 300 * head(node, "GET /v1/ping") + head(node, "GET /v1/ping", CLOSE)
        assert len(statuses(await ask(node, pings))) == 301
        assert not (await node.streams.read("other")).items
    await stream.aclose()


def test_a_program_that_is_never_asked_over_http_does_not_load_the_routes(tmp_path):
    script = """
import sys, trio
from kithmesh.api import open_store

async def main():
    async with open_store(sys.argv[1], listen="127.0.0.1:0") as node:
        await node.streams.append("todo", "added", 1)
        print(node.info.api, *sys.modules)

trio.run(main)
"""
    command = [sys.executable, "-P", "-c", script, tmp_path]
    api, *modules = subprocess.check_output(command, text=True).split()
    assert api.startswith("http://127.0.0.1:")
    assert not {"fastapi", "starlette", "httpx"} & {*modules}
