import ast

from .helpers import ROOT

LAYERS = ["base", "crypto", "ext", "store", "sync", "features", "api"]


def imports(path):
    """Each relative import as the parts of its absolute name."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = package[: len(package) - node.level + 1]
            yield from ((*base, *(node.module or name.name).split(".")) for name in node.names)


def test_imports_point_down_only():
    for rank, layer in enumerate(LAYERS):
        for path in (ROOT / layer).rglob("*.py"):
            assert {name[0] for name in imports(path)} <= set(LAYERS[: rank + 1]), path


def test_the_protocol_has_no_sockets_clock_or_threads():
    for name in ("session", "flow", "frames", "policy"):
        tree = ast.parse((ROOT / "sync" / f"{name}.py").read_text())
        nodes = list(ast.walk(tree))
        assert not [node for node in nodes if isinstance(node, ast.Await)]
        assert {
            name.name for node in nodes if isinstance(node, ast.Import) for name in node.names
        } <= {"logging"}
