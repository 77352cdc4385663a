"""Contacts, messages and news over HTTP."""

import json
import time
from collections.abc import Iterator, Sequence
from typing import Any

from ...base.errors import Paused
from ...ext import check_body
from ...features.contacts import Contact, PeerName, Rule, Trust
from ...features.files import FileName
from ...features.links import WEEK_SECONDS, Invitation
from ...features.messages import (
    Conversation,
    Message,
    Outgoing,
    Request,
    Sent,
    Thread,
    Unread,
)
from ...features.news import Notice
from ...features.pages import Order, Page
from ...features.places import PlaceName
from ..status import Status
from .transport import FOLLOW_SECONDS, Part, Transport, checked, name_of, segment

_PAUSED_SECONDS = 1


class Contacts(Part):
    def invite(
        self, *, expires_in: int = WEEK_SECONDS, advertise: Sequence[str] = ()
    ) -> Invitation:
        options = {"expires_in": expires_in, "advertise": advertise}
        return self._call(Invitation, "POST", "/invites", options)

    def add(self, link: str, alias: str | None = None) -> Contact:
        return self._call(Contact, "POST", "/contacts", {"link": link, "alias": alias})

    def get(self, peer: PeerName) -> Contact:
        return self._call(Contact, "GET", f"/contacts/{segment(name_of(peer))}")

    def update(
        self, peer: PeerName, *, trust: Trust | str | None = None, alias: str | None = None
    ) -> Contact:
        change = {"trust": trust, "alias": alias}
        return self._call(Contact, "PATCH", f"/contacts/{segment(name_of(peer))}", change)

    def set_rule(self, peer: PeerName, what: str, rule: Rule | None) -> Contact:
        path = f"/contacts/{segment(name_of(peer))}/rules/{segment(what)}"
        return self._call(Contact, "PUT", path, {"rule": rule})

    def accept(self, peer: PeerName, alias: str | None = None) -> Contact:
        return self.update(peer, trust=Trust.DIRECT, alias=alias)

    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[Contact]:
        return self._call(Page[Contact], "GET", "/contacts", after=after, limit=limit)


class Messages(Part):
    def __init__(self, http: Transport, opened: str) -> None:
        super().__init__(http)
        self._opened = opened

    def send(
        self,
        to: PlaceName,
        type: str,
        body: Any,
        *,
        in_reply_to: str | None = None,
        idempotency_key: str | None = None,
        attachments: Sequence[FileName] = (),
    ) -> Message:
        check_body(body)
        new = {"to": name_of(to), "type": type, "body": body, "attachments": attachments}
        options = {"in_reply_to": in_reply_to, "idempotency_key": idempotency_key}
        return self._call(Message, "POST", "/messages", new | options)

    def send_batch(
        self, items: Sequence[Outgoing], *, idempotency_key: str | None = None
    ) -> list[Message]:
        batch = {"items": checked(Outgoing, items), "idempotency_key": idempotency_key}
        return self._call(Sent, "POST", "/messages/batch", batch).items

    def get(self, id: str) -> Message:
        return self._call(Message, "GET", f"/messages/{segment(id)}")

    def erase(self, id: str) -> Message:
        return self._call(Message, "DELETE", f"/messages/{segment(id)}")

    def mark_read(self, peer: PlaceName, *, up_to: str | None = None) -> int:
        path = f"/conversations/{segment(name_of(peer))}/read"
        return self._call(Unread, "POST", path, {"up_to": up_to}).unread

    def conversation(
        self,
        peer: PlaceName,
        *,
        order: Order = "asc",
        unread: bool = False,
        after: str | None = None,
        limit: int | None = None,
    ) -> Page[Message]:
        path = f"/conversations/{segment(name_of(peer))}/messages"
        return self._call(
            Page[Message], "GET", path, order=order, unread=unread, after=after, limit=limit
        )

    def conversations(
        self, *, after: str | None = None, limit: int | None = None
    ) -> Page[Conversation]:
        return self._call(Page[Conversation], "GET", "/conversations", after=after, limit=limit)

    def recent(self, *, after: str | None = None, limit: int | None = None) -> Page[Message]:
        return self._call(Page[Message], "GET", "/messages", after=after, limit=limit)

    def thread(self, id: str, *, after: str | None = None, limit: int | None = None) -> Thread:
        return self._call(Thread, "GET", f"/threads/{segment(id)}", after=after, limit=limit)

    def void(
        self, peer: PlaceName | None = None, *, after: str | None = None, limit: int | None = None
    ) -> Page[Message]:
        name = None if peer is None else name_of(peer)
        return self._call(Page[Message], "GET", "/void", peer=name, after=after, limit=limit)

    def requests(self, *, after: str | None = None, limit: int | None = None) -> Page[Request]:
        return self._call(Page[Request], "GET", "/requests", after=after, limit=limit)

    def search(
        self,
        query: str,
        *,
        peer: PlaceName | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Page[Message]:
        name = None if peer is None else name_of(peer)
        return self._call(
            Page[Message], "GET", "/search", q=query, peer=name, after=after, limit=limit
        )

    def inbox(
        self, *, after: str | None = None, limit: int | None = None, wait: float = 0
    ) -> Page[Message]:
        return self._call(Page[Message], "GET", "/inbox", after=after, limit=limit, wait=wait)

    def follow(self, after: str | None = None) -> Iterator[Message]:
        """The inbox as it grows, by default from when this client was made. It outwaits a pause."""
        after = self._opened if after is None else after
        while True:
            try:
                page = self.inbox(after=after, wait=FOLLOW_SECONDS)
            except Paused:
                time.sleep(_PAUSED_SECONDS)
                continue
            yield from page.items
            after = page.next


class Network(Part):
    def pause(self) -> None:
        self._call(Status, "POST", "/sync/pause")

    def resume(self) -> None:
        self._call(Status, "POST", "/sync/resume")


class News(Part):
    def follow(self, after: str | None = None) -> Iterator[Notice]:
        """Raises Unavailable when the node stops."""
        for id, kind, data in self._http.events("/events", {"after": after}):
            yield Notice(id=id, kind=kind, data=json.loads(data))
