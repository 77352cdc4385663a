"""The feature in docs/architecture.md, added to a copy of the source as a newcomer would add it."""

import os
import shutil
import subprocess
import sys

import pytest

from ..helpers import ROOT
from ..test_docs import blocks

USE = """
import httpx, trio
from kithmesh.api import Client, open_store
from kithmesh.store import Channel, Post

def over_http(node):
    exec(open("example.py").read())
    url, headers = f"{node.info.api}/v1/bookmarks", {"Authorization": f"Bearer {node.info.token}"}
    print(httpx.get(url, headers=headers).json())
    print(httpx.get(url).status_code, httpx.post(url, headers=headers, json={}).json()["detail"])

async def main():
    async with open_store("alice", online=False) as node:
        await node.bookmarks.save("https://example.org", title="An earlier title")
        await trio.to_thread.run_sync(over_http, node)
        await node.store.write(Post(Channel.own(node.address), "kith.bookmarks", "saved", {}))
        await node.logs.rebuild()
        print(len(node.bookmarks.all()), node.status().malformed, sorted(vars(node.bookmarks)))

trio.run(main)
"""

TYPED = """
from kithmesh.api import Client, Node

async def use(node: Node, client: Client):
    reveal_type(node.bookmarks.all())
    reveal_type(client.bookmarks.all())
    await node.bookmarks.save(5)
    client.bookmarks.save(5)
"""
MISTAKES = {
    ('"GET /bookmarks", OWNER', '"GET /bookmarks"'): "Bookmarks.all is open to nobody",
    ("-> list[Bookmark]", "-> int"): "Bookmarks.all must return a Value",
    ("url: str, *", "url, *"): "Bookmarks.save needs an annotation for url",
    (" events=[EVENTS],", ""): "the stream 'kith.bookmarks' is in no Feature",
    (" projections=[LatestBookmarks],", ""): "LatestBookmarks is in no Feature",
    ('"GET /bookmarks"', '"GET /rooms/bookmarks"'): "since /v1/rooms/{room} matches first",
    ('("POST /bookmarks", OWNER)', ""): "Bookmarks.save needs its parentheses",
}


@pytest.mark.slow
def test_one_folder_and_one_line_give_events_a_view_a_route_and_a_client_method(tmp_path):
    source = tmp_path / "kithmesh"
    unwanted = shutil.ignore_patterns("node_modules", "__pycache__")
    for folder in ("api", "features", "docs"):
        shutil.copytree(ROOT / folder, source / folder, ignore=unwanted)
    shutil.copy(ROOT / "pyproject.toml", source)

    def python(*arguments):
        options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}}
        return subprocess.run(
            [sys.executable, *arguments], capture_output=True, text=True, **options
        )

    *files, example, command = blocks("architecture.md", "python")[1:]
    for code in (*files, command):
        heading, _, text = code.partition("\n")
        (path := source / heading.removeprefix("# ")).parent.mkdir(exist_ok=True)
        path.write_text(text)
    assert "add it to FEATURES" in python("-m", "kithmesh.api.generating").stderr
    group = source / "features/data/__init__.py"
    group.write_text(group.read_text().replace("\n]\n", '\n    "bookmarks",\n]\n'))
    (tmp_path / "example.py").write_text(example)

    stale = python("-m", "kithmesh.api.generating", "--check")
    assert stale.returncode == 1 and "client/bookmarks.py" in stale.stderr
    assert python("-m", "kithmesh.api.generating").stderr == ""
    assert python("-m", "kithmesh.api.generating", "--check").returncode == 0
    assert "export type Bookmark = {" in (source / "api/web/src/generated.ts").read_text()
    assert "| `POST /bookmarks` | owner |" in (source / "docs/reference.md").read_text()

    (tmp_path / "typed.py").write_text(TYPED)
    for folder in ("base", "crypto", "ext", "store", "sync"):
        (source / folder).symlink_to(ROOT / folder)
    checked = python("-m", "pyright", "--pythonpath", sys.executable, "typed.py").stdout
    assert checked.count('"Literal[5]" cannot be assigned to parameter "url"') == 2
    assert checked.count('is "list[Bookmark]"') == 2 and "\n2 errors" in checked

    used = python("-c", USE)
    assert (used.returncode, used.stdout.splitlines()) == (
        0,
        [
            "[Bookmark(url='https://example.org', title='An example')]",
            "{'items': [{'url': 'https://example.org', 'title': 'An example'}], 'next': None}",
            "401 url: Field required",
            "1 1 ['all', 'save']",
        ],
    )

    catalog = source / "api/cli/catalog.py"
    named = 'TOP_LEVEL = {\n    "bookmarks": "bookmarks",'
    catalog.write_text(catalog.read_text().replace("TOP_LEVEL = {", named))
    listed = python("-m", "kithmesh.api.cli", "bookmarks", "--home", "alice").stdout
    assert listed.split() == ["title", "url", "An", "example", "https://example.org"]

    code = (feature := source / "features/data/bookmarks/feature.py").read_text()
    for (right, wrong), said in MISTAKES.items():
        feature.write_text(code.replace(right, wrong))
        assert said in python("-B", "-m", "kithmesh.api.generating").stderr
