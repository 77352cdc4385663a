"""Contacts, messages and logs over HTTP."""

import json
from collections.abc import Iterator, Sequence
from typing import IO, Any

from ...features.contacts import Contact, PeerName, Trust
from ...features.devices import LINK_SECONDS, DeviceInfo
from ...features.files import FileName
from ...features.identity import Me
from ...features.logs import Audit, LogInfo, Proof, RawEntry, Rebuilt
from ...features.messages import (
    Conversation,
    Message,
    Outgoing,
    Request,
    Sent,
    Thread,
    Unread,
)
from ...features.network import Imported
from ...features.news import Notice
from ...features.pages import Order, Page
from ...features.places import PlaceName
from ...features.presence import Availability, Present
from ...features.tickets import WEEK_SECONDS, Invitation
from ...store.channels import check_body
from ..node import Status
from .transport import CHUNK_BYTES, FOLLOW_SECONDS, Part, Transport, checked, name_of, segment


class Identity(Part):
    def get(self) -> Me:
        return self._call(Me, "GET", "/identity")

    def rename(self, name: str) -> Me:
        return self._call(Me, "PATCH", "/identity", {"name": name})


class Devices(Part):
    def link(
        self,
        *,
        owner_key: bool = False,
        expires_in: int = LINK_SECONDS,
        advertise: Sequence[str] = (),
    ) -> Invitation:
        options = {"owner_key": owner_key, "expires_in": expires_in, "advertise": advertise}
        return self._call(Invitation, "POST", "/devices/links", options)

    def revoke(
        self, device: str, *, phrase: str | None = None, keep_later: bool = False
    ) -> DeviceInfo:
        options = {"phrase": phrase, "keep_later": keep_later}
        return self._call(DeviceInfo, "POST", f"/devices/{segment(device)}/revoke", options)

    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[DeviceInfo]:
        return self._call(Page[DeviceInfo], "GET", "/devices", after=after, limit=limit)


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
        """The inbox as it grows, by default from when this client was made."""
        after = self._opened if after is None else after
        while True:
            page = self.inbox(after=after, wait=FOLLOW_SECONDS)
            yield from page.items
            after = page.next


class Presence(Part):
    def set(self, status: str, capabilities: Sequence[Any] = ()) -> Availability:
        return self._call(
            Availability, "PUT", "/presence", {"status": status, "capabilities": capabilities}
        )

    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[Present]:
        return self._call(Page[Present], "GET", "/presence", after=after, limit=limit)


class Logs(Part):
    def checkpoint(self, device: str) -> str:
        return self._http.get(f"/logs/{segment(device)}/checkpoint").decode()

    def evidence(self, device: str) -> bytes:
        return self._http.get(f"/logs/{segment(device)}/fork")

    def entries(
        self, device: str, *, after: str | None = None, limit: int | None = None
    ) -> Page[RawEntry]:
        return self._call(
            Page[RawEntry], "GET", f"/logs/{segment(device)}/entries", after=after, limit=limit
        )

    def proof(self, device: str, *, index: int | None = None, old_size: int | None = None) -> Proof:
        query = {"index": index, "from": old_size}
        return self._call(Proof, "GET", f"/logs/{segment(device)}/proof", **query)

    def verify(self) -> Audit:
        return self._call(Audit, "POST", "/verify")

    def rebuild(self) -> Rebuilt:
        return self._call(Rebuilt, "POST", "/rebuild")

    def compact(self) -> Rebuilt:
        return self._call(Rebuilt, "POST", "/compact")

    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[LogInfo]:
        return self._call(Page[LogInfo], "GET", "/logs", after=after, limit=limit)


class Bundles(Part):
    def export(self, peer: PeerName) -> Iterator[bytes]:
        with self._http.stream("GET", "/bundles", {"for": name_of(peer)}) as response:
            yield from response.iter_bytes()

    def import_(self, file: IO[bytes]) -> Imported:
        chunks = iter(lambda: file.read(CHUNK_BYTES), b"")
        with self._http.stream("POST", "/bundles", content=chunks) as response:
            return Imported.model_validate_json(response.read())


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
