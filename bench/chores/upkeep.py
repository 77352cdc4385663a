"""What an owner does seldom, and what goes over the whole home."""

import io

from kithmesh.api import join_device
from kithmesh.api.remote.values import Access


async def logs(alice, bob, day):
    device = (await alice.identity.get()).device
    await alice.logs.checkpoint(device)
    await alice.logs.entries(device)
    await alice.logs.proof(device, index=1)
    await alice.logs.verify()
    await alice.logs.rebuild()
    await alice.logs.compact()
    await alice.doctor.check()
    await alice.doctor.repair()
    await alice.back_up()


async def bundles(alice, bob, day):
    await alice.bundles.export("bob")
    await alice.bundles.import_(io.BytesIO(b"".join(await bob.bundles.export("alice"))))


async def devices(alice, bob, day):
    name = f"laptop{day.number}"
    await join_device((await alice.devices.link()).link, day.folder / name, name=name)
    await alice.devices.revoke(name)


async def network(alice, bob, day):
    await alice.reach.get()
    await alice.remote.turn_off()
    await alice.remote.turn_on(Access(at="127.0.0.1:0"))
    await alice.fleet.get()
    await alice.network.pause()
    await alice.network.resume()
    await alice.mailboxes.evict((await bob.identity.get()).address)
    await bob.mailboxes.use((await alice.mailboxes.serve()).link)
    await alice.mailboxes.drop(next(m.id for m in (await alice.mailboxes.list()).items if m.own))
    await alice.mailboxes.use((await bob.mailboxes.serve()).link)


async def vault(alice, bob, day):
    await alice.shares.remove("shared", "bob")
    await alice.shares.add("shared", "bob")
    await alice.mirrors.add("bob", mirror := day.folder / f"mirror{day.number}")
    await alice.mirrors.list()
    await alice.mirrors.offered()
    await alice.mirrors.remove(mirror)
    await alice.plugins.update("obsidian", active=False)
    await alice.plugins.update("obsidian", active=True)
    await alice.plugins.list()


async def settings(alice, bob, day):
    await alice.follows.unfollow("bob")
    await alice.follows.follow("bob")
    await alice.membership.leave()
    await alice.membership.join()
    await alice.files.set_quota(10**10 + day.number)
    await alice.engines.pause(paused=True)
    await alice.engines.pause(paused=False)
    await alice.engines.set_mode("none")
    await alice.engines.get()


CHORES = (logs, bundles, devices, network, vault, settings)
