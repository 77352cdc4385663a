"""Asking for keys out of turn, so that a long history can be read while it arrives.

A run travels in order, and the grants for a newcomer are at its end. So a device whose entries wait
for a key, with many more to come, asks the sender for it. It keeps what it is given as a grant to
itself in its own log, so that its views still follow from its logs alone.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import trio

from ...base import cbor
from ...base.errors import KithError
from ...store import Draft, Kind, Run, Store
from ...store.channels import is_room, payloads
from ...store.channels.keyring import open_grant
from ...store.channels.waiting import Waiting
from ...store.resealing import Resealing
from ...sync import Peer, Questions
from ...sync.questions import SHORT_BYTES
from ..contract import Feature, Service, background_task, provides
from .access import Access, Credential
from .peers import Peers

TOPIC = "keys"
MAX_ASKED = 64
# With no more than this to come of a run, its end is near enough.
_FAR_BEHIND = 1024
_LOOK_SECONDS = 0.05
_PRIVATE = (Kind.SELF, Kind.DIRECT)
# A key's writer and id.
_Name = tuple[bytes, bytes]


class EarlyKeys(Service):
    """Asks for the keys that a long run waits for, and gives a peer those that it may have."""

    def __init__(self, store: Store, peers: Peers) -> None:
        self._store, self._peers = store, peers
        # By owner and channel: how long each run is there of which much is to come.
        self._coming: dict[tuple[str, bytes], dict[Run, int]] = {}
        self._begin, self._begun = trio.open_memory_channel[tuple[str, bytes]](math.inf)

    @provides(Peers.answer_question, TOPIC)
    async def _answer(self, peer: Peer, question: bytes) -> bytes | None:
        store, certificate = self._store, Credential.of(peer).certificate
        channel, listed = cbor.array(cbor.decode(question), 2)
        pairs = (cbor.array(pair, 2) for pair in cbor.array(listed, 1, MAX_ASKED))
        names = {(cbor.blob(log, 32), cbor.blob(id, payloads.KEY_ID_BYTES)) for log, id in pairs}
        with store.read() as snapshot:
            if snapshot.directory.is_revoked(store.me, store.logs.own):
                return None
            resealing = Resealing(snapshot, store.logs, store.me, ())
            grants = resealing.granting(cbor.blob(channel, 32), sorted(names), certificate)
            fitting = list(_within(grants, SHORT_BYTES))
        return cbor.encode(fitting) if fitting else None

    @provides(Access.on_holding)
    def _heard(self, owner: str, run: Run, count: int) -> None:
        if self._is_far(run, count) and (is_room(run.channel) or run.channel[0] in _PRIVATE):
            if (source := (owner, run.channel)) not in self._coming:
                self._coming[source] = {}
                self._begin.send_nowait(source)
            self._coming[source][run] = count

    def _is_far(self, run: Run, count: int) -> bool:
        return count - self._store.logs.head(run).count > _FAR_BEHIND

    @background_task()
    async def _follow_all(self) -> None:
        async with trio.open_nursery() as nursery:
            async for owner, channel in self._begun:
                nursery.start_soon(self._follow, owner, channel)

    async def _follow(self, owner: str, channel: bytes) -> None:
        """For as long as much is to come from them. Each key is asked for once."""
        runs, asked = self._coming[owner, channel], set[_Name]()
        try:
            with suppress(KithError):
                while questions := self._sender(owner, runs):
                    with self._store.read() as snapshot:
                        lacking = Waiting(snapshot.txn).keys_lacking(channel)
                        names = [*islice((n for n in lacking if n not in asked), MAX_ASKED)]
                    if names:
                        asked.update(names)
                        await self._fetch(questions, channel, names)
                    else:
                        await self._store.engine.stepped.wait()
                        await trio.sleep(_LOOK_SECONDS)
        finally:
            del self._coming[owner, channel]

    def _sender(self, owner: str, runs: dict[Run, int]) -> Questions | None:
        far = [run for run, count in runs.items() if self._is_far(run, count)]
        for session in self._peers.live_sessions() if far else ():
            if Credential.of(session.peer).owner == owner and any(map(session.offers, far)):
                return self._peers.questions_to(session.peer.device)
        return None

    async def _fetch(self, questions: Questions, channel: bytes, names: list[_Name]) -> None:
        store, grants = self._store, list[bytes]()
        answer = await questions.ask(TOPIC, cbor.encode([channel, names]))
        for grant in cbor.array(cbor.decode(answer), 1, len(names)) if answer else ():
            _, id, rest = payloads.split(cbor.blob(grant))
            writer, _, key = open_grant(channel, id, rest, store.device.boxes)
            # An id commits to its key. A grant of one's own key would make that the current one.
            if key and (writer, id) in names and writer != store.logs.own:
                grants += key.grants([store.certificate.box])
        if grants:
            await store.append([Draft(channel, grants, erasable=False)])


def _within(grants: Iterator[bytes], size: int) -> Iterator[bytes]:
    for grant in grants:
        if (size := size - len(grant) - 8) < 0:
            return
        yield grant


FEATURE = Feature("early_keys", services=[EarlyKeys])
