"""Listing, proving and checking the logs that a node holds."""

from base64 import b64encode
from collections import Counter
from typing import Annotated

from pydantic import Field

from ....base.errors import Invalid, NotFound
from ....crypto import from_did, to_did
from ....ext import hash_leaf
from ....store import Entry, Store
from ....store.log import verifier_key
from ...contract import OWNER, Feature, Service, operation
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page, number_cursor, page_of, paged
from ...core.contacts import Contacts
from .values import Audit, Damaged, LogInfo, Proof, RawEntry, Rebuilt


def _text(data: bytes) -> str:
    return b64encode(data).decode()


def _raw(channel: bytes, entry: Entry) -> RawEntry:
    return RawEntry(
        index=entry.position,
        channel=channel.hex(),
        seq=entry.seq,
        erasable=entry.erasable,
        payload=None if entry.payload is None else _text(entry.payload),
        digest=_text(entry.digest),
        leaf=_text(hash_leaf(channel, entry.seq, entry.erasable, entry.digest)),
    )


class RawLogs(Service):
    """The signed logs beneath all events, with their proofs and their upkeep."""

    part = "logs"

    def __init__(self, store: Store, contacts: Contacts) -> None:
        self._store, self._logs, self._contacts = store, store.logs, contacts

    def _log(self, device: str) -> bytes:
        if (log := from_did(device)) not in self._logs.latest:
            raise NotFound("nothing of that device's log is held here: see `kith logs`")
        return log

    @operation("GET /logs/{device}/checkpoint", OWNER, id="checkpoint", media="text/plain")
    def checkpoint(self, device: str) -> str:
        """The newest checkpoint held of a device's log, as a C2SP signed note."""
        return self._logs.checkpoint(self._log(device)).note()

    @operation("GET /logs/{device}/fork", OWNER, id="fork", media="application/cbor")
    def evidence(self, device: str) -> bytes:
        """The two signed claims that show a log to be forked."""
        if not (fork := self._logs.stops.get(self._log(device))):
            raise NotFound("that log is not known to be forked")
        return fork.encode()

    @operation("GET /logs/{device}/entries", OWNER, id="entries")
    def entries(
        self, device: str, *, after: After = None, limit: Limit = DEFAULT_LIMIT
    ) -> Page[RawEntry]:
        """The entries held of a device's log, in the log's order, as they are stored."""
        held = self._logs.scan(self._log(device), 0 if after is None else number_cursor(after) + 1)
        rows = ((str(item[1].position), item) for item in held)
        items, cursor = paged(rows, limit, lambda item: len(item[1].payload or b""))
        return Page(items=[_raw(*item) for item in items], next=cursor)

    @operation("GET /logs/{device}/proof", OWNER, id="proof")
    def proof(
        self,
        device: str,
        *,
        index: Annotated[
            int | None, Field(description="Prove that this entry is in the log")
        ] = None,
        old_size: Annotated[
            int | None, Field(alias="from", description="Prove growth from this size")
        ] = None,
    ) -> Proof:
        """An RFC 6962 inclusion or consistency proof, with the checkpoint that it leads to."""
        log, leaf = self._log(device), None
        if index is not None and index >= 0 and old_size is None:
            claim = self._logs.prove_inclusion(log, index)
            checkpoint, hashes, leaf = claim.checkpoint, claim.proof, _text(claim.node)
        elif old_size is not None and index is None:
            checkpoint, hashes = self._logs.prove_consistency(log, old_size)
        else:
            raise Invalid("ask for either an `index` from 0, or a size to prove growth `from`")
        return Proof(
            checkpoint=checkpoint.note(),
            size=checkpoint.size,
            root=_text(checkpoint.root),
            hashes=[_text(item) for item in hashes],
            index=index,
            leaf=leaf,
            old_size=old_size,
        )

    @operation("POST /verify", OWNER, id="verify")
    async def verify(self) -> Audit:
        """Check every stored log against its signatures, and mend what is derived from the logs."""
        entries, damage = await self._store.verify()
        mended = await self._store.views_check.run(are_logs_sound=not damage)
        damage += await self._store.verify_hosted()
        damaged = [
            Damaged(
                device=to_did(run.log),
                channel=run.channel.hex(),
                seq=seq,
                index=index,
                problem=problem,
                entries=length,
            )
            for run, seq, index, problem, length in damage
        ]
        files = [blob.attachment.id.hex() for blob in await self._store.blobs.verify()]
        return Audit(
            ok=not (damaged or files or mended),
            logs=len(self._logs.latest),
            entries=entries,
            damaged=damaged,
            damaged_files=files,
            mended=mended,
            forked=sorted(map(to_did, self._logs.forked)),
        )

    @operation("POST /rebuild", OWNER, id="rebuild")
    async def rebuild(self) -> Rebuilt:
        """Make the views and the search index afresh from the logs."""
        return Rebuilt(entries=await self._store.rebuild())

    @operation("POST /compact", OWNER, id="compact")
    async def compact(self) -> Rebuilt:
        """Rewrite the home's files without erased messages or the space that they took."""
        return Rebuilt(entries=await self._store.compact())

    @operation("GET /logs", OWNER)
    def list(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[LogInfo]:
        """Every log of which anything is held here."""
        held = Counter[bytes]()
        for run, head in self._logs.heads.items():
            held[run.log] += head.count - head.first
        stops, authors = self._logs.stops, self._contacts.people.authors
        items = [
            LogInfo(
                device=to_did(log),
                owner=authors.get(log),
                size=self._logs.latest[log].size,
                held=held[log],
                forked=stops.get(log) is not None,
                retired=(log in stops and authors.get(log) == self._store.me)
                or log in self._store.former,
                verifier_key=verifier_key(log),
            )
            for log in sorted(held)
        ]
        return page_of(items, lambda item: item.device, after, limit)


FEATURE = Feature("logs", services=[RawLogs])
