"""RFC 6962 inclusion and consistency proofs, each beside its check.

Both follow one descent. A range of leaves splits at the largest power of two below its length;
the descent enters the half that holds its goal, and the proof is the other halves, lowest first.
"""

from collections.abc import Iterator, Sequence

from ...base.errors import Malformed
from ...ext import Nodes, hash_children

Range = tuple[int, int]


def _descend(size: int, leaf: int) -> Iterator[tuple[Range, Range]]:
    """The half entered and the half passed at each step from the root down to a leaf."""
    begin, end = 0, size
    while end - begin > 1:
        middle = begin + (1 << (end - begin - 1).bit_length() - 1)
        left, right = (begin, middle), (middle, end)
        yield (left, right) if leaf < middle else (right, left)
        begin, end = left if leaf < middle else right


def _siblings(size: int, index: int, level: int) -> list[Range]:
    """The ranges beside the way from node (level, index) up to the root."""
    steps = _descend(size, index << level)
    width = 1 << level
    inside = range(index * width, (index + 1) * width)
    return [passed for _, passed in steps if passed[0] not in inside][::-1]


def _check_lengths(hashes: Sequence[bytes], count: int) -> None:
    if len(hashes) != count or any(len(item) != 32 for item in hashes):
        raise Malformed("the proof has the wrong length")


def prove_inclusion(nodes: Nodes, size: int, index: int, level: int = 0) -> list[bytes]:
    """That a leaf, or the complete subtree at a higher level, is in the tree of this size."""
    return [nodes.root(*passed) for passed in _siblings(size, index, level)]


def check_inclusion(
    root: bytes, size: int, index: int, node: bytes, proof: Sequence[bytes], level: int = 0
) -> None:
    if not 0 <= index < size >> level:
        raise Malformed("the index is outside the tree")
    siblings = _siblings(size, index, level)
    _check_lengths([node, *proof], len(siblings) + 1)
    for (begin, _), other in zip(siblings, proof, strict=True):
        on_left = begin < index << level
        node = hash_children(other, node) if on_left else hash_children(node, other)
    if node != root:
        raise Malformed("the proof does not lead to the root")


def _last_peak(size: int) -> tuple[int, int]:
    """(level, index) of the complete subtree with which a tree of this size ends."""
    level = (size & -size).bit_length() - 1
    return level, (size >> level) - 1


def prove_consistency(nodes: Nodes, old_size: int, size: int) -> list[bytes]:
    """The old tree's last peak with its inclusion proof. The hashes on its left are the other
    old peaks, so the one proof leads to both roots. A lone peak is the old root, and is left out.
    """
    if old_size == size:
        return []
    level, index = _last_peak(old_size)
    peak = [nodes.node(level, index)] if index else []
    return peak + prove_inclusion(nodes, size, index, level)


def check_consistency(
    old_root: bytes, old_size: int, root: bytes, size: int, proof: Sequence[bytes]
) -> None:
    if not 0 < old_size <= size:
        raise Malformed("the old size is outside the tree")
    if old_size == size:
        _check_lengths(proof, 0)
        rebuilt = root
    else:
        level, index = _last_peak(old_size)
        siblings = _siblings(size, index, level)
        hashes = list(proof) if index else [old_root, *proof]
        _check_lengths(hashes, len(siblings) + 1)
        rebuilt, *path = hashes
        check_inclusion(root, size, index, rebuilt, path, level)
        for (begin, _), other in zip(siblings, path, strict=True):
            if begin < old_size:
                rebuilt = hash_children(other, rebuilt)
    if rebuilt != old_root:
        raise Malformed("the proof does not lead to the old root")
