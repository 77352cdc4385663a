"""The rules, as they must hold once the network has healed."""

from collections import Counter, defaultdict

import trio

from kithmesh.api import NotFound
from kithmesh.crypto import to_did
from kithmesh.features.agents.jobs import Jobs
from kithmesh.features.agents.tasks import Tasks
from kithmesh.features.core.contacts import Contacts
from kithmesh.features.core.rooms import name_of_room
from kithmesh.features.network.doctor import Repairs
from kithmesh.store import Channel, Kind
from kithmesh.store.channels import FOR_FRIENDS, PUBLISHED, is_published_by, is_room, room_of
from kithmesh.store.log.audit import StoredRun

from ..jobs.helpers import leaves
from ..rooms import check_known_rooms, counting
from .mishaps import holds
from .world import STREAM


async def view_of(host, story, place):
    """All that every member must agree on."""
    node, where = host.node, story.address(place)
    messages = counting(node.messages.conversation(where, limit=1000))
    events = counting(await node.streams.read(STREAM, in_=where, limit=1000))
    view = {
        "messages": [(each.id, each.body) for each in messages],
        "events": sorted((each.id, each.body) for each in events if not each.erased),
        "tally": (await node.projections.query(STREAM, in_=where)).items,
    }
    if place in story.rooms:
        room, doc = node.rooms.get(place), await node.documents.get(place)
        assert not doc.set_aside, f"rule 15: {host} set an honest edit aside"
        history = counting(await node.documents.history(place, limit=1000))
        view |= {"members": (room.members, room.admins), "doc": doc, "history": history}
    return view


def agree(views, place, names):
    (first, one), *others = views.items()
    for host, other in others:
        for name in names:
            assert one[name] == other[name], (
                f"rule 11: {first} and {host} differ in the {name} of {place[:14]}:\n"
                f"{one[name]}\n{other[name]}"
            )


def is_orphan(host, story):
    """It was linked by a key that was lost with a disk before the two had synced."""
    logs = host.node.store.logs
    is_alone = {run.log for run in logs.heads} == {logs.own}
    return host.owner in story.rewound and host.name != host.owner and is_alone


class Checks:
    def __init__(self, story):
        self.story, self.hosts = story, story.world.hosts
        self.live = [h for h in self.hosts if h not in story.revoked and not is_orphan(h, story)]
        self.views = defaultdict(dict)  # by a room's id, or by the set of one or two owners

    async def all(self):
        story = self.story
        assert trio.current_time() > story.world.busy_until + 1, "a tool still runs"
        for host in self.live:
            await self.healed(host)
        for host in self.live:
            assert host.node.store.settled, f"{host} is not settled"
            check_known_rooms(host.node)
            for peer in (host.owner, *story.contacts[host.owner]):
                assert story.addresses[peer] in (
                    *host.node.services[Contacts].people.records,
                    host.node.address,
                ), f"{host} does not know {peer}"
                self.views[frozenset((host.owner, peer))][host] = await view_of(host, story, peer)
            for room in host.node.rooms.list().items:
                if room.state == "joined":
                    self.views[room.id][host] = await view_of(host, story, room.id)
        self.agreement()
        for said in story.said:
            self.arrival(said)
            self.secrecy(said)
            await self.authorship(said)
        for host in self.hosts:
            self.holdings(host)
        await self.posts()
        self.jobs()
        for id, (host, called) in story.calls.items():
            self.call(id, host, called)
        for issuer, guests in story.invites:
            address = story.addresses[issuer.owner]
            outcomes = [guest.node.contacts.get(address).invite for guest in guests.values()]
            assert outcomes.count("accepted") <= 1, "rule 10: one invite let two in"

    async def healed(self, host):
        """The logs and files are looked at in ways that do not tell the node of damage."""
        store = host.node.store
        logs, said = store.logs, f"rule 20: {host} is not healed"
        assert not (damaged := host.node.services[Repairs].damaged()), f"{said}: {damaged}"
        if host in self.story.rotten:
            with logs.database.read() as txn:
                assert dict(txn["heads"].scan()) == {
                    r.key: h.encode() for r, h in logs.heads.items()
                }, said
                for run, head in logs.heads.items():
                    seq = 0
                    while seq < head.count:
                        count, damage = StoredRun(txn, run).audit(head, seq)
                        assert not damage, f"{said}: {damage}"
                        seq += count
            for blob in list(store.blobs.held.values()):
                assert not blob.is_whole or await blob.is_sound(trio.lowlevel.checkpoint), said
            # A flip in the views is found when its row is read, or by a check.
            await host.node.logs.verify()
            assert (await host.node.logs.verify()).ok, said
            await store.settle()

    async def posts(self):
        """Contacts follow each other, and so see each post as its author's devices do."""
        story, seen = self.story, {}
        for host in self.live:
            for post in (await host.node.posts.feed(limit=1000)).items:
                said = [each.text for each in host.node.comments.list(post.id).items]
                seen[host, post.id] = post.text, post.stars, said
        for post in story.posts:
            circle = {post.host.owner, *story.contacts[post.host.owner]}
            views = [seen.get((host, post.id)) for host in self.live if host.owner in circle]
            # A disk that is put back, or a revocation, may take a post or a remark with it.
            if not circle & {*story.rewound, *(host.owner for host in story.revoked)}:
                assert all(view == views[0] for view in views), f"rule 11: a post is {views}"
                assert (views[0] is None) == bool(post.retractor), f"a post is {views[0]}"

    def jobs(self):
        story = self.story
        assert not story.world.overdrawn, "a job passed its ceiling"
        for host in self.live:
            for job in host.node.jobs.list(limit=1000).items:
                # Only the device that runs a job ends it unasked.
                is_run = any(h.node.store.is_here(job.device) for h in self.live)
                if job.state == "running":
                    assert not is_run, f"{job.id[:8]} of {host} has no end"
                    continue
                assert job.ledger.reserved == 0, f"{job.id[:8]} of {host} still reserves"
                for leaf in leaves(job.tasks):
                    charged = [each for each in leaf.awards if each.state == "charged"]
                    assert len(charged) == (leaf.state == "completed"), f"{leaf.id} is {leaf.state}"
        for id, host in story.jobs.items():
            if host in self.live and host.owner not in story.rewound:
                assert host.node.services[Jobs].now(id).state != "running"

    def call(self, id, host, called):
        story, runs = self.story, self.story.world.runs[id]
        # A disk that is put back may lose a start of which nobody else had heard.
        assert runs <= 1 or called in story.rewound, f"rule 10: {id[:8]} ran {runs} times"
        has_lost = {host.owner, called} & {*story.rewound, *(h.owner for h in story.revoked)}
        if not has_lost:
            task = host.node.services[Tasks].now(id)
            assert task.is_over, f"{id[:8]} of {host} is still {task.state}"
            is_run = task.state == "completed"
            assert runs == is_run or task.state == "interrupted", f"{id[:8]} is {task.state}"

    def agreement(self):
        story = self.story
        for place, views in self.views.items():
            if room := story.rooms.get(place):
                agree(views, place, ("members", "doc", "history", "events", "tally"))
                agree(views, place, ("messages",) * room.history)
                members, _ = next(iter(views.values()))["members"]
                # An invitation may be lost with the disk of either side.
                for host in self.live if not room.invited & story.rewound else ():
                    is_member = story.addresses[host.owner] in members
                    assert is_member <= (host in views), f"{host} never got into {place[:14]}"
            else:
                agree(views, " and ".join(sorted(place)), ("messages", "events", "tally"))

    def _may_be_void(self, host, place):
        room = self.story.rooms.get(place)
        # Whoever was added by one who then lost the right may never have been a member.
        return host in self.story.revoked or bool(
            room and host.owner in room.ousted | room.returned
        )

    def arrival(self, said):
        story, room = self.story, self.story.rooms.get(said.place)
        is_owed = not said.may_be_lost and not self._may_be_void(said.host, said.place)
        place = said.place if room else frozenset((said.host.owner, said.place))
        for host, view in self.views[place].items():
            if said.kind == "item":
                count = view["doc"].value.get("todo", []).count(said.text)
                assert is_owed <= count <= 1, (
                    f"rules 14 and 16: {host} has {said.text} {count} times"
                )
                continue
            listed = view[f"{said.kind}s"]
            count = Counter((body or {}).get("text") for _, body in listed)[said.text]
            if said.eraser:
                is_sure = not self._may_be_void(said.eraser, said.place)
                if is_sure and said.eraser.owner not in story.rewound:
                    assert not count, f"rule 8: {host} still shows the erased {said.text}"
                continue
            is_reader = (
                not room
                or room.history
                or said.kind == "event"
                or (host.owner in room.founders - room.ousted)
            )
            assert (is_owed and is_reader) <= count <= 1, f"{host} has {said.text} {count} times"
            ids = [id for id, _ in listed]
            if count and said.reply_to in ids:
                assert ids.index(said.reply_to) < ids.index(said.id), (
                    f"rule 9: {said.text} at {host}"
                )
            if (
                count
                and said.file
                and not room
                and host.owner != said.host.owner
                and (said.host.owner not in story.rewound and said.host not in story.revoked)
            ):
                assert host.node.files.get(said.file).state == "held", f"{host} lacks a file"

    async def authorship(self, said):
        """Void or not, the device that wrote something can still read it."""
        node, is_lost = said.host.node, said.host.owner in self.story.rewound
        if said.kind == "item" and not is_lost:
            changes = (await node.documents.history(said.place, limit=1000)).items
            assert said.text in [e.value for c in changes for e in c.effects], (
                f"{said.text} is lost"
            )
        elif not is_lost and not said.eraser:
            assert node.messages.get(said.id).body["text"] == said.text, f"{said.text} is lost"

    def secrecy(self, said):
        story, room = self.story, self.story.rooms.get(said.place)
        for host in said.hidden_from:
            may_be_back = (
                room and host.owner in room.returned | room.appointed and host not in story.revoked
            )
            if not may_be_back and not (room and room.invited & story.rewound):
                assert not holds(host, said), f"{host} was out, and reads {said.text}"

    def holdings(self, host):
        story, node = self.story, host.node
        logs, me = node.store.logs, node.address
        mine = {Channel.between(me, address).id for address in story.addresses.values()}
        for run in logs.heads:
            if is_room(run.channel):
                is_theirs = host.owner in story.rooms[name_of_room(room_of(run.channel))].invited
            elif run.channel[0] in PUBLISHED:
                (author,) = (
                    n for n, a in story.addresses.items() if is_published_by(a, run.channel)
                )
                invited = ({issuer.owner, *guests} for issuer, guests in story.invites)
                friends = {author, *story.contacts[author]}.union(
                    *(i for i in invited if author in i)
                )
                is_theirs = host.owner in friends or run.channel[0] not in FOR_FRIENDS
            else:
                is_theirs = run.channel in mine or run.channel[0] == Kind.PUBLIC
            assert is_theirs, f"rule 4: {host} holds a channel that is not theirs"
        # Nobody gives a revoked device what it has lost.
        is_cut_off = host in story.rotten and host not in self.live
        assert is_cut_off or logs.verify() == [], f"rule 2: {host} holds what does not verify"
        former = {key for each in story.rolled_back for _, key in each.keys}
        for log, fork in logs.stops.items():
            assert log in former, f"rules 1 and 7: {host} stopped {to_did(log)}, which is sound"
            assert fork is None or fork.check() is None, "rule 6"
        assert not node.status().retired, f"rule 7: {host} cannot write"
        assert not node.status().skipped, f"rule 11: {host} skipped an honest entry"
        if host.starts == 1:
            assert max(host.reactions.values(), default=0) <= 1, f"{host} reacted twice"

    async def rebuild(self, host):
        """Rule 12, and that compacting leaves nothing of what was erased."""
        reactions = Counter(host.reactions)
        places = {key: views[host] for key, views in self.views.items() if host in views}
        await host.node.logs.compact()
        await host.node.store.settle()
        for key, before in places.items():
            place = key if isinstance(key, str) else min(key - {host.owner}, default=host.owner)
            assert await view_of(host, self.story, place) == before, (
                f"rule 12: {host}, {place[:14]}"
            )
        assert host.reactions == reactions, f"rule 12: {host} reacted again"
        stored = b"".join(path.read_bytes() for path in host.home.path.glob("*db*"))
        for said in self.story.said:
            try:
                is_erased = said.eraser and host.node.messages.get(said.id).erased
            except NotFound:
                continue
            assert not is_erased or said.text.encode() not in stored, f"{said.text} is on disk"
