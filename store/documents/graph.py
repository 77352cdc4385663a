"""A document's sound changes. The kernel's `graph.pxi` says how they are judged and kept."""

from collections.abc import Iterable

from ...base.errors import Malformed
from ...ext import Change, Graph, Node
from .containers import is_container, is_genuine

# A set of changes with all their ancestors, as a count for each chain of them.
Version = dict[int, int]


def judge(graph: Graph, change: Change) -> Node:
    """Add a change whose dependencies are there, or raise Malformed."""
    if node := graph.nodes.get(change.hash):
        return node
    try:
        if (shared := is_container(change)) and not is_genuine(change):
            raise ValueError("a container is not the one that its place gives")
        return graph.add(change, shared)
    except ValueError as error:
        raise Malformed(str(error)) from None


def version_of(nodes: Iterable[Node]) -> Version:
    version: Version = {}
    for node in nodes:
        node.join_into(version)
    return version


def is_within(version: Version, other: Version) -> bool:
    return all(count <= other.get(chain, 0) for chain, count in version.items())
