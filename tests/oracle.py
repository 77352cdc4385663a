"""The log's hashing in plain Python, from RFC 6962 and docs/formats.md, to judge the kernel."""

from hashlib import sha256


def leaf(channel, seq, erasable, payload):
    data = channel + seq.to_bytes(8) + bytes([erasable]) + sha256(payload).digest()
    return sha256(b"\0" + data).digest()


def node(left, right):
    return sha256(b"\1" + left + right).digest()


def _split(count):
    half = 1
    while half * 2 < count:
        half *= 2
    return half


def root(leaves):
    if len(leaves) == 1:
        return leaves[0]
    k = _split(len(leaves))
    return node(root(leaves[:k]), root(leaves[k:]))


def inclusion(index, leaves):
    if len(leaves) == 1:
        return []
    k = _split(len(leaves))
    if index < k:
        return [*inclusion(index, leaves[:k]), root(leaves[k:])]
    return [*inclusion(index - k, leaves[k:]), root(leaves[:k])]


def consistency(old, leaves, whole=True):
    if old == len(leaves):
        return [] if whole else [root(leaves)]
    k = _split(len(leaves))
    if old <= k:
        return [*consistency(old, leaves[:k], whole), root(leaves[k:])]
    return [*consistency(old - k, leaves[k:], False), root(leaves[:k])]


def gap_subtrees(positions, size):
    """(begin, end) of the largest complete subtrees between the positions, left to right."""
    at = 0
    for stop in [*positions, size]:
        while at < stop:
            width = 1
            while at % (2 * width) == 0 and at + 2 * width <= stop:
                width *= 2
            yield at, at + width
            at += width
        at = stop + 1


def climb(positions, leaves, gap_hashes, size):
    """The root, by pushing everything on a stack in order and merging siblings."""
    pieces = [*zip(gap_subtrees(positions, size), gap_hashes, strict=True)]
    pieces += [((at, at + 1), hashed) for at, hashed in zip(positions, leaves, strict=True)]
    stack = []
    for (begin, end), hashed in sorted(pieces):
        while stack and stack[-1][1] == end - begin and stack[-1][0] % (2 * (end - begin)) == 0:
            begin, _, left = stack.pop()
            hashed = node(left, hashed)
        stack.append((begin, end - begin, hashed))
    top = stack.pop()[2]
    while stack:
        top = node(stack.pop()[2], top)
    return top
