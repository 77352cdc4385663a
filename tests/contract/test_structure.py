"""What holds of every feature, beyond the layers that import-linter checks."""

import ast
import gc
import inspect

from kithmesh.api import open_node
from kithmesh.api.catalogue import features_of, operations_in
from kithmesh.features import ALL_GROUPS
from kithmesh.features.contract import Service

from ..helpers import ROOT

OPERATIONS = [each for feature in features_of(ALL_GROUPS) for each in operations_in(feature)]
# What only the contract may touch, since it connects the hooks that features declare.
WIRING = {"listeners", "recorders", "rebuilders", "add_reactor"}


def trees(*folders):
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        if not {"generated", "web"} & {*path.parts[len(ROOT.parts) :]}:
            yield path.relative_to(ROOT), ast.parse(path.read_text())


def test_every_public_class_and_operation_says_what_it_is():
    silent = [
        f"{path}: {node.name}"
        for path, tree in trees("api", "base", "crypto", "features", "store", "sync")
        for node in tree.body
        if isinstance(node, ast.ClassDef) and node.name[0] != "_" and not ast.get_docstring(node)
    ]
    silent += [f"{each.part}.{each.name}" for each in OPERATIONS if not each.function.__doc__]
    assert silent == []


def test_features_take_only_each_others_public_names_and_wire_nothing_by_hand():
    wrong = []
    for path, tree in trees("features"):
        for node in ast.walk(tree) if path.parts[1] != "contract" else ():
            if isinstance(node, ast.ImportFrom) and node.level and node.module:
                module = (*path.parts[: -node.level], *node.module.split("."))
                depth = 2 if module[1:2] == ("contract",) and module[2:] != ("pages",) else 3
                is_foreign = module[0] == "features" and module[:3] != path.parts[:3]
                wrong += [f"{path}: {node.module}"] * (is_foreign and len(module) > depth)
            elif isinstance(node, ast.Attribute) and node.attr in WIRING:
                wrong += [f"{path}: {node.attr}"] * ("engine" in ast.unparse(node))
    assert wrong == []


async def test_parts_show_only_operations_and_every_service_is_connected(tmp_path):
    gc.collect()
    before = [each for each in gc.get_objects() if issubclass(type(each), Service)]
    async with open_node(tmp_path, api=None, online=False) as node:
        made = {each for each in gc.get_objects() if issubclass(type(each), Service)}
        assert made - {*before} == {*node.services}
        for part in {each.part for each in OPERATIONS}:
            shown = {name for name in dir(getattr(node, part)) if name[0] != "_"}
            assert shown == {each.name for each in OPERATIONS if each.part == part}
        # A callback that was assigned, and not provided through a port, would show here.
        assigned = [
            f"{type(service).__name__}.{name}"
            for service in node.services
            for name, value in vars(service).items()
            if inspect.isroutine(value) and name[0] != "_" and not hasattr(type(service), name)
        ]
        assert assigned == []
