"""The documented Python names and their signatures, as facts."""

import dataclasses
import inspect
import re
from importlib import import_module

import trio
from pydantic import BaseModel

from kithmesh import api
from kithmesh.api.catalogue import features_of, operations_in
from kithmesh.api.testing import open_mesh
from kithmesh.features import ALL_GROUPS

from .pin import Pin

# What the manual names beside `kithmesh.api.__all__` and the operations.
NAMED = {
    "kithmesh.api.testing": "open_mesh",
    "kithmesh.store": "Draft Logs Run channel_named check_consistency",
    "kithmesh.sync": "Policy Share replicate",
    "kithmesh.api.Call": "ask attach progress",
    "kithmesh.api.Plugin": "Settings annotate embed extract suffixes",
    "kithmesh.api.Projection": "apply indexes version",
    "kithmesh.store.Checkpoint": "check note",
    "kithmesh.store.Logs": "append checkpoint compact erase follow head prove_consistency"
    " prove_inclusion read runs_in scan verify",
}
ON_MESH = "__getitem__ add heal nodes partition restart settle wire"
ON_NODE = "address back_up status"
ON_CLIENT = "address back_up close instructions login status"
# Classes that programs construct, besides the values, whose fields are their arguments.
CONSTRUCTED = ("Client", "Logs", "Share")


def _split(signature):
    head, _, parameters = signature.removesuffix(")").partition("(")
    return head, parameters.split(", ") if parameters else []


def _keeps(pinned, present):
    """Optional parameters may be added, if none that can be given by position moves."""
    (was, old), (head, new) = _split(pinned), _split(present)

    def positional(parameters):
        stars = (at for at, each in enumerate(parameters) if each.startswith("*"))
        return parameters[: next(stars, None)]

    return (
        was == head
        and positional(new)[: len(positional(old))] == positional(old)
        and [each for each in new if each in old] == old
        and all(each.endswith("=") or each.startswith("*") for each in new if each not in old)
    )


PIN = Pin("python", _keeps)


def _parameters(function):
    bare = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else 0)
        for each in inspect.signature(function).parameters.values()
    ]
    return re.sub(r"(\*\*?)\w+", r"\1_", str(inspect.Signature(bare))).replace("=0", "=")


def _shape(thing):
    """Such as `async def(peer, *, alias=)`, where `=` marks a default."""
    if inspect.isclass(thing):
        if issubclass(thing, Exception):
            bases = [each.__name__ for each in thing.__mro__[1:] if each.__name__ in api.__all__]
            return " < ".join(["error", *bases])
        is_value = dataclasses.is_dataclass(thing) or issubclass(thing, BaseModel | tuple)
        return "class" + (_parameters(thing) if is_value or thing.__name__ in CONSTRUCTED else "")
    if not callable(thing):
        return "value"
    is_awaited = any(map(inspect.iscoroutinefunction, (thing, inspect.unwrap(thing))))
    return ("async def" if is_awaited else "def") + _parameters(thing)


def _documented():
    """The methods of each part of a node, which the reference lists."""
    methods = {}
    for feature in features_of(ALL_GROUPS):
        for each in operations_in(feature):
            methods.setdefault(each.part, set()).add(each.name)
    return methods


def _public(thing):
    return [name for name in dir(thing) if not name.startswith("_")]


def _imported(path):
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name, None) if name[0].isupper() else import_module(path)


def _facts(pinned, node, client, mesh):
    wanted = {path: (_imported(path), names.split()) for path, names in NAMED.items()}
    wanted["kithmesh.api"] = api, api.__all__
    wanted["mesh"] = mesh, ON_MESH.split()
    wanted["node"], wanted["client"] = (node, ON_NODE.split()), (client, ON_CLIENT.split())
    documented = _documented()
    parts = {*documented}
    parts |= {each.partition(".")[2] for each in pinned if each.startswith(("node.", "client."))}
    for name in parts:
        subject = f"node.{name}"
        if methods := {*documented.get(name, ()), *pinned.get(subject, ())}:
            wanted[subject] = getattr(node, name, None), methods
        part = getattr(client, name, None)
        if methods := [each for each in _public(part) if callable(getattr(part, each))]:
            wanted[f"client.{name}"] = part, methods
    return {
        subject: {name: _shape(getattr(holder, name)) for name in names if hasattr(holder, name)}
        for subject, (holder, names) in wanted.items()
        if holder is not None
    }


async def facts(pinned, home):
    async with open_mesh() as mesh, api.open_node(home, online=False) as node:
        with await trio.to_thread.run_sync(api.Client, home) as client:
            return _facts(pinned, node, client, mesh)
