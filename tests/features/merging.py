"""Having members edit a document apart, and reading what they come to."""

import copy
import heapq

from kithmesh.api import Text

from ..rooms import ROOM, patch, put, room_of, value


async def merged(mesh, first, *changes):
    """Each change is an op, or a function of the draft. `first` is the whole document."""
    await patch(mesh.nodes[0], put({}), put(first))
    await mesh.settle()
    mesh.partition(*mesh.nodes)
    for node, change in zip(mesh.nodes, changes, strict=True):
        if callable(change):
            async with node.documents.edit(ROOM) as doc:
                change(doc)
                expected = copy.deepcopy(doc)
            assert await value(node) == expected
        else:
            await patch(node, change)
    mesh.heal()
    await mesh.settle()
    one, *others = [await value(node) for node in mesh.nodes]
    assert all(other == one for other in others)
    return one


def assigning(new):
    return lambda doc: doc.update(v=new)


def running(code):
    return lambda doc: exec(code, {"doc": doc, "v": doc.get("v"), "Text": Text, "heapq": heapq})


async def outcomes(cases, change):
    """Each case is a value, two changes of it, and the results that are right. Gives the wrong."""
    wrong = []
    async with room_of("alice", "bob") as mesh:
        for first, one, other, *right in cases:
            start = {} if first is None else {"v": first}
            end = (await merged(mesh, start, change(one), change(other)))["v"]
            if end not in right:
                wrong.append((first, one, other, end))
    return wrong
