"""A day's use of phones, the family's threads, terminals, calls, teams and mailboxes."""

import ssl

import httpx

from kithmesh.api.remote.values import Access
from kithmesh.features.chat.calls.values import Servers
from kithmesh.features.home.family.values import NewBot, NewLine, NewThread
from kithmesh.features.home.terminals.values import NewTerminal, Preset


async def move_in(alice, bob):
    await alice.remote.turn_on(Access(at="127.0.0.1:0"))
    await alice.terminals.switch(on=True)
    await alice.mailboxes.use((await bob.mailboxes.serve()).link)
    await bob.mailboxes.use((await alice.mailboxes.serve()).link)


async def pair(link, day):
    """As a phone's browser would."""
    origin, code = link.partition("/#")[0], link.rpartition("/")[2]
    trust = ssl.create_default_context(cafile=day.folder / "alice" / "authority.pem")
    async with httpx.AsyncClient(verify=trust, trust_env=False) as phone:
        answer = await phone.post(
            f"{origin}/v1/session", json={"code": code}, headers={"Origin": origin}
        )
        answer.raise_for_status()


async def phones(alice, bob, day):
    await alice.remote.get()
    await pair(await alice.phones.link(), day)
    await alice.phones.revoke((await alice.phones.list())[0].id)
    await pair(await alice.family.link(name := f"guest{day.number}"), day)
    guest = next(each for each in await alice.family.people() if each.name == name)
    await alice.family.link_again(guest.id)
    await alice.family.remove(guest.id)
    await alice.family.me()


async def threads(alice, bob, day):
    """No model is set, so no answer is waited for."""
    bot = await alice.threads.add_bot(NewBot(name=day.say(1), instructions=day.say(30)))
    await alice.threads.change_bot(bot.id, NewBot(name=day.say(1), instructions=day.say(30)))
    await alice.threads.bots()
    for _ in range(2):
        thread = await alice.threads.begin(NewThread(bot=bot.id))
        for _ in range(3):
            await alice.threads.say(thread.id, NewLine(text=day.say(20)))
            line = await alice.family.say(NewLine(text=day.say(8)))
    await alice.threads.answer(thread.id)
    await alice.threads.stop(thread.id)
    await alice.threads.turns(thread.id)
    await alice.threads.delete(thread.id)
    await alice.threads.delete_bot(bot.id)
    await alice.threads.list()
    await alice.family.erase(line.id)
    await alice.family.messages()


async def terminals(alice, bob, day):
    await alice.terminals.switch(on=True)
    await alice.terminals.set_preset("echo", Preset(command=["cat", "-"]))
    await alice.terminals.terms()
    terminal = await alice.terminals.open(NewTerminal(preset="echo"))
    await alice.terminals.list()
    await alice.terminals.close(terminal.id)


async def calls(alice, bob, day):
    await alice.calls.set_servers(Servers())
    await alice.calls.servers()
    await alice.calls.hang_up((await alice.calls.start("bob", "v=0")).id)
    call = await bob.calls.start("alice", "v=0")
    await alice.calls.recent()
    await alice.calls.accept(call.id, "v=0")
    await alice.calls.keep(call.id)
    await alice.calls.hang_up(call.id)


async def teams(alice, bob, day):
    members = f"address,name\n{(await alice.identity.get()).card},Alice\n"
    signed = await bob.teams.sign(name := f"choir{day.number}", members)
    await alice.teams.preview(signed.roster)
    await alice.teams.import_(signed.roster, signer=(await bob.identity.get()).address)
    await alice.teams.get(name)
    await alice.teams.members(name)
    await alice.teams.leave(name)
    await alice.teams.sign("office", f"address,name\n{day.card},Friend\n")
    await alice.teams.list()
    await alice.kiosk.open(at="127.0.0.1:0")
    await alice.kiosk.get()
    await alice.kiosk.close()


async def mailboxes(alice, bob, day):
    await alice.mailboxes.serve()
    await alice.mailboxes.sync()
    await alice.mailboxes.list()
    await alice.mailboxes.tenants()


CHORES = (phones, threads, terminals, calls, teams, mailboxes)
