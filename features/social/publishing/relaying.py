"""Keeping what stands beside the owner's posts level with the remarks that came and went."""

from base64 import b64encode
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from ....base.errors import KithError
from ....crypto import from_did
from ....store import Channel, Event, Post, Topic, disclosure
from ....store.channels import CERTIFICATES, Item
from ...core.contacts import CONTACTS
from ...core.policy import Action, Verdict, allows, verdict
from .events import CARDS, GONE, Site
from .publications import Publications
from .remarks import BY_WRITER, MARKS, MAX_PROOF, RELAYS, REMARKS, STAR, Relays, Remarks
from .shelf import Shelf

_PER_COMMIT = 200


def may_remark(shelf: Shelf, writer: str, site: Site) -> Verdict:
    """On a post of the owner's. Anything but ALLOW and DENY waits."""
    record = shelf.people.record(writer)
    if site.audience == "friends" and not allows(record, Action.FRIENDS):
        return Verdict.DENY
    return verdict(record, Action.COMMENT)


class Relaying:
    def __init__(self, press: Publications) -> None:
        self._press, self._store, self._sites = press, press.store, Site.both(press.store.me)
        press.store.react(self._react, REMARKS, CARDS, CONTACTS, CERTIFICATES)

    async def _react(self, topics: set[Topic] | None) -> None:
        own = {site.cards for site in self._sites}
        if topics is not None:
            topics = {each for each in topics if each.stream != CARDS or each.channel in own}
        if topics is None or any(topic.stream != REMARKS for topic in topics):
            await self.catch_up()
        else:
            await self.catch_up({topic.channel for topic in topics})

    async def catch_up(self, channels: Collection[bytes] | None = None) -> None:
        """With the remarks in these channels; or with all, and with every retraction."""
        store = self._store
        while (store.me, store.logs.own) not in self._press.contacts.people.revoked:
            if not any(store.logs.runs_in(site.cards) for site in self._sites):
                return
            async with self._press.editing:
                with self._press.shelf() as shelf:
                    due = [*islice(self._due(shelf, channels), _PER_COMMIT)]
                await store.write(*due)
            if len(due) < _PER_COMMIT:
                return

    def _due(self, shelf: Shelf, channels: Collection[bytes] | None) -> Iterator[Item]:
        if channels is None:
            channels = shelf.snapshot.timeline.channels(REMARKS)
            # Another device may have edited a post that this one retracted.
            for site in self._sites:
                for id, _ in shelf.cards(site).under(GONE).scan():
                    yield from self._press.erasures(shelf.revisions(site, id))
        for channel in sorted(channels):
            if writer := shelf.people.by_channel.get(channel):
                yield from self._due_for(shelf, writer)

    def _due_for(self, shelf: Shelf, writer: str) -> Iterator[Item]:
        snapshot, mine = shelf.snapshot, BY_WRITER + from_did(writer)
        done: set[bytes] = set()  # remarks by their ids, and stars by their posts too
        for site in self._sites:
            for key, about in snapshot.view(Relays, site.pages).under(mine).scan():
                if self._is_over(shelf, site, writer, about[:32], key[:32]):
                    yield from self._press.erasures(snapshot.timeline.many([key[32:]]))
                else:
                    done |= {key[:32], about}
        sent = snapshot.view(Remarks, Channel.between(writer, self._store.me).id).under(mine)
        for key, _ in sent.scan():
            about, id = key[:33], key[-32:]
            if id in done or (about in done and about.endswith(MARKS[STAR])):
                continue
            held, remark = shelf.get(about[:32]), snapshot.timeline.get(id)
            if not held or not remark or held.site not in self._sites:
                continue
            is_allowed = may_remark(shelf, writer, held.site) is Verdict.ALLOW
            if is_allowed and not shelf.is_gone(held.site, id):
                done.add(about)
                yield from self._relay(held.site, remark)

    def _is_over(self, shelf: Shelf, site: Site, writer: str, post: bytes, id: bytes) -> bool:
        timeline = shelf.snapshot.timeline
        remark = timeline.get(id)
        # One that was never here is still on its way to this device. One that was is void.
        is_withdrawn = remark.erased if remark else timeline.first_arrival(id) > 0
        is_denied = verdict(shelf.people.record(writer), Action.COMMENT) is Verdict.DENY
        return is_withdrawn or is_denied or shelf.is_gone(site, post) or shelf.is_gone(site, id)

    def _relay(self, site: Site, remark: Event) -> Iterator[Post]:
        """Only what readers will take, or it would be relayed again and again."""
        with suppress(KithError):
            disclosure.check(disclosed := disclosure.disclose(self._store, remark))
            if len(proof := b64encode(disclosed).decode()) <= MAX_PROOF:
                channel = self._press.channel(site.pages)
                yield Post(channel, RELAYS, remark.type, proof, remark.reply_to, erasable=True)
