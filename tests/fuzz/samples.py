"""Sound inputs for each target to start from."""

import base58

from kithmesh.api.testing import open_mesh
from kithmesh.features.core.access import Credential
from kithmesh.store.channels import Keyring, payloads
from kithmesh.store.channels.payloads import Form
from kithmesh.store.log import Quota
from kithmesh.sync import frames


async def samples():
    async with open_mesh("alice", "bob") as mesh:
        alice, logs = mesh["alice"], mesh["alice"].store.logs
        file = await alice.files.add(b"text", name="a.txt")
        body = {"text": "é😀", "all": [None, True, -1, 2**70, 0.5, {"a": []}]}
        first = await alice.messages.send("bob", "chat", body, attachments=[file])
        await alice.messages.erase(
            (await alice.messages.send("bob", "t", 1, in_reply_to=first.id)).id
        )
        await alice.rooms.create("trip", ["bob"])
        await alice.documents.patch("trip", [{"op": "put", "path": ["a", "b"], "value": ["é", 1]}])
        await alice.rooms.remove("trip", "bob")
        links = alice.identity.get().card, (await alice.contacts.invite()).link
        runs = logs.runs_of(logs.own)
        batches = [logs.batch(run, first, Quota(2)) for run in runs for first in (0, 1)]
        statements = tuple(frames.Statement(run, logs.holdings(run), Quota()) for run in runs)
        hello = frames.Hello(
            bytes(16), Credential(alice.store.certificate, ("a:1",), None).encode()
        )
        others = frames.Have(statements, 1), frames.Ask(1, "a", b"b"), frames.Answer(1, b"c")
        found = {
            "frame": [*map(frames.encode, (hello, *others, frames.Bye("bye"), batches[0]))],
            "batch": [each.encode() for each in batches],
            "link": [base58.b58decode_check(each.rpartition("/")[2]) for each in links],
            "bundle": [b"".join(await alice.bundles.export("bob"))],
            "payload": [],
            "envelope": [],
            "edit": [],
        }
        with alice.store.read() as snapshot:
            for run, held in ((r, e.payload) for r in runs for e in logs.read(r) if e.payload):
                form, key_id, _ = payloads.split(held)
                key = form != Form.GRANT and Keyring(snapshot.txn).key(run.channel, run.log, key_id)
                name = "payload" if not key else "edit" if form == Form.EDIT else "envelope"
                found[name].append(key.decrypt_many(form, [held])[0] if key else held)
        return found
