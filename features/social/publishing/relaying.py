"""Relaying remarks on the owner's posts, and erasing the relays of withdrawn remarks."""

from base64 import b64encode
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from ....base.errors import KithError
from ....store import Channel, Event, Post, Store, Topic, disclosure
from ....store.channels import CERTIFICATES, Item
from ...contract import Service, reacts_to
from ...core.contacts import CONTACTS
from ...core.policy import Action, Verdict, allows, verdict
from .events import CARDS, RETRACTED, Site
from .publications import Publications
from .remarks import MAX_PROOF, RELAYED, RELAYS, REMARKS, SENT, STAR, Relay, Relays, Remarks
from .views import PostViews

_PER_COMMIT = 200


def may_remark(views: PostViews, writer: str, site: Site) -> Verdict:
    """Whether a peer may remark on the owner's posts. Unless it is ALLOW or DENY, remarks wait."""
    record = views.people.record(writer)
    if site.audience == "friends" and not allows(record, Action.FRIENDS):
        return Verdict.DENY
    return verdict(record, Action.COMMENT)


def _is_obsolete(views: PostViews, site: Site, post: bytes, relay: Relay) -> bool:
    timeline = views.snapshot.timeline
    remark = timeline.get(relay.remark)
    # A remark that was never here is still on its way to this device. One that was is void.
    is_withdrawn = remark.erased if remark else timeline.first_arrival(relay.remark) > 0
    is_denied = verdict(views.people.record(relay.writer), Action.COMMENT) is Verdict.DENY
    is_retracted = views.is_retracted(site, post) or views.is_retracted(site, relay.remark)
    return is_withdrawn or is_denied or is_retracted


@dataclass(eq=False)
class Relayer(Service):
    """Keeps one relay beside the owner's posts for each remark that is allowed and still stands."""

    store: Store
    publications: Publications

    @reacts_to(REMARKS, CARDS, CONTACTS, CERTIFICATES)
    async def _react(self, topics: set[Topic] | None) -> None:
        own = {site.cards for site in self.publications.own_sites}
        if topics is not None:
            topics = {each for each in topics if each.stream != CARDS.name or each.channel in own}
        if topics is None or any(topic.stream != REMARKS.name for topic in topics):
            await self.catch_up()
        else:
            await self.catch_up({topic.channel for topic in topics})

    async def catch_up(self, channels: Collection[bytes] | None = None) -> None:
        """Deal with the remarks in these channels, or with all of them and every retraction."""
        while not self.publications.is_revoked:
            if not any(self.store.logs.runs_in(site.cards) for site in self.publications.own_sites):
                return
            async with self.publications.editing:
                with self.publications.read() as views:
                    due = [*islice(self._due(views, channels), _PER_COMMIT)]
                await self.store.write(*due)
            if len(due) < _PER_COMMIT:
                return

    def _due(self, views: PostViews, channels: Collection[bytes] | None) -> Iterator[Item]:
        if channels is None:
            channels = views.snapshot.timeline.channels(REMARKS.name)
            # Another device may have edited a post that this one retracted.
            for site in self.publications.own_sites:
                for id in views.rows(RETRACTED, site).values():
                    yield from self.publications.erasures(views.revisions(site, id))
        for channel in sorted(channels):
            if writer := views.people.by_channel.get(channel):
                yield from self._due_for(views, writer)

    def _due_for(self, views: PostViews, writer: str) -> Iterator[Item]:
        snapshot, sites = views.snapshot, self.publications.own_sites
        # A star is known by its post, so that a writer's second star on one post is not relayed.
        relayed: set[tuple[str, bytes]] = set()
        for site in sites:
            relays = views.rows(RELAYED, site, Relays)
            for (about, type, _), relay in relays.items(writer, index="writer"):
                if _is_obsolete(views, site, about, relay):
                    yield from self.publications.erasures(snapshot.timeline.many([relay.event]))
                else:
                    relayed.add((type, about if type == STAR else relay.remark))
        sent = SENT(snapshot.view(Remarks, Channel.between(writer, self.store.me).id))
        for (_, about, type, _), id in sent.items(writer):
            if (known_as := (type, about if type == STAR else id)) in relayed:
                continue
            post, remark = views.get(about), snapshot.timeline.get(id)
            if not post or not remark or post.site not in sites:
                continue
            is_allowed = may_remark(views, writer, post.site) is Verdict.ALLOW
            if is_allowed and not views.is_retracted(post.site, id):
                relayed.add(known_as)
                yield from self._relay(post.site, remark)

    def _relay(self, site: Site, remark: Event) -> Iterator[Post]:
        """A proof that readers would refuse is left out, or it would be relayed again and again."""
        with suppress(KithError):
            disclosure.check(disclosed := disclosure.disclose(self.store, remark))
            if len(proof := b64encode(disclosed).decode()) <= MAX_PROOF:
                relay = RELAYS.post(self.publications.channel(site.pages), proof, type=remark.type)
                yield relay._replace(reply_to=remark.reply_to, erasable=True)
