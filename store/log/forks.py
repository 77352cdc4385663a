"""Evidence that a device signed two histories. Anyone can check it, holding nothing else."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from ... import ext
from ...base import cbor
from ...base.errors import Malformed
from .checkpoint import Checkpoint
from .proofs import check_inclusion, prove_inclusion


class Leaf(NamedTuple):
    """What a leaf hash is made of."""

    channel: bytes
    seq: int
    erasable: bool
    digest: bytes


@dataclass(frozen=True)
class Claim:
    """That a signed tree has this hash at this node, which may be a leaf spelled out."""

    checkpoint: Checkpoint
    level: int
    index: int
    node: bytes
    proof: tuple[bytes, ...]
    leaf: Leaf | None = None

    @classmethod
    def prove(
        cls,
        nodes: ext.Nodes,
        checkpoints: Iterable[Checkpoint],
        level: int,
        index: int,
        leaf: Leaf | None = None,
    ) -> Self | None:
        """Under the first of the checkpoints for which the known nodes are enough."""
        for checkpoint in checkpoints:
            if index < checkpoint.size >> level:
                try:
                    proof = tuple(prove_inclusion(nodes, checkpoint.size, index, level))
                    claim = cls(checkpoint, level, index, nodes.node(level, index), proof, leaf)
                    claim.check()
                except (KeyError, ValueError, Malformed):
                    continue
                return claim
        return None

    def check(self) -> None:
        signed = self.checkpoint
        check_inclusion(signed.root, signed.size, self.index, self.node, self.proof, self.level)
        if self.leaf and (self.level or ext.hash_leaf(*self.leaf) != self.node):
            raise Malformed("a claim's leaf does not match its hash")
        signed.check()

    def fields(self) -> list[Any]:
        return [self.checkpoint.encode(), self.level, self.index, self.node, self.proof, self.leaf]

    @classmethod
    def from_fields(cls, fields: object) -> Self:
        checkpoint, level, index, node, proof, leaf = cbor.array(fields, 6)
        if leaf is not None:
            channel, seq, erasable, digest = cbor.array(leaf, 4)
            leaf = Leaf(
                cbor.blob(channel, 32), cbor.uint(seq), erasable is True, cbor.blob(digest, 32)
            )
        return cls(
            Checkpoint.decode(cbor.blob(checkpoint)),
            cbor.uint(level, 48),
            cbor.uint(index),
            cbor.blob(node, 32),
            tuple(cbor.blob(item, 32) for item in cbor.array(proof, 0, 48)),
            leaf,
        )


@dataclass(frozen=True)
class Fork:
    """Two claims that one device signed, and that cannot both be true."""

    one: Claim
    other: Claim

    @property
    def log(self) -> bytes:
        return self.one.checkpoint.log

    @property
    def is_declared(self) -> bool:
        """By its writer, to give up damage. Copies of a home agree on the log's first entry."""
        return self.one.checkpoint.size == self.other.checkpoint.size == 1

    def check(self) -> None:
        one, other = self.one, self.other
        same_node = (one.level, one.index) == (other.level, other.index)
        same_entry = bool(one.leaf and other.leaf and one.leaf[:2] == other.leaf[:2])
        disagree = one.node != other.node if same_node else same_entry
        if not disagree or other.checkpoint.log != self.log:
            raise Malformed("the claims of a supposed fork do not disagree")
        one.check()
        other.check()

    def encode(self) -> bytes:
        return cbor.encode([self.one.fields(), self.other.fields()])

    @classmethod
    def decode(cls, data: bytes) -> Self:
        return cls(*map(Claim.from_fields, cbor.array(cbor.decode(data), 2)))
