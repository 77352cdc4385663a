"""Rules broken on purpose, to show that the simulation can fail. By the rule's number."""

from unittest.mock import AsyncMock, patch

from kithmesh.features.agents.tasks import projection as book
from kithmesh.features.core.access import Access
from kithmesh.features.core.rooms import OPEN
from kithmesh.store.channels import Composition, Topic, admission
from kithmesh.store.channels.clocks import clock_name
from kithmesh.store.documents import authoring
from kithmesh.store.projections import rebuilding


def serve_every_channel():
    held_for = lambda self, _: dict.fromkeys(self._store.logs.heads, 1 << 62)  # noqa: E731
    return patch.multiple(Access, _terms=lambda *_: OPEN, held_for=held_for)


def never_post_a_branch_again():
    return patch("kithmesh.store.inheritance.Inheritance.logs", lambda _: [])


def order_by_wall_time():
    post = Composition._post

    def by_wall_time(self, posts):
        if posts[0].type == "chat":
            self._clocks[clock_name(Topic(posts[0].channel.id, ""))] = self._now_ns // 1000
        return post(self, posts)

    return patch.object(Composition, "_post", by_wall_time)


def forget_that_a_call_has_started():
    by_doer, first_starts = book._by_doer, {}

    def forgetful(entry, event):
        # Only the first start, or the call would run again for ever.
        is_start = event.type == "task.start"
        if is_start and first_starts.setdefault(event.reply_to, event.id) == event.id:
            return {}
        return by_doer(entry, event)

    return patch.object(book, "_by_doer", forgetful)


def forget_entries_that_came_early():
    return patch.object(admission.waiting.Waiting, "wait", lambda *_: None)


def forget_reactions_in_a_rebuild():
    kept = tuple(name for name in rebuilding.KEPT_BY_REBUILD if name != "records")
    return patch.object(rebuilding, "KEPT_BY_REBUILD", kept)


def let_each_make_their_own_containers():
    return patch.object(authoring, "sum", lambda _: 0, create=True)


def never_mend_a_log():
    return patch("kithmesh.store.log.Mender._repair", AsyncMock())


FAULTS = {
    "4": serve_every_channel,
    "7": never_post_a_branch_again,
    "9": order_by_wall_time,
    "10": forget_that_a_call_has_started,
    "11": forget_entries_that_came_early,
    "12": forget_reactions_in_a_rebuild,
    "16": let_each_make_their_own_containers,
    "20": never_mend_a_log,
}
