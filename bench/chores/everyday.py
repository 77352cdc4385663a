"""A day's use of contacts, messages, rooms, streams, notes, posts and agents."""

import json

import trio

from kithmesh.api import McpResult, NewEvent, Offer, Outgoing, Skill, tool

BULK = 300


@tool
def shout(title: str, description: str, inputs: dict, files: dict) -> str:
    """Does a subtask."""
    return str(inputs).upper()


@tool
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


TOOLS = [add, shout]
SPENT = {"stream": "costs", "kind": "sum", "field": "amount"}


async def move_in(alice, bob, folder):
    await bob.contacts.add((await alice.contacts.invite()).link, "alice")
    await alice.contacts.update((await bob.identity.get()).address, alias="bob")
    for node, name, other in ((alice, "alice", "bob"), (bob, "bob", "alice")):
        await node.vault.use(folder / f"{name}-vault")
        await node.notes.write("shared/first.md", "# First\n")
        await node.vault.mark("shared", "friends")
        await node.shares.add("shared", other)
        await node.follows.follow(other)
        await node.membership.join()
    await bob.mirrors.add("alice", folder / "mirror")
    await bob.membership.offer("shout", Skill(price="0"))
    await alice.projections.declare("spent", SPENT)
    await alice.rooms.create("office", ["bob"])


async def people(alice, bob, day):
    await alice.identity.rename(day.say(2))
    await alice.contacts.invite()
    await alice.contacts.add(day.card, name := f"friend{day.number}")
    await alice.contacts.update(name, trust="direct")
    await alice.contacts.set_rule(name, "comment", "deny")
    await alice.contacts.accept(name)
    await alice.contacts.get(name)
    await alice.identity.get()
    await alice.contacts.list()
    await alice.contacts.strangers()
    await alice.presence.set("busy" if day.number % 2 else "online", [f"skill{day.number}"])
    await alice.presence.list()
    await alice.presence.discover("skill")
    await alice.devices.link()
    await alice.devices.list()
    link = await alice.team_links.create(3, label=day.say(1))
    await alice.team_links.get(link.id)
    await alice.team_links.revoke(link.id)
    await alice.team_links.list()
    await alice.introductions.introduce("bob", name)
    await alice.audit.export((await alice.audit.list()).items[0].id)
    await alice.status()


async def messages(alice, bob, day):
    batch = [Outgoing(to="bob", type="chat", body={"text": day.say(12)}) for _ in range(BULK)]
    await alice.messages.send_batch(batch)
    asked = await bob.messages.send("alice", "chat", {"text": day.say(30)})
    await alice.messages.send("bob", "chat", {"text": day.say(5)}, in_reply_to=asked.id)
    wrong = await alice.messages.send("bob", "chat", {"text": day.say(5)})
    await alice.messages.erase(wrong.id)
    await alice.messages.get(asked.id)
    await alice.messages.thread(asked.id)
    await alice.messages.mark_read("bob")
    await alice.messages.conversation("bob")
    await alice.messages.conversation("bob", unread=True)
    await alice.messages.conversations()
    await alice.messages.recent()
    await alice.messages.inbox()
    await alice.messages.requests()
    await alice.messages.void()
    await alice.messages.search(day.say(1))
    file = await alice.files.add(day.say(2000).encode(), name="minutes.txt")
    await alice.messages.send("bob", "chat", {"text": ""}, attachments=[file])
    await alice.files.drop(await alice.files.add(day.say(9).encode(), name="spare.txt"))
    await alice.files.get(file)
    await alice.files.fetch(file)
    await alice.files.read(file)
    await alice.files.save(file, day.folder / f"minutes{day.number}.txt")
    await alice.files.list()
    await alice.files.space()


async def rooms(alice, bob, day):
    room = await alice.rooms.create(f"project {day.number}")
    await alice.rooms.invite(room, "bob")
    await alice.rooms.appoint(room, "bob")
    await alice.rooms.link(room)
    await alice.messages.send(room.id, "chat", {"text": day.say(8)})
    await alice.rooms.members(room)
    await alice.rooms.remove(room, "bob")
    club = await bob.rooms.create(f"club {day.number}")
    await alice.rooms.join((await bob.rooms.link(club)).link)
    await alice.rooms.accept(club.id)
    await alice.rooms.leave(club.id)
    await alice.rooms.get("office")
    await alice.rooms.list()
    edits = [[{"op": "append", "path": ["agenda"], "value": day.say(4)}] for _ in range(20)]
    await alice.documents.patch_batch("office", edits)
    await alice.documents.patch("office", [{"op": "put", "path": ["motto"], "value": day.say(3)}])
    await alice.documents.get("office")
    await alice.documents.text("office", "motto")
    await alice.documents.history("office")
    await alice.documents.export("office")


async def streams(alice, bob, day):
    def cost():
        return {"amount": day.draw.randrange(10_000), "for": day.say(3), "tags": [day.say(1)]}

    await alice.streams.append_batch(
        "costs", [NewEvent(type="spent", body=cost()) for _ in range(BULK)]
    )
    event = await alice.streams.append("costs", "spent", cost(), idempotency_key=day.say(9))
    await alice.streams.append(f"diary{day.number}", "noted", day.say(40), in_="bob")
    await alice.streams.get("costs", event.id)
    await alice.streams.erase("costs", event.id)
    await alice.streams.read("costs", order="desc")
    await alice.streams.read("costs", type="refunded")
    await alice.streams.list()
    await alice.projections.declare(name := f"days{day.number}", {"stream": name, "kind": "count"})
    await alice.projections.get("spent", (await alice.projections.query("spent")).items[0].key)
    await alice.projections.failures("spent")
    await alice.projections.list()
    await alice.projections.drop(name)
    await alice.reactors.list()
    await alice.logs.list()


async def notes(alice, bob, day):
    for number in range(5):
        text = f"# {day.say(3)}\n\n{day.say(200)} [[first]] #{day.say(1)}\n"
        await alice.notes.write(f"shared/{day.number}-{number}.md", text)
    await alice.notes.write("drafts/today.md", day.say(50))
    await alice.notes.move("drafts/today.md", path := f"diary/{day.number}.md")
    await alice.vault.mark(path, "friends")
    await alice.notes.delete(f"shared/{day.number}-0.md")
    await alice.notes.save(McpResult(server="web", tool="find", query="x", result=day.say(50)))
    await alice.vault.scan()
    await alice.vault.list()
    await alice.vault.status()
    await alice.vault.history()
    await alice.shares.list()
    await alice.shares.preview("bob")
    await alice.shares.preview_note("bob", "shared/first.md")
    await alice.knowledge.search(day.say(1))
    await alice.knowledge.ask("first", peers=["bob"])
    await alice.knowledge.note(path)


async def posts(alice, bob, day):
    post = await alice.posts.publish(day.say(90), title=day.say(4), audience="public")
    await alice.posts.edit(post.id, text=day.say(95))
    await alice.posts.retract((await alice.posts.publish(day.say(9))).id)
    his = await bob.posts.publish(day.say(40), topics=[f"topic{day.number}"], audience="public")
    await bob.comments.add(post.id, day.say(6))
    await alice.comments.add(his.id, day.say(6))
    await alice.comments.remove((await alice.comments.add(his.id, day.say(6))).id)
    await alice.comments.star(his.id, True)
    await alice.comments.list(post.id)
    await alice.profiles.update(about=day.say(12))
    await alice.profiles.get("bob")
    await alice.follows.follow_topic(f"topic{day.number}")
    await alice.follows.list()
    await alice.follows.unfollow_topic(f"topic{day.number}")
    await alice.posts.get(his.id)
    await alice.posts.open(his.url)
    await alice.posts.preview(day.say(90))
    await alice.posts.feed()
    await alice.posts.list()
    await alice.posts.atom()
    await alice.explore.authors()
    await alice.explore.topics()
    await alice.explore.listings()
    await alice.explore.search(day.say(1))


async def agents(alice, bob, day):
    await alice.tasks.invoke("bob", "add", {"a": day.number, "b": 1})
    hers = await alice.tasks.start("bob", day.say(3))
    await bob.tasks.ask(hers.id, day.say(4))
    await alice.tasks.answer(hers.id, day.say(2))
    await alice.tasks.cancel(hers.id)
    task = await bob.tasks.start("alice", day.say(3), day.say(20))
    await alice.tasks.progress(task.id, day.say(3))
    await alice.tasks.ask(task.id, day.say(4))
    await bob.tasks.answer(task.id, day.say(2))
    await alice.tasks.finish(task.id, day.say(10))
    await alice.tasks.get(task.id)
    await alice.tasks.list()
    await alice.tools.offer(name := f"tool{day.number}", Offer(description=day.say(6)))
    await alice.tools.list()
    await alice.tools.withdraw(name)
    await alice.agents.add(name := f"agent{day.number % 50}", description=day.say(5))
    await alice.agents.update(name, rate=30)
    await alice.agents.get(name)
    await alice.agents.token(name)
    await alice.agents.list()
    await alice.agents.revoke(name)
    await alice.contacts.set_rule("bob", "message", "ask")
    for decide in (alice.approvals.approve, alice.approvals.refuse):
        await bob.messages.send("alice", "chat", {"text": day.say(5)})
        held = await alice.approvals.get((await alice.approvals.list()).items[0].id)
        await decide(held.id)
    await alice.contacts.set_rule("bob", "message", None)


async def jobs(alice, bob, day):
    await alice.membership.offer("sums", Skill(price="1", by="add"))
    await alice.membership.get()
    await alice.membership.withdraw("sums")
    await alice.market.providers()
    step = {"id": "one", "skill": "shout", "inputs": ["text"]}
    plan = {"title": day.say(2), "budget": "1", "inputs": {"text": day.say(5)}, "tasks": [step]}
    await alice.jobs.preview(plan)
    await alice.jobs.preview_text(json.dumps(plan))
    job = await alice.jobs.run(plan)
    while (await alice.jobs.get(job.id)).state == "running":  # noqa: ASYNC110
        await trio.sleep(0.01)
    await alice.jobs.rate(job.id, "one", good=True)
    await alice.jobs.report(job.id)
    await alice.jobs.archive(job.id)
    await alice.jobs.list()


CHORES = (people, messages, rooms, streams, notes, posts, agents, jobs)
