from kithmesh.api import Outgoing
from kithmesh.api.testing import open_mesh
from kithmesh.store.channels import arrivals


async def test_events_are_found_and_changed_after_their_ids_have_moved(monkeypatch):
    monkeypatch.setattr(arrivals, "FEW", 10)
    monkeypatch.setattr(arrivals, "TURN", 1)
    async with open_mesh("alice", "bob") as mesh:
        alice, bob = mesh.nodes
        items = [Outgoing(to="bob", type="n", body=n) for n in range(60)]
        ids = []
        for key in "abcde":
            ids += [each.id for each in await alice.messages.send_batch(items, idempotency_key=key)]
            await mesh.settle()
        with bob.store.read() as snapshot:
            assert min(map(snapshot.txn.count, arrivals.INDEX_TABLES)) > 50

        again = await alice.messages.send_batch(items, idempotency_key="a")
        assert [message.id for message in again] == ids[:60]
        for id in ids[:5]:
            await alice.messages.erase(id[:12])
        await mesh.settle()
        expected = [None] * 5 + [n % 60 for n in range(5, 300)]
        for _ in range(2):
            assert [bob.messages.get(id[:12]).body for id in ids] == expected
            assert [m.id for m in (await bob.messages.inbox(limit=1000)).items] == ids[5:]
            await bob.logs.rebuild()
