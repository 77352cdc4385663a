"""Writes every generated file. With `--check`, fails instead if one is stale."""

import sys
from pathlib import Path

from ...features import ALL_GROUPS
from ..catalogue import features_of
from ..http.app import describe
from .checks import mistakes
from .python import GENERATED, python_files
from .reference import reference
from .schemas import typescript

ROOT = Path(__file__).resolve().parents[2]


def wanted() -> dict[Path, str | None]:
    """The text that each file should have, or None for one that should not be there."""
    features = features_of(ALL_GROUPS)
    files: dict[Path, str | None] = dict.fromkeys(GENERATED.rglob("*.py"))
    document = describe()
    files[ROOT / "api/web/src/generated.ts"] = typescript(document)
    files[ROOT / "docs/reference.md"] = reference(document)
    return files | python_files(features)


def main() -> None:
    if found := mistakes():
        sys.exit("\n".join(found))
    stale = {
        path: text
        for path, text in wanted().items()
        if text != (path.read_text("utf-8") if path.exists() else None)
    }
    if stale and "--check" in sys.argv:
        names = ", ".join(str(path.relative_to(ROOT)) for path in stale)
        sys.exit(f"run `make generate`, since these are stale: {names}")
    for path, text in stale.items():
        if text is None:
            path.unlink()
        else:
            path.write_text(text, "utf-8", newline="\n")


main()
