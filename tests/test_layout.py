import ast

from .helpers import ROOT


def test_the_protocol_has_no_sockets_clock_or_threads():
    for name in ("session", "flow", "frames", "policy"):
        tree = ast.parse((ROOT / "sync" / f"{name}.py").read_text())
        nodes = list(ast.walk(tree))
        assert not [node for node in nodes if isinstance(node, ast.Await)]
        assert {
            name.name for node in nodes if isinstance(node, ast.Import) for name in node.names
        } <= {"logging"}
