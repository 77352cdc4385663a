"""Sound events of every built-in stream, and ways to spoil them."""

import random
import re

import httpx

from kithmesh.api import Joining, Offer, Skill, join_device
from kithmesh.api.http.app import declared
from kithmesh.features.agents.agents import Agents
from kithmesh.features.agents.tasks import TaskDispatcher
from kithmesh.features.contract import Register
from kithmesh.features.home.family.values import NewBot, NewLine, NewThread
from kithmesh.store import Channel, Kind, Post
from kithmesh.store.channels import chat_of, is_app_stream
from kithmesh.store.channels.erasures import Recall
from kithmesh.store.channels.payloads import Target

from ..agents.helpers import held, mail
from ..helpers import ROOT, until
from ..mesh import chat, level

# None of it names a host, or a folder outside the working directory.
JUNK = [
    *(None, True, 0, -1, 1.5, 2**63, 10**30, 1e308, "", "x", "zz", "0" * 64, "é\0\n", "x" * 5000),
    *([], [1], [None, None], ["x", {}], [[]], {}, {"who": 1}, {"address": []}),
    "did:key:z6Mk",
]
EXTREMES = ["", "x", "0" * 64, "é\0\n", "x" * 5000, "did:key:z6Mk", 0, -1, 2**63, 10**30, 1e308]
# These never end, or are the whole home.
UNREAD = ("/events", "/notices", "/subscriptions/{name}", "/backup", "/doctor")
# Names in the source that look like those of streams, and that no event has.
NO_STREAMS = {"kith.orchestrator", "kith.frame", "kith.keys", "kith.void", "kith.document"}


async def household(mesh):
    """Alice, her phone, her contact Bob, and Carol who only shares a room with her."""
    alice, bob = await mesh.friends("alice", "bob", api="127.0.0.1:0")
    carol = await mesh.start("carol")
    await alice.rooms.create("trip", ["bob"])
    await carol.rooms.join((await alice.rooms.link("trip")).link)
    await join_device((await alice.devices.link()).link, mesh.directory / "phone", name="phone")
    phone = await mesh.start("phone")
    await until(lambda: phone.rooms.list().items and len(alice.rooms.get("trip").members) == 3)
    await level(alice, bob, carol, phone)
    return alice, phone, bob, carol


async def live(alice, bob, carol, folder):
    """A little of every feature."""
    await alice.projections.declare("total", {"stream": "costs", "kind": "sum", "field": "n"})
    await alice.files.set_quota(1 << 30)
    await alice.team_links.create(5)
    await alice.follows.follow_topic("boats")
    await alice.family.say(NewLine(text="dinner"))
    await alice.threads.add_bot(NewBot(name="Cook", instructions="cook"))
    await alice.threads.begin(NewThread())
    helper = alice.services[Agents].acting((await alice.agents.add("helper", chat=["bob"])).token)
    await alice.agents.update("helper", instructions="be brief")
    for node, other, name in ((alice, bob, "bob"), (bob, alice, "alice")):
        await node.presence.set("busy")
        await node.profiles.update(about="about")
        await node.tools.offer("echo", Offer(to=[name]))
        await node.membership.join(Joining(capacity=2))
        await node.membership.offer("echo", Skill(price="1"))
        await node.streams.append("costs", "spent", {"n": 1}, in_=name)
        await chat(node, name, "hello", attachments=[await node.files.add(b"a", name="a.txt")])
        await chat(node, "trip", "hello")
        (root := folder / f"{name}-notes" / "shared").mkdir(parents=True)
        (root / "a.md").write_text("a note")
        await node.vault.use(root.parent)
        await node.vault.mark("shared", "friends")
        await node.shares.add("shared", name)
        post = await node.posts.publish("a post", title="Post", audience="friends")
        await other.follows.follow(node.address)
        await level(alice, bob)
        await other.comments.add(post.id, "a comment")
        await other.comments.star(post.id)
        await other.mirrors.add(node.address, folder / f"{name}-copy")
        task = await other.tasks.invoke(node.address, "echo", {}, timeout=0)
        async with node.services[TaskDispatcher].take("echo") as taken:
            await node.tasks.progress(taken.id, "half", fraction=0.5)
            await node.tasks.finish(task.id, "done")
        await other.tasks.start(node.address, "A task")
        await node.jobs.run({"title": "J", "budget": "9", "tasks": [{"id": "e", "skill": "echo"}]})
    await mail(helper)
    await alice.approvals.refuse(await held(helper.say("trip", "beyond its scope")))
    await alice.approvals.approve(await held(helper.say("trip", "also beyond it")))
    await alice.messages.mark_read("bob")
    await level(alice, bob, carol)


def own_streams(node):
    """Those that its projections follow, and any other that the source names."""
    files = (file for folder in ("features", "store") for file in (ROOT / folder).rglob("*.py"))
    named = {name for f in files for name in re.findall(r'"(kith\.[a-z._]*[a-z])"', f.read_text())}
    followed = {each.stream for each in node.store.engine.projections if not each.background}
    return (named | followed) - NO_STREAMS


def changes(alice, sound):
    """The other ways in which each register's value can be written."""
    registers = {p.stream for p in alice.store.engine.projections if isinstance(p, Register)}
    latest = {each[0]: each[2] for each in sound if each[0] in registers and each[2][1]}
    for stream, (name, value) in latest.items():
        yield stream, "set", [name, value | {"$changed": [*value][:2]}]
        yield stream, "set", [name, {"$changed": []}]
        yield stream, "move", [name, value]
        yield stream, "disown", [name[::-1], None]


def samples(alice):
    """One event of each kind of channel, stream and type; and bodies for what was not lived."""
    with alice.store.read() as snapshot:
        events = snapshot.timeline.many(each.id for each in snapshot.timeline.arrivals())
    device, me = alice.identity.get().device, alice.address
    paired = {"name": "P", "person": "owner", "device": device, "sealed": "aaaa"}
    way = {"key": "0" * 64, "endpoints": []}
    room = alice.rooms.get("trip").id
    recall = Recall(me, bytes([Kind.CARDS]), [Target(bytes(32), 1, bytes(32))])
    cut = {"room": room, "writer": me, "void": 1, "device": device}
    written = [
        ("kith.takeovers", "claim", {"device": device, "by": device}),
        ("kith.recalls", "recall", recall.body),
        ("kith.cuts.rooms", "set", [room + me, cut]),
        ("kith.cuts.devices", "set", [device, cut | {"room": None, "writer": device}]),
        ("kith.readmissions", "set", ["id", {"room": room, "member": me, "device": device}]),
        ("kith.members.recovery", "set", ["id", {"sealed": "aaaa"}]),
        ("kith.threads.dropped", "set", ["id", {"device": device}]),
        ("kith.releases", "release", events[-1].id.hex()),
        ("kith.forks", "fork", {"device": device}),
        ("kith.lacking", "lacking", {"missing": ["0" * 64], "have": []}),
        ("kith.phones", "set", ["id", paired | {"paired_at": "2030-01-01T00:00:00Z"}]),
        ("kith.members", "set", ["id", {"name": "Kid", "about": ""}]),
        ("kith.voice", "set", ["servers", {"servers": []}]),
        ("kith.switches", "set", ["other", {"on": True}]),
        ("kith.follows", "set", [me, {"on": True, "alias": "a", "card": None}]),
        ("kith.vault.plugins", "set", ["name", {"active": False, "settings": {}}]),
        ("kith.mailboxes", "mailbox", way),
        ("kith.mailboxes.adopted", "set", ["0" * 64, way]),
        ("kith.mailboxes.leads", "set", [me, {"serial": 1, "ways": [way]}]),
        ("kith.introductions", "introduction", {"card": alice.identity.get().card}),
        *(
            (f"kith.words.thread.{each.id}", "line", ["user", "AAAA"])
            for each in alice.threads.list()
        ),
        *(("", type, {"value": 1, "text": "t"}) for type in ("task.input", "task.cancel", "call")),
    ]
    names = {me: "me"} | {each.address: each.alias for each in alice.contacts.list().items}
    found = {
        (e.channel[0], e.stream, e.type, names.get(e.author, "")): (
            e.stream,
            e.type,
            e.body,
            e.reply_to,
            e.channel[0],
        )
        for e in events
        if not (e.erased or is_app_stream(e.stream))
    }
    # In no order of arrival, so that a seed spoils the same things each time.
    found = dict(sorted(found.items()))
    written += changes(alice, [*found.values(), *written])
    direct = "kith.recalls", "recall", recall.body, None, Kind.DIRECT
    return [*found.values(), *((*each, None, None) for each in written), direct]


def spoiled(rng, value):
    """With one part of it replaced or left out."""
    if not (value and isinstance(value, dict | list)) or rng.random() < 0.1:
        return rng.choice(JUNK)
    copy = value.copy()
    key = rng.choice([*copy] if isinstance(copy, dict) else range(len(copy)))
    if rng.random() < 0.1:
        del copy[key]
    else:
        copy[key] = spoiled(rng, copy[key])
    return copy


def extremes(value):
    """With one field at a time changed to an extreme of its type, which a type check lets by."""
    if isinstance(value, dict | list):
        for key in [*value] if isinstance(value, dict) else range(min(len(value), 3)):
            for inner in extremes(value[key]):
                (copy := value.copy())[key] = inner
                yield copy
    elif isinstance(value, bool):
        yield not value
    else:
        kind = str if value is None or isinstance(value, str) else int | float
        yield from (each for each in EXTREMES if isinstance(each, kind))


def channels(writer, alice):
    """All in which the writer's events reach Alice, by kind."""
    with alice.store.read() as snapshot:
        me, (room,) = writer.address, snapshot.rooms()
    friends = [each.address for each in writer.contacts.list().items]
    every = [
        Channel.public(me),
        *(Channel.published(kind, me, friends * (kind > 7)) for kind in range(6, 10)),
        Channel(room),
        Channel(chat_of(room)),
        Channel.between(me, alice.address),
        *([Channel.between(me, friends[0])] if me == alice.address else []),
    ]
    return {channel.id[0]: channel for channel in every}


def posts(seeds, writer, alice, sound, spoil=spoiled):
    """Each where it belongs if the writer can write there, and now and then somewhere else."""
    reach = channels(writer, alice)
    for stream, type, body, reply_to, kind in sound:
        rng = random.Random(seeds.random())
        kind = kind or {"kith.lacking": Kind.ROOM, "kith.mailboxes": Kind.PUBLIC}.get(stream)
        kind = kind or (Kind.SELF if stream not in ("", "kith.introductions") else Kind.DIRECT)
        if kind not in reach or rng.random() < 0.1:
            may_publish = stream.startswith("kith.words.")
            kind = rng.choice([each for each in reach if may_publish or each < Kind.CARDS])
        if stream != "kith.certificates" or kind != Kind.SELF:  # refused before it is an event
            reply_to = reply_to if rng.random() < 0.9 else rng.choice([None, bytes(32)])
            erasable = not stream or stream.startswith("kith.words.")
            agent = rng.choice([None, None, None, "zz", "a/helper/1/", "//-1/", "/é/99/x"])
            yield Post(reach[kind], stream, type, spoil(rng, body), reply_to, erasable, agent=agent)


async def read_everything(node):
    """The status of every GET route, each with every name that the lists give."""
    headers, statuses = {"Authorization": f"Bearer {node.info.token}"}, {}
    url = f"{node.info.api}/v1"
    async with httpx.AsyncClient(base_url=url, headers=headers, trust_env=False) as http:

        async def get(path, query=None):
            response = await http.get(path, params=query)
            statuses[path] = response.status_code, response.text[:200]
            return response

        routes = [path[3:] for path, verbs, _ in declared() if "GET" in verbs]
        routes = [path for path in routes if not path.endswith(UNREAD)]
        listed = {}
        for path in (path for path in routes if "{" not in path):
            response = await get(path, {"q": "hello", "limit": 1000})
            is_json = "json" in response.headers.get("content-type", "")
            body = response.json() if is_json else None
            listed[path] = body.get("items", []) if isinstance(body, dict) else []

        def names(path, field="id"):
            return [each[field] for each in listed[path] if re.fullmatch(r"[\w:.-]+", each[field])]

        people, rooms = [node.address, *names("/contacts", "address")], names("/rooms")
        given = {
            "address": [*people, *rooms],
            "peer": people,
            "room": rooms,
            "id": names("/messages")[-4:],
            "post": names("/posts")[:4] + names("/feed")[:4],
            "task": names("/tasks")[:6],
            "job": names("/jobs")[:3],
            "agent": names("/agents", "name")[:3],
            "approval": names("/approvals")[:3],
            "entry": names("/audit")[:2],
            "thread": names("/family/threads")[:3],
            "link": names("/team-links")[:3],
            "file": names("/files")[:2],
            "name": ["total"],
            "path": ["shared/a.md"],
        }
        for path in routes:
            if len(fields := re.findall(r"{(\w+)}", path)) == 1:
                for name in given.get(fields[0], ()):
                    await get(path.replace(f"{{{fields[0]}}}", name))
    return statuses
