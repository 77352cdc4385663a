"""The manual says what the product does."""

import re
import subprocess
import sys

import typer.main

from kithmesh.api.cli.app import app
from kithmesh.api.http import create_app

from .helpers import ROOT

DOCS = ROOT / "docs"


def test_the_python_examples_run(person, tmp_path):
    with_trio, with_client = re.findall(
        r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.S
    )
    assert subprocess.check_output([sys.executable, "-c", with_trio], cwd=tmp_path) == b"hello\n"
    person("alice").up()
    assert (
        subprocess.check_output([sys.executable, "-c", with_client], cwd=tmp_path) == b"buy milk\n"
    )


def test_every_command_and_route_is_listed():
    commands = (DOCS / "cli.md").read_text()
    assert [
        name for name in typer.main.get_command(app).commands if f"`{name}" not in commands
    ] == []

    def plain(path):
        return re.sub(r"\{\w+\}", "{}", path.removeprefix("/v1"))

    listed = re.findall(r"`(GET|POST|PUT|PATCH|DELETE) (/[^`?]*)", (DOCS / "http.md").read_text())
    paths = create_app(None, "").openapi()["paths"]
    served = {(verb.upper(), plain(path)) for path, verbs in paths.items() for verb in verbs}
    assert {(verb, plain(path)) for verb, path in listed} == served
