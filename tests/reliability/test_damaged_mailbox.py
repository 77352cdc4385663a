"""Bits that flip in the folder of a mailbox."""

import random
from contextlib import closing

import pytest

from kithmesh.features.network.mailboxes.ledger import HeldFile, Ledger, Ticket, Visit

from ..damage import flip_at, flip_in, places_of, tables_of
from .healing import run_between, send_many


def rows_of(ledger):
    names = ("tenants", "tickets", "visits", "revoked", "parcels")
    return {name: dict(getattr(ledger, name)) for name in names}


@pytest.mark.parametrize("table", ["tenants", "tickets", "visits", "revoked", "parcels", "digests"])
async def test_a_flipped_bit_in_the_ledger_changes_no_row(tmp_path, table):
    draw, path = random.Random(table), tmp_path / "ledger.mdb"
    with closing(Ledger(path)) as ledger:
        for number in range(4):
            key = draw.randbytes(32)
            ledger.tenants.put(key, 1 << 30)
            ledger.tickets.put(key, Ticket(number, 1 << 30, 1, [key]))
            ledger.visits.put(key + key, Visit(number, b"pass"))
            ledger.revoked.put(key + key, True)
            ledger.parcels.put(key, HeldFile(key, key, number, key, key, number))
        await ledger.save()
        sound = rows_of(ledger)
    for turn in range(6):
        with tables_of(path) as rows:
            key, row = draw.choice(rows(table))
        # The highest bit of a key puts the rows out of order.
        index, bit = (draw.randrange(len(key + row)), draw.randrange(8)) if turn else (0, 7)
        for place in places_of(path, len(key).to_bytes(2, "little") + key + row):
            flip_at(path, place + 2 + index, 1 << bit)
        with closing(Ledger(path)) as ledger:
            assert rows_of(ledger) == sound
            await ledger.save()


async def test_verify_and_doctor_find_damage_in_what_a_mailbox_holds(mesh):
    box, alice = await mesh.start("box"), await mesh.start("alice")
    await alice.mailboxes.use((await box.mailboxes.serve()).link)
    await send_many(alice, "self", 5)
    await alice.mailboxes.sync()
    entries = alice.store.logs.read(run_between(alice, alice))
    device, grant = alice.identity.get().device, next(e.payload for e in entries if not e.erasable)
    await mesh.stop(alice)
    flip_in(box.store.directory / "mailbox" / "logs.mdb", grant, 40)
    assert [each.device for each in (await box.logs.verify()).damaged] == [device]
    assert not (await box.doctor.check()).ok
    assert (await box.doctor.repair()).damaged == []
    assert (await box.logs.verify()).ok
