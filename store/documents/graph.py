"""The changes that are sound, and which of them each one has seen.

A change is judged by itself and its ancestors alone, so every peer judges it alike (rule 15). Each
op must name only ops that the change has seen, and in a way that fits them. What passes cannot make
Automerge fail.

A version is a set of changes with all their ancestors. Changes are strung into chains, each an
ancestor of the next, so a version is a count per chain. There are about as many chains as there
were writers at once, however many actors have come and gone. Containers would each need their own,
and so ride with the changes that first depend on them.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...base.errors import Malformed
from . import containers
from .changes import START, Action, Change, Operation, OpId

MAX_DEPTH = 64

Version = Mapping[int, int]


@dataclass(eq=False, slots=True)
class Node:
    raw: bytes
    hash: bytes
    start: int
    end: int  # the counter after its last op
    height: int  # one more than its highest dependency's
    # Its version, except that the count of its own chain may be too low. Shared along a chain.
    seen: Version
    riders: Sequence["Node"]  # the containers among its ancestors that `seen` does not hold
    chain: int = -1  # a container has none
    count: int = 0  # of its chain, up to itself
    carriers: list["Node"] | None = None  # of a container: the changes that it rides with

    @property
    def length(self) -> int:
        return self.end - self.start

    @property
    def version(self) -> Version:
        return self.seen if self.chain < 0 else {**self.seen, self.chain: self.count}

    def is_in(self, version: Version) -> bool:
        if self.carriers is None:
            return self.count <= version.get(self.chain, 0)
        return any(carrier.is_in(version) for carrier in self.carriers)


class Object(NamedTuple):
    action: int
    parent: OpId
    key: str | OpId  # in a list, the op that inserted its place
    depth: int


class _Op(NamedTuple):
    object: OpId
    key: str | OpId | None  # None for an insertion
    node: Node


def joined(versions: Iterable[Version]) -> dict[int, int]:
    total: dict[int, int] = {}
    for version in versions:
        for chain, count in version.items():
            if count > total.get(chain, 0):
                total[chain] = count
    return total


def is_within(version: Version, other: Version) -> bool:
    return all(count <= other.get(chain, 0) for chain, count in version.items())


@dataclass
class _Trial:
    """One change's ops, checked and not yet taken in."""

    node: Node
    version: Version
    ops: dict[OpId, _Op] = field(default_factory=dict[OpId, _Op])
    objects: dict[OpId, Object] = field(default_factory=dict[OpId, Object])
    known: set[Node] = field(default_factory=set[Node])


class Graph:
    def __init__(self) -> None:
        self.nodes: dict[bytes, Node] = {}
        self.objects: dict[OpId, Object] = {START: Object(Action.MAP, START, "", 0)}
        self._ops: dict[OpId, _Op] = {}
        self._chains: list[list[Node]] = []
        self._last: dict[bytes, tuple[int, Node]] = {}  # by actor, with its seq

    def maker(self, id: OpId) -> Node:
        return self._ops[id].node

    def place(self, id: OpId) -> OpId:
        """The insertion that made the place in a list which this op fills."""
        key = self._ops[id].key
        return key if isinstance(key, tuple) else id

    def latest(self, actor: bytes) -> tuple[int, Node | None]:
        return self._last.get(actor, (0, None))

    def heads(self, version: Version) -> list[Node]:
        tips = [self._chains[chain][count - 1] for chain, count in version.items()]
        below = joined({c: n for c, n in tip.seen.items() if c != tip.chain} for tip in tips)
        return sorted((tip for tip in tips if not tip.is_in(below)), key=lambda tip: tip.hash)

    def between(self, old: Version, new: Version) -> list[Node]:
        """What the newer version adds, ancestors first."""
        added = (n for c, count in new.items() for n in self._chains[c][old.get(c, 0) : count])
        nodes = {each for node in added for each in (node, *node.riders)}
        return sorted(nodes, key=lambda node: (node.height, node.hash))

    def add(self, change: Change) -> Node:
        """Its dependencies are here, and no other change has its actor and seq."""
        deps = [self.nodes[hash] for hash in change.deps]
        if change.start != max((dep.end for dep in deps), default=1):
            raise Malformed("a change's ops are not numbered on from its dependencies'")
        version = joined(dep.version for dep in deps)
        riders = list(_riders(deps, version))
        start, height = change.start, max((dep.height for dep in deps), default=0) + 1
        node = Node(change.raw, change.hash, start, start, height, version, riders or ())
        seq, before = self.latest(change.actor)
        if change.seq != seq + 1 or (before and not before.is_in(version)):
            raise Malformed("a change does not follow its actor's last")
        operations: Iterable[Operation] = change.operations()
        if containers.is_container(change):
            operations = list(operations)
            if not containers.is_genuine(change, operations):
                raise Malformed("a container is not the one that its place gives")
        trial = _Trial(node, version, known={node, *riders})
        for operation in operations:
            self._check((node.end, change.actor), operation, trial)
            node.end += 1
        self._ops |= trial.ops
        self.objects |= trial.objects
        self.nodes[node.hash], self._last[change.actor] = node, (change.seq, node)
        if containers.is_container(change):
            node.carriers = []
        else:
            self._string(node, deps)
        return node

    def _string(self, node: Node, deps: Sequence[Node]) -> None:
        version, chains = node.seen, self._chains
        free = (chain for chain, count in version.items() if count == len(chains[chain]))
        node.chain = next(free, len(chains))
        if node.chain == len(chains):
            chains.append([])
        elif len(deps) == 1 and deps[0].chain == node.chain:
            node.seen = deps[0].seen
        chains[node.chain].append(node)
        node.count = len(chains[node.chain])
        for rider in node.riders:
            rider.carriers = [*(rider.carriers or ()), node]

    def _seen(self, id: OpId, trial: _Trial) -> _Op:
        op = trial.ops.get(id) or self._ops.get(id)
        if op and (op.node in trial.known or op.node.is_in(trial.version)):
            return op
        raise Malformed("an op names one that its change has not seen")

    def _check(self, id: OpId, operation: Operation, trial: _Trial) -> None:
        where, key, insert, action, value, predecessors = operation
        if where != START:
            self._seen(where, trial)
        parent = trial.objects.get(where) or self.objects.get(where)
        if parent is None or (parent.action == Action.MAP) != isinstance(key, str):
            raise Malformed("an op's key does not fit its object")
        if isinstance(key, str):
            fits = not insert and (bool(predecessors) or action != Action.DELETE)
        else:
            is_placed = (insert and key == START) or self._seen(key, trial)[:2] == (where, None)
            fits = is_placed and insert != bool(predecessors)
            fits = fits and not (insert and action == Action.DELETE)
        if parent.action == Action.TEXT:
            is_letter = insert and isinstance(value, str) and len(value) == 1
            fits = fits and (is_letter or action == Action.DELETE)
        if not fits or any(
            before != key and self._seen(before, trial)[:2] != (where, key)
            for before in predecessors
        ):
            raise Malformed("an op does not fit the ops that it names")
        if action != Action.DELETE:
            trial.ops[id] = _Op(where, None if insert else key, trial.node)
            if action != Action.SET:
                if parent.depth == MAX_DEPTH:
                    raise Malformed(f"a document is nested at most {MAX_DEPTH} deep")
                trial.objects[id] = Object(action, where, id if insert else key, parent.depth + 1)


def _riders(deps: Sequence[Node], version: Version) -> Iterator[Node]:
    found = (each for dep in deps if dep.chain < 0 for each in (dep, *dep.riders))
    return (each for each in dict.fromkeys(found) if not each.is_in(version))
