"""The package as users get it. These fetch dependencies, so they have their own make target."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from .helpers import ROOT

LAYERS = ["base", "crypto", "ext", "store", "sync", "features", "api"]

pytestmark = pytest.mark.install


def run(*command, cwd):
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A repository of the working tree's files, so that what is tested need not be committed."""
    folder = tmp_path / "source"
    for name in run(
        "git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT
    ).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        "commit",
        "-m",
        "all",
        cwd=folder,
    )
    return folder


def install_and_run_demo(requirement, source, tmp_path):
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run(
        "venv/bin/pip",
        "install",
        "--constraint",
        ROOT / "constraints.txt",
        requirement,
        cwd=tmp_path,
    )
    shutil.rmtree(source)
    result = json.loads(run("venv/bin/kith", "demo", "--json", cwd=tmp_path))
    assert result["converged"] and result["verified"]
    (app,) = tmp_path.glob("venv/lib/*/site-packages/kithmesh/api/web/dist")
    assert (app / "index.html").exists() and len([*app.glob("assets/*.js")]) >= 8


def test_a_wheel_built_from_the_sdist(source, tmp_path):
    # With no options, `build` makes the sdist and then builds the wheel from it.
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", cwd=source)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    modules = {
        f"kithmesh/{path.relative_to(source)}"
        for layer in LAYERS
        for path in (source / layer).rglob("*.py")
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if name.endswith(".py")} == modules
    install_and_run_demo(wheel, source, tmp_path)


def test_an_install_from_git(source, tmp_path):
    install_and_run_demo(f"git+file://{source}", source, tmp_path)
