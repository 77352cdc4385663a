"""The audit trail: events in `self` that cannot be erased, and name messages but never quote."""

import json
import secrets
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice

from ....base.errors import Invalid, Malformed, NotFound
from ....crypto import to_did
from ....store import Channel, Event, Kind, Post, Store, Topic, disclosure
from ...contract import OWNER, Feature, Service, Stream, find, operation, provides
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, paged, place_cursor
from ..contacts import Contacts, IssuedInvite, PeerName
from .values import AuditEntry, AuditProof

AUDIT_STREAM = "kith.audit"
# A page ends after looking at this many, so that a rare filter does not hold the node up.
_MOST_SCANNED = 20_000


class _Entries(Stream[AuditEntry]):
    """An entry's type is its action, so the types are an open set."""

    def decode(self, event: Event) -> AuditEntry:
        origin = {"id": event.id.hex(), "owner": event.author, "device": to_did(event.log)}
        return AuditEntry.model_validate(
            {**event.body, **origin, "at": event.time, "action": event.type}
        )


ENTRIES = _Entries(AUDIT_STREAM, [Kind.SELF], {})


def _proved(proof: bytes) -> AuditProof:
    event, claim = disclosure.check(proof)
    if event.topic != (Channel.own(event.author).id, AUDIT_STREAM):
        raise Malformed("it proves something other than an audit entry")
    return AuditProof(
        entry=ENTRIES.decode(event),
        checkpoint=claim.checkpoint.note(),
        index=claim.index,
        proof=b64encode(proof).decode(),
    )


def check_proof(exported: AuditProof) -> AuditEntry:
    """Check an exported entry, with no node. Raises Malformed unless it is in its signed log."""
    try:
        proved = _proved(b64decode(exported.proof))
    except (ValueError, TypeError):
        raise Malformed("the proof is damaged") from None
    if (proved.entry, proved.index, proved.checkpoint) != (
        exported.entry,
        exported.index,
        exported.checkpoint,
    ):
        raise Malformed("what it says is not what was signed")
    return proved.entry


class AuditTrail(Service):
    """The signed record of what was decided, called and done by agents."""

    part = "audit"

    def __init__(self, store: Store, contacts: Contacts) -> None:
        self._store, self._contacts = store, contacts
        self._topic = Topic(Channel.own(store.me).id, AUDIT_STREAM)

    def post(self, action: str, *, once: object = None, **fields: str | None) -> Post:
        """An entry to write with what it tells of. A repeat with the same `once` is dropped."""
        body = {name: value for name, value in fields.items() if value is not None}
        key = None if once is None else json.dumps([action, once, body])
        return Post(Channel.own(self._store.me), AUDIT_STREAM, action, body, idempotency_key=key)

    @provides(Contacts.on_joining)
    def _note_joining(self, link: IssuedInvite, peer: str) -> Sequence[Post]:
        return [self.post("team.joined", peer=peer, subject=link.id, detail=link.label)]

    def beside(self, message: Post, action: str, **fields: str | None) -> Sequence[Post]:
        """The message, and an entry that is about it unless it has another `subject`."""
        message = message._replace(idempotency_key=message.idempotency_key or secrets.token_hex(16))
        id = self._store.id_of(message).hex()
        return message, self.post(
            action, once=id, **fields | {"subject": fields.get("subject") or id}
        )

    @operation("GET /audit", OWNER, id="list_audit")
    def list(
        self,
        *,
        action: str | None = None,
        peer: PeerName | None = None,
        agent: str | None = None,
        tool: str | None = None,
        since: datetime | None = None,
        after: After = None,
        limit: Limit = DEFAULT_LIMIT,
    ) -> Page[AuditEntry]:
        """List the audit trail, newest first. `action` is one, or what comes before its dot."""
        if since and since.tzinfo is None:
            raise Invalid("say which zone that time is in, such as 2030-01-31T12:00:00Z")
        given = {"peer": peer and self._contacts.resolve(peer), "agent": agent, "tool": tool}
        wanted, reached = {(name, value) for name, value in given.items() if value}, None

        def rows(events: Iterator[Event]) -> Iterator[tuple[str, AuditEntry]]:
            nonlocal reached
            for count, event in enumerate(islice(events, _MOST_SCANNED), 1):
                reached = event.place.hex() if count == _MOST_SCANNED else None
                is_kind = not action or f"{event.type}.".startswith(f"{action}.")
                is_recent = not since or event.time >= since
                if is_kind and is_recent and wanted <= event.body.items():
                    yield event.place.hex(), ENTRIES.decode(event)

        with self._store.read() as snapshot:
            events = snapshot.scan(self._topic, place_cursor(after), reverse=True)
            items, cursor = paged(rows(events), limit)
        return Page(items=items, next=cursor or reached)

    @operation("GET /audit/{entry}/proof", OWNER, id="export_audit")
    def export(self, id: str) -> AuditProof:
        """Get one audit entry with the proof that it is in the signed log, which opens no other."""
        with self._store.read() as snapshot:
            event = find(snapshot, id, lambda event: event.topic == self._topic)
        if event is None:
            raise NotFound(f"no entry has the id {id[:70]!r}: see `kith audit`")
        return _proved(disclosure.disclose(self._store, event))


FEATURE = Feature("audit", events=[ENTRIES], services=[AuditTrail], tag="oversight")
