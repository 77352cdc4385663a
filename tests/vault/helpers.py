"""Vaults on disk, and peers at each tier."""

import hashlib

import trio

from kithmesh.api import NotFound
from kithmesh.features.network.connections import Network

from ..helpers import until

PUBLISHED = "---\npublished: true\n---\n"


def lay(root, files):
    """None deletes."""
    root.mkdir(exist_ok=True)
    for name, content in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink(missing_ok=True)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def tree(root):
    files = (path for path in sorted(root.rglob("*")) if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


def fingerprint(root):
    return [
        (
            path,
            path.stat().st_mtime_ns,
            path.is_file() and hashlib.sha256(path.read_bytes()).digest(),
        )
        for path in (root, *sorted(root.rglob("*")))
    ]


async def owner(mesh, files, name="alice", **options):
    node = await mesh.start(name)
    await node.vault.use(root := lay(mesh.directory / f"{name}-notes", files), **options)
    return node, root


async def circle(mesh, files, **options):
    """Alice with a vault; bob, her friend; and sam, who has only her card."""
    alice, bob = await mesh.friends("alice", "bob")
    sam = await mesh.start("sam")
    await sam.contacts.add(alice.identity.get().card, "alice")
    await until(lambda: sam.address in alice.services[Network].online())
    await alice.vault.use(root := lay(mesh.directory / "notes", files), **options)
    return alice, bob, sam, root


async def found(node, query, peer=None):
    return [hit.path for hit in (await node.knowledge.search(query, peer=peer)).items]


async def read(node, path, peer="alice"):
    """None for a refusal."""
    try:
        return await node.knowledge.note(path, peer=peer)
    except NotFound:
        return None


async def seen_by(node, whom):
    return [each.path for each in (await node.shares.preview(whom, limit=1000)).items]


async def problems(node):
    return {each.path: each.problem for each in (await node.vault.list(problems=True)).items}


async def eventually(ask, wanted):
    """Until an awaited answer is the one wanted."""
    for _ in range(3000):
        if (got := await ask()) == wanted:
            return
        await trio.sleep(0.01)
    assert got == wanted


def pdf(text):
    stream = f"BT /F1 12 Tf 72 720 Td ({text}) Tj ET"
    font = "/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R{font}>>",
        f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
    ]
    body, table = "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    return f"{body}{table}trailer<</Size 5/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF".encode()
