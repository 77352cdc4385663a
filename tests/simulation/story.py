"""What people do, and the record of it that the checks read."""

from contextlib import suppress
from dataclasses import dataclass, field

import trio

from kithmesh.api import (
    Conflict,
    Forbidden,
    Invalid,
    Joining,
    NotFound,
    Outgoing,
    Skill,
    StoreFailed,
    Unavailable,
)
from kithmesh.api.joining import enrol
from kithmesh.features.core.contacts import Contacts

from .mishaps import Mishaps, holds
from .world import STREAM, Host

MOST_HOSTS = 20
# By the name of a method.
WEIGHTS = {
    "chat": 20,
    "batch": 2,
    "attach": 1,
    "event": 8,
    "erase": 5,
    "edit": 10,
    "call": 8,
    "hire": 6,
    "call_off": 1,
    "publish": 5,
    "remark": 3,
    "retract": 1,
    "revise": 2,
    "invite": 1,
    "found": 1,
    "add": 4,
    "remove": 3,
    "leave": 1,
    "appoint": 2,
    "link": 2,
    "revoke": 2,
    "partition": 4,
    "heal": 3,
    "cut": 4,
    "restart": 3,
    "stop": 1,
    "skew": 2,
    "rebuild": 1,
    "rot": 6,
    "copy": 12,
    "roll_back": 6,
}


@dataclass
class Said:
    """A message, an event or an item added to a document."""

    kind: str
    host: Host
    device: str
    place: str  # an owner's name, or a room's id
    text: str
    id: str | None = None
    reply_to: str | None = None
    file: str | None = None
    eraser: Host | None = None
    hidden_from: list[Host] = field(default_factory=list)  # those known to be out by then
    may_be_lost: bool = False


@dataclass
class Posted:
    host: Host
    id: str
    retractor: Host | None = None


@dataclass
class Room:
    id: str
    history: bool
    founders: set[str]
    invited: set[str]
    ousted: set[str] = field(default_factory=set)  # who has ever left or been removed
    returned: set[str] = field(default_factory=set)
    appointed: set[str] = field(default_factory=set)  # which wins over a removal at the same time


class Story(Mishaps):
    def __init__(self, world, draw):
        self.world, self.draw = world, draw
        self.addresses, self.contacts, self.rooms = {}, {}, {}
        self.said, self.revoked, self.invites, self.log = [], set(), [], []
        self.posts, self.jobs = [], {}  # the host that began each job, by its id
        self.rotten = set()  # the hosts in whose files a bit has flipped
        self.calls = {}  # by id: the host that made it, and the owner called
        # Owners whose disks may be put back. Nobody removes them, and they revoke nothing.
        self.careless, self.copies, self.rolled_back, self.rewound = set(), {}, set(), set()

    async def begin(self):
        draw, world = self.draw, self.world
        most = draw.choices((3, 4, 6, 10, MOST_HOSTS), (62, 28, 7.5, 1.5, 1))[0]
        for name in (f"p{number}" for number in range(draw.randint(max(3, most // 2), most))):
            world.hosts.append(host := Host(world, name, name))
            await host.start()
            self.addresses[name], self.contacts[name] = host.node.address, []
        for number, host in enumerate(world.hosts):
            earlier = world.hosts[:number]
            for other in draw.sample(earlier, min(number, draw.choice((1, 2, 2)))):
                for one, two in ((host, other), (other, host)):
                    await one.node.contacts.add(two.node.identity.get().card, two.name)
                    await one.node.follows.follow(two.name)
                    self.contacts[one.name].append(two.name)
        for host in world.hosts:
            await host.node.membership.join(Joining(capacity=draw.randint(1, 3), orchestrate=True))
            price = draw.choice(("0.5", "1", "1.25"))
            await host.node.membership.offer("toil", Skill(price=price, floor="0.4"))
        for host in draw.sample(world.hosts, draw.choice((0, 1, 2))):
            await self.skew(host)
        if draw.random() < 0.4:
            self.careless = {draw.choice(world.hosts).name}
        await self.found(draw.choice(world.hosts))
        await trio.sleep(draw.choice((0, 0.1, 1)))

    async def tell(self):
        for _ in range(self.draw.randint(15, 35)):
            (name,) = self.draw.choices([*WEIGHTS], WEIGHTS.values())
            host = self.draw.choice(self.world.hosts)
            # A home that has been copied does more, so that there is more to lose.
            host = self.draw.choice([host, *self.copies])
            if host.node:
                self.log.append(f"{trio.current_time():8.3f} {host} {name}")
                try:
                    await getattr(self, name)(host)
                except StoreFailed as error:
                    assert self.rotten and "damaged" in str(error), error
                    self._note("refused")
                except Forbidden:
                    # Rule 10: nothing else keeps a write from succeeding.
                    assert host in self.revoked or any(
                        host.owner in room.ousted for room in self.rooms.values()
                    )
            else:
                await host.start()
            await trio.sleep(self.draw.choice((0, 0, 0.01, 0.05, 0.3, 1)))

    def _note(self, *words):
        self.log[-1:] = [" ".join([*self.log[-1:], *(str(word)[:14] for word in words)])]

    def address(self, place):
        return self.addresses.get(place, place)

    def _joined(self, host):
        return [room for room in host.node.rooms.list().items if room.state == "joined"]

    def _known(self, host):
        records = host.node.services[Contacts].people.records
        return [name for name in self.contacts[host.owner] if self.addresses[name] in records]

    def _place(self, host):
        rooms = [room.id for room in self._joined(host)]
        return self.draw.choice([host.owner, *self._known(host), *rooms * 4])

    def _record(self, kind, host, place, **fields):
        node, text = host.node, f"<said {len(self.said)}>"
        members = node.rooms.get(place).members if place in self.rooms else None
        hidden = [
            other
            for other in self.world.hosts
            if (members and self.addresses[other.owner] not in members)
            or (other in self.revoked and node.services[Contacts].people.revoked & other.keys)
        ]
        self._note(text, place)
        return Said(
            kind, host, node.identity.get().device, place, text, hidden_from=hidden, **fields
        )

    async def chat(self, host, attachments=()):
        messages, place = host.node.messages, self._place(host)
        last = messages.conversation(self.address(place), order="desc", limit=1).items
        parent = last[0].id if last and self.draw.random() < 0.8 else None
        said = self._record("message", host, place, reply_to=parent)
        key = said.text if self.draw.random() < 0.2 else None
        options = {"in_reply_to": parent, "idempotency_key": key, "attachments": attachments}
        sending = self.address(place), "chat", {"text": said.text}
        said.id = (await messages.send(*sending, **options)).id
        self.said.append(said)
        assert messages.get(said.id).body == {"text": said.text}, "rule 13"
        assert not key or (await messages.send(*sending, **options)).id == said.id, "rule 8"
        return said

    async def attach(self, host):
        file = await host.node.files.add(self.draw.randbytes(2000), name="a.bin")
        (await self.chat(host, [file])).file = file.id

    async def batch(self, host):
        place, start = self._place(host), len(self.said)
        some = [self._record("message", host, place) for _ in range(self.draw.choice((3, 80)))]
        for number, said in enumerate(some, start):
            said.text = f"<said {number}>"
        items = [Outgoing(to=self.address(place), type="chat", body={"text": s.text}) for s in some]
        for said, sent in zip(some, await host.node.messages.send_batch(items), strict=True):
            said.id = sent.id
        self.said += some

    async def event(self, host):
        said = self._record("event", host, self._place(host))
        body = {"n": len(self.said), "text": said.text}
        said.id = (
            await host.node.streams.append(STREAM, "n", body, in_=self.address(said.place))
        ).id
        self.said.append(said)

    async def erase(self, host):
        places = {host.owner, *self._known(host), *(room.id for room in self._joined(host))}
        own = [s for s in self.said if s.id and s.host.owner == host.owner and s.place in places]
        if own := [said for said in own if not said.eraser and holds(host, said)]:
            said = self.draw.choice(own)
            self._note(said.text)
            assert (await host.node.messages.erase(said.id)).body is None, "rule 13"
            said.eraser = host

    async def edit(self, host):
        if rooms := self._joined(host):
            said = self._record("item", host, self.draw.choice(rooms).id)
            notes = (await host.node.documents.get(said.place)).value.get("notes", "")
            heads = (await host.node.documents.get(said.place)).heads
            index = self.draw.randint(0, len(notes))
            splice = {"index": index, "delete": min(2, len(notes) - index) // 2, "text": "é😀"}
            ops = [
                {"op": "append", "path": ["todo"], "value": said.text},
                {"op": "splice", "path": ["notes"], **splice},
            ]
            try:
                await host.node.documents.patch(said.place, ops, heads=heads)
            except Invalid as error:
                assert "splice" in str(error), error  # an edit came between the two reads
            else:
                self.said.append(said)

    async def call(self, host):
        """Of a tool that every device has. Some last long enough to be cut off."""
        if known := self._known(host):
            name, seconds = self.draw.choice(known), self.draw.choice((0, 0, 0.5, 3))
            calling = self.address(name), "work", {"seconds": seconds}
            self.calls[(await host.node.tasks.invoke(*calling, timeout=0)).id] = host, name
            self._note(name, seconds)

    async def hire(self, host):
        """A job whose workers may fail, hang or be cut off, with little to spare in its budget."""
        draw = self.draw

        def step(id, **more):
            how = draw.choice(("0", "0", "0.5", "3", "fail", "hang"))
            return {"id": id, "skill": "toil", "description": how, **more}

        group = {"id": "group", "tasks": [step("c"), step("d")], "needs": ["a"]}
        plan = {
            "title": f"job {len(self.jobs)}",
            "budget": draw.choice(("2.5", "4", "9")),
            "assign": draw.choice(("direct", "bid")),
            "rebalance": draw.choice(("auto", "auto", "manual", "never")),
            "tasks": [step("a"), step("b"), group | draw.choice(({}, {"hand_to": "any"}))],
        }
        with suppress(Invalid):  # too small a budget, or nobody is known to offer that yet
            job = await host.node.jobs.run(plan | {"stall": 5, "round_time": 2, "deadline": 60})
            self.jobs[job.id] = host
            self._note(job.id, plan["assign"], plan["rebalance"])

    async def call_off(self, host):
        for job in host.node.jobs.list(limit=1).items:
            self._note(job.id)
            with suppress(Conflict):
                await host.node.jobs.cancel(job.id)

    async def publish(self, host):
        audience = self.draw.choice(("friends", "friends", "public"))
        post = await host.node.posts.publish(f"<post {len(self.posts)}>", audience=audience)
        self.posts.append(Posted(host, post.id))
        self._note(post.text, audience)

    async def remark(self, host):
        if posts := (await host.node.posts.feed()).items:
            post = self.draw.choice(posts)
            self._note(post.summary)
            with suppress(NotFound):  # it was retracted meanwhile
                await host.node.comments.add(post.id, f"<comment {len(self.log)}>")
                await host.node.comments.star(post.id, not post.starred)

    async def revise(self, host):
        for card in (await host.node.posts.list("self")).items[:1]:
            with suppress(NotFound, Conflict):  # it was retracted, or its text is yet to come
                text = (await host.node.posts.get(card.id, wait=0)).text
                await host.node.posts.edit(card.id, text=f"{text}\n<line {len(self.log)}>")

    async def retract(self, host):
        held = {post.id for post in (await host.node.posts.list("self")).items}
        for post in [each for each in self.posts if each.id in held][:1]:
            with suppress(NotFound):
                await host.node.posts.retract(post.id)
                post.retractor = host

    async def invite(self, host):
        """One link, used by two."""
        taken = {name for issuer, guests in self.invites for name in (issuer.name, *guests)}
        barred = {host.owner, *self.contacts[host.owner], *taken, *self.careless}
        guests = [
            h for h in self.world.hosts if h.node and h.name == h.owner and h.name not in barred
        ]
        if guests and host.owner not in taken | self.careless:
            link, used = (await host.node.contacts.invite()).link, {}
            self.invites.append((host, used))
            for guest in guests[:2]:
                if guest.skew <= host.skew and guest not in self.revoked:
                    await guest.node.contacts.add(link)
                    used[guest.name] = guest

    async def found(self, host):
        known = self._known(host)
        members = self.draw.sample(known, self.draw.randint(len(known) > 0, len(known)))
        history = self.draw.random() < 0.75
        made = await host.node.rooms.create(
            f"r{len(self.rooms)}", [*map(self.address, members)], shared_history=history
        )
        self.rooms[made.id] = Room(made.id, history, {host.owner, *members}, {host.owner, *members})
        self._note(made.id, history, *members)

    async def _act(self, host, choose, act):
        """Whoever acts may lose the right before they do."""
        ruled = [room for room in self._joined(host) if host.node.address in room.admins]
        pairs = [(room, name) for room in ruled for name in self.addresses if choose(room, name)]
        if pairs:
            room, name = self.draw.choice(pairs)
            self._note(room.id, name)
            try:
                await act(self.rooms[room.id], name)
            except (Forbidden, NotFound, Invalid) as error:
                self._note("refused", error)

    async def add(self, host):
        def is_outside(room, name):
            return name in self._known(host) and self.addresses[name] not in room.members

        async def act(room, name):
            room.returned.add(name)
            room.invited.add(name)
            await host.node.rooms.invite(room.id, self.addresses[name])

        await self._act(host, is_outside, act)

    def _is_other_member(self, host):
        spared = {host.owner, *self.careless}
        return lambda room, name: name not in spared and self.addresses[name] in room.members

    async def remove(self, host):
        async def act(room, name):
            room.ousted.add(name)
            await host.node.rooms.remove(room.id, self.addresses[name])

        await self._act(host, self._is_other_member(host), act)

    async def appoint(self, host):
        async def act(room, name):
            room.appointed.add(name)
            is_admin = self.addresses[name] in host.node.rooms.get(room.id).admins
            await host.node.rooms.appoint(room.id, self.addresses[name], admin=not is_admin)

        await self._act(host, self._is_other_member(host), act)

    async def leave(self, host):
        if host.owner not in self.careless and (rooms := self._joined(host)):
            room = self.rooms[self.draw.choice(rooms).id]
            self._note(room.id)
            room.ousted.add(host.owner)
            await host.node.rooms.leave(room.id)

    async def link(self, host):
        world = self.world
        if host.name == host.owner and len(world.hosts) < MOST_HOSTS and host.skew >= 0:
            link = await host.node.devices.link()
            new = Host(world, f"{host.name}-{len(self.log)}", host.owner)
            new.side = host.side
            try:
                await enrol(new.home, link.link, new.name, new.dial)
            except (Unavailable, Forbidden):
                return
            self._note(new)
            world.hosts.append(new)
            await new.start()

    async def revoke(self, host):
        own = [
            h for h in self.world.hosts if h.owner == host.name != h.name and h not in self.revoked
        ]
        if own and host.owner not in self.careless:
            lost = self.draw.choice(own)
            self._note(lost)
            self.revoked.add(lost)
            await host.node.devices.revoke(lost.name)
