from base64 import b64encode
from collections import Counter

from ....base.errors import Invalid, NotFound
from ....crypto import from_did, to_did
from ....ext import hash_leaf
from ....store import Entry, Store
from ....store.log import verifier_key
from ...contract import DEFAULT_LIMIT, Page, Service, Value, number_cursor, page_of, paged
from ...core.contacts import Contacts


class LogInfo(Value):
    device: str
    owner: str | None
    size: int
    held: int
    forked: bool
    retired: bool  # this home has given up the key
    verifier_key: str


class RawEntry(Value):
    """Hashes and payloads are in base64."""

    index: int
    channel: str
    seq: int
    erasable: bool
    payload: str | None
    digest: str
    leaf: str


class Proof(Value):
    """An RFC 6962 proof under `checkpoint`. Hashes are in base64."""

    checkpoint: str
    size: int
    root: str
    hashes: list[str]
    index: int | None = None
    leaf: str | None = None
    old_size: int | None = None


class Damaged(Value):
    device: str
    channel: str
    seq: int
    index: int | None
    problem: str
    entries: int  # how many, from `seq` on


class Audit(Value):
    ok: bool
    logs: int
    entries: int
    damaged: list[Damaged]
    damaged_files: list[str]  # their ids
    mended: list[str]  # derived files that were found wrong since the last audit, and made again
    forked: list[str]


class Rebuilt(Value):
    entries: int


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
    part = "logs"

    def __init__(self, store: Store, contacts: Contacts) -> None:
        self._store, self._logs, self._contacts = store, store.logs, contacts

    def _log(self, device: str) -> bytes:
        if (log := from_did(device)) not in self._logs.latest:
            raise NotFound("nothing of that device's log is held here: see `kith logs`")
        return log

    def forked(self) -> list[str]:
        return sorted(map(to_did, self._logs.forked))

    def checkpoint(self, device: str) -> str:
        """The newest one held, as a C2SP signed note."""
        return self._logs.checkpoint(self._log(device)).note()

    def evidence(self, device: str) -> bytes:
        """The two signed claims that show a log to be forked."""
        if not (fork := self._logs.stops.get(self._log(device))):
            raise NotFound("that log is not known to be forked")
        return fork.encode()

    def entries(
        self, device: str, *, after: str | None = None, limit: int = DEFAULT_LIMIT
    ) -> Page[RawEntry]:
        """What is held of a log, in the log's order."""
        held = self._logs.scan(self._log(device), 0 if after is None else number_cursor(after) + 1)
        rows = ((str(item[1].position), item) for item in held)
        items, cursor = paged(rows, limit, lambda item: len(item[1].payload or b""))
        return Page(items=[_raw(*item) for item in items], next=cursor)

    def proof(self, device: str, *, index: int | None = None, old_size: int | None = None) -> Proof:
        """That the entry at `index` is in the log, or that the log grew from `old_size`."""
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

    async def verify(self) -> Audit:
        """Check the logs against their signatures, and mend what is derived from them."""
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
        logs = len(self._logs.latest)
        return Audit(
            ok=not (damaged or files or mended),
            logs=logs,
            entries=entries,
            damaged=damaged,
            damaged_files=files,
            mended=mended,
            forked=self.forked(),
        )

    async def rebuild(self) -> Rebuilt:
        return Rebuilt(entries=await self._store.rebuild())

    async def compact(self) -> Rebuilt:
        return Rebuilt(entries=await self._store.compact())

    def list(self, *, after: str | None = None, limit: int = DEFAULT_LIMIT) -> Page[LogInfo]:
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
