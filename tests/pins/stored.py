"""The names that homes store and that peers exchange, as facts.

They are found in the features' declarations, and by running `tests/fixtures/everything.py`. Any
other is written into the pin by hand, under `in the source: ...`, and must remain a string literal.
"""

import ast
import re
from collections import defaultdict
from pathlib import Path
from unittest import mock

from kithmesh.api.catalogue import features_of
from kithmesh.features import ALL_GROUPS
from kithmesh.sync import Replicator

from ..fixtures.everything import lived
from .pin import Pin

PIN = Pin("stored")
ROOT = Path(__file__).parents[2]
IN_SOURCE, DECLARED = "in the source: ", "declared: "


def _general(name):
    return re.sub(r"\b[0-9a-f]{16,}\b", "ID", name)


def _in_store(store):
    """Each name, after its subject. A program's own streams and projections are left out."""
    with store.read() as snapshot:
        for event in snapshot.timeline.many(each.id for each in snapshot.timeline.arrivals()):
            if event.type and (not event.stream or event.stream.startswith("kith.")):
                yield f"stream {_general(event.stream) or 'of messages'}", event.type, ""
        for each in snapshot.catalogue.generations.values():
            if not each.stream or each.stream.startswith("kith."):
                yield "projections", each.name, each.stream or "messages"
        for key, _ in snapshot.txn["records"].scan():
            yield "records", _general(key.partition(b"\0")[0].decode()), ""


def _in_home(home):
    for path in home.rglob("*"):
        name = path.relative_to(home).as_posix()
        # The databases keep these beside their files while they are open.
        if not name.endswith(("-lock", "-owner", "-wal", "-shm")) and "files/" not in name:
            yield "files", name, ""


async def facts_of_scenario(folder):
    replicators, begin = [], Replicator.__init__

    def noting(self, *args, **options):
        replicators.append(self)
        begin(self, *args, **options)

    with mock.patch.object(Replicator, "__init__", noting):
        async with lived(folder) as world:
            names = [*_in_home(world.alice.store.directory)]
            names += [each for node in world.nodes.values() for each in _in_store(node.store)]
    for each in replicators:
        names += [("questions", topic, "") for topic in each.answerers]
        names += [("questions of strangers", topic, "") for topic in each.doormen]
    facts = defaultdict(dict)
    for subject, name, value in names:
        facts[subject][name] = value
    return dict(facts)


def facts_of_declarations():
    streams = (stream for feature in features_of(ALL_GROUPS) for stream in feature.events)
    return {f"{DECLARED}stream {each.name}": dict.fromkeys(each.bodies, "") for each in streams}


def _literals():
    """Every string in the product, including the fixed parts of f-strings."""
    folders = ("store", "sync", "features", "api")
    paths = (path for folder in folders for path in (ROOT / folder).rglob("*.py"))
    trees = (ast.parse(path.read_bytes()) for path in paths if "node_modules" not in path.parts)
    nodes = (node for tree in trees for node in ast.walk(tree))
    values = (node.value for node in nodes if isinstance(node, ast.Constant))
    return {value.strip() for value in values if isinstance(value, str)}


def facts_of_source(pinned):
    """A name that is put together at run time lists its parts: `chain.left = chain. + left`."""
    literals = _literals()
    return {
        subject: {
            name: parts
            for name, parts in names.items()
            if {*(parts or name).split(" + ")} <= literals
        }
        for subject, names in pinned.items()
        if subject.startswith(IN_SOURCE)
    }
