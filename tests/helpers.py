"""What keeps each scenario to a few lines."""

import gzip
import json
import secrets
from pathlib import Path

import pytest
import trio

from kithmesh.crypto import SigningKey
from kithmesh.store import Batch, Run
from kithmesh.store.log import Fork, Quota
from kithmesh.sync import Peer, Session, Share, frames

ROOT = Path(__file__).parent.parent
A, B, C = (bytes([letter]) * 32 for letter in b"abc")
PATIENCE = 30


def public_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the public test data is not part of the project, and {name} is absent")
    text = (gzip.decompress if name.endswith(".gz") else bytes)(path.read_bytes()).decode()
    return [*map(json.loads, text.splitlines())] if name.endswith("l") else json.loads(text)


def new_key():
    return SigningKey(secrets.token_bytes(32))


def payloads(logs, run):
    return [entry.payload for entry in logs.read(run)]


async def copy(source, target, run, most=None):
    """Hand over what the target lacks of a run, or up to `most` entries of that."""
    goal = source.head(run).count
    goal = goal if most is None else min(goal, target.head(run).count + most)
    while (held := target.head(run).count) < goal and run.log not in target.stops:
        batch = source.batch(run, held, Quota(goal - held))
        await target.accept(Batch.decode(batch.encode()).verify())


class Wire:
    """Drives both ends of the protocol with no I/O, every frame passing through its bytes."""

    def __init__(self, one, other, channels=(A,), policies=None):
        policies = policies or (Share({other.own: channels}), Share({one.own: channels}))
        self.ends = [
            (one, policies[0], Session(one, policies[0], Peer(other.own))),
            (other, policies[1], Session(other, policies[1], Peer(one.own))),
        ]
        self.sessions = [session for _, _, session in self.ends]
        self.log = []  # (index of the sender, frame)
        for logs, _, session in self.ends:
            logs.listeners.append(lambda runs, s=session: [s.changed(run) for run in runs])

    async def deliver(self, sender, frame):
        logs, policy, session = self.ends[1 - sender]
        self.log.append((sender, frame))
        match session.receive(frames.decode(frames.encode(frame))):
            case Batch() as batch:
                quota = policy.quota(session.peer, batch.run)
                await logs.stored(logs.queue_batch(batch.verify(), quota))
                session.stored()
            case Fork() as fork:
                await logs.stored(logs.queue_fork(fork))

    async def pump(self, most=10_000):
        """Until both are silent, which fails if it takes more than `most` frames."""
        for _ in range(most):
            said = [(sender, s.next_frame()) for sender, s in enumerate(self.sessions)]
            if not any(frame for _, frame in said):
                return self
            for sender, frame in said:
                if frame:
                    await self.deliver(sender, frame)
        raise AssertionError("the two never fall silent")

    def batches(self, sender):
        return [frame for who, frame in self.log if who == sender and isinstance(frame, Batch)]


def own(logs, channel=A):
    return Run(logs.own, channel)


async def until(condition):
    """The condition's first true value."""
    with trio.move_on_after(PATIENCE):
        while not (value := condition()):  # noqa: ASYNC110
            await trio.sleep(0.005)
        return value
    raise AssertionError("the condition never came true")


def flip(data, index, bit=0):
    return data[:index] + bytes([data[index] ^ 1 << bit]) + data[index + 1 :]


def files_holding(directory, needle):
    """A recovery phrase is random words, which may be the needle by chance."""
    files = (path for path in Path(directory).rglob("*") if path.is_file())
    found = (path for path in files if needle in path.read_bytes())
    return [path.name for path in found if path.name != "owner.key" or needle.count(b" ") > 2]


def body_of(change):
    """An Automerge change without its magic, checksum, type and length."""
    return change[next(at for at in range(9, 19) if change[at] < 128) + 1 :]
