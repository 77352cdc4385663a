"""The checks that need only the home's directory, and so work when it does not open."""

import os
import shlex
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from .values import Finding

_LEAST_FREE = 16 << 20
_LOW_FREE = 512 << 20


def disk(home: Path) -> Finding:
    free = shutil.disk_usage(home).free
    level = "problem" if free < _LEAST_FREE else "warning" if free < _LOW_FREE else "ok"
    advice = "" if level == "ok" else ": make room, or writes fail"
    return Finding(check="disk", level=level, detail=f"{free // 10**6:,} MB are free{advice}")


def permissions(home: Path) -> Finding:
    exposed: list[str] = []
    for path in [*home.iterdir(), *home.glob("files/*")] if os.name == "posix" else ():
        with suppress(FileNotFoundError):
            if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
                exposed.append(path.name)
    if not exposed:
        return Finding(check="permissions", level="ok", detail="only you can read its files")
    detail = (
        f"other users can open {', '.join(sorted(exposed)[:3])}"
        f"{' and more' * (len(exposed) > 3)}: run `chmod -R go= {shlex.quote(str(home))}`"
    )
    return Finding(check="permissions", level="problem", detail=detail)
