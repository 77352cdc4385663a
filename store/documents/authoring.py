"""Turning a patch into the changes of one edit.

The ops are first tried as they are. If they made no shared container, that is the change. If they
did, the trial is rolled back, the containers are made by changes of their own, and the trial's
steps are repeated on top of those.
"""

from collections.abc import Sequence
from contextlib import suppress

from ...base.errors import Malformed, TooLarge
from ...ext import Change, Graph, Node
from . import changes
from .actors import edits_by_words, new_actor
from .changes import START, OpId
from .containers import container
from .graph import judge
from .mending import TextMender
from .ops import Editor, Op, Step
from .replica import Replica, Writing

# Each is a change of its own, and all of them go into one entry.
MAX_CONTAINERS = 8000
_KEPT_ACTORS = 8


class _Shares(Exception):
    """Rolls a trial back."""


class Author:
    """This device's actors, which are new each run and begin with its key (rule 15)."""

    def __init__(self, log: bytes, graph: Graph, mender: TextMender) -> None:
        self.log, self._graph, self._mender = log, graph, mender
        self._actors: list[bytes] = []

    def _actor(self, replica: Replica, *, by_words: bool) -> bytes:
        """An actor's changes form a line, so an edit at earlier heads may need another."""
        for actor in reversed(self._actors):
            _, last = self._graph.latest(actor)
            if edits_by_words(actor) == by_words and (last is None or last.is_in(replica.version)):
                return actor
        self._actors = [*self._actors[-_KEPT_ACTORS:], new_actor(self.log, by_words=by_words)]
        return self._actors[-1]

    def edit(self, replica: Replica, ops: Sequence[Op]) -> list[Node]:
        """Changes the replica and adds to the graph, unless the ops are Invalid."""
        actor = self._actor(replica, by_words=all(op.words for op in ops if op.op == "splice"))
        mends = self._mender.at(replica.version)
        made: list[bytes] = []
        steps: list[Step] = []
        with suppress(_Shares), replica.writing(actor, made, mends) as writing:
            editor = Editor(writing)
            editor.run(ops)
            if shared := sum(step.shared for step in editor.steps):
                if shared > MAX_CONTAINERS:
                    raise TooLarge(
                        f"one patch makes at most {MAX_CONTAINERS:,} maps and lists under keys: "
                        "split it, or keep records in a list"
                    )
                steps = editor.steps
                raise _Shares
        nodes = self._share(replica, actor, steps) if steps else [*map(self._add, made)]
        if nodes:
            replica.version = nodes[-1].version
        return nodes

    def _add(self, raw: bytes) -> Node:
        try:
            return judge(self._graph, Change(raw))
        except Malformed as error:
            raise AssertionError(f"peers would set this change aside: {error}") from None

    def _share(self, replica: Replica, actor: bytes, trial: list[Step]) -> list[Node]:
        steps = _outliving(trial)
        temporary = {step.made for step in steps}
        made: list[bytes] = []
        with replica.writing(actor, made) as writing:
            for step in steps:
                if step.shared and step.where not in temporary and writing.get(*step[1:3]):
                    writing.delete(step.where, step.key)
        nodes = [*map(self._add, made)]
        real: dict[OpId | None, OpId] = {}
        for step in steps:
            if step.shared:
                parent = real.get(step.where, step.where)
                nodes.append(self._container(replica, parent, str(step.key), step.rest[1]))
                real[step.made] = nodes[-1].end - 1, Change(nodes[-1].raw).actor
        replica.apply([node.raw for node in nodes])
        made = []
        with replica.writing(actor, made, self._mender.at(replica.version)) as writing:
            _repeat(writing, steps, real)
        if not made:
            # A container is in the document only through a member's change, even an empty one.
            heads, (seq, _) = replica.heads, self._graph.latest(actor)
            start = max(self._graph.nodes[head].end for head in heads)
            made = [changes.encode(heads, actor, seq + 1, start, [])]
            replica.apply(made)
        return [*nodes, self._add(made[0])]

    def _container(self, replica: Replica, parent: OpId, key: str, action: int) -> Node:
        """The first for this place that has not been made, and so deleted, before."""
        makers = [] if parent == START else [self._graph.made[parent].node]
        deps = makers
        while True:
            start = max((dep.end for dep in deps), default=1)
            node = self._add(container(parent, key, action, [dep.hash for dep in deps], start))
            if not node.is_in(replica.version):
                return node
            deps = [*makers, node]


def _outliving(steps: list[Step]) -> list[Step]:
    """Without what a later shared container in the same place would wipe out."""
    last = {(step.where, step.key): index for index, step in enumerate(steps) if step.shared}
    dropped: set[OpId | None] = set()
    kept: list[Step] = []
    for index, step in enumerate(steps):
        if step.where in dropped or index < last.get((step.where, step.key), 0):
            dropped.add(step.made)
        else:
            kept.append(step)
    return kept


def _repeat(writing: Writing, steps: list[Step], real: dict[OpId | None, OpId]) -> None:
    for call, where, key, rest, made, shared in steps:
        if not shared and (id := call(writing, real.get(where, where), key, *rest)):
            real[made] = id
