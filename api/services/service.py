"""A node as a service, and what each system's manager must do for one."""

import hashlib
import os
import re
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from ...base.errors import Invalid, Unavailable
from ...base.files import replacing, reporting

RESTART_SECONDS = 5
# Each connected device takes one, and launchd allows 256 unless told.
OPEN_FILES = 8192
# systemd itself gives a service 90 seconds to stop.
_ANSWER_SECONDS = 100
# No XML holds these, and in a unit a line break would begin another setting.
_UNWRITABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


def ask(*command: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_ANSWER_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Unavailable(f"{command[0]} does not answer: try again") from None


def python_running(module: str) -> list[str]:
    """Not `kith`, which may be off the manager's PATH. Resolving a link would leave the venv."""
    return [sys.executable, "-P", "-m", module]


class Service(ABC):
    """The system service that runs one home's node, whether or not it is installed."""

    program: ClassVar[str]  # which drives the manager
    remedy: ClassVar[str]  # for when that refuses

    def __init__(self, home: Path) -> None:
        # Every way of naming a home gives one service, and no two homes give the same.
        self.home = home.resolve()
        digest = hashlib.sha256(os.fsencode(os.path.normcase(self.home))).hexdigest()[:8]
        words = re.findall("[a-z0-9]+", self.home.name.lower()[:24])
        self.name = "-".join(dict.fromkeys(["kithmesh", *words, digest]))
        self.log_file = self.home / "service.log"

    @property
    @abstractmethod
    def file(self) -> Path: ...

    @property
    def log(self) -> str:
        """Where the node's warnings go, or the command that shows them."""
        return str(self.log_file)

    @abstractmethod
    def _format(self, arguments: list[str], search_path: str) -> bytes: ...

    @abstractmethod
    def start(self) -> None:
        """Now, and at each login."""

    @abstractmethod
    def stop(self) -> None:
        """For good. It is no failure if the manager does not know the service."""

    @abstractmethod
    def state(self) -> str | None:
        """In the manager's own words, if it knows the service."""

    def caveat(self) -> str | None:
        """When the node will not be running, though it is installed."""
        return "It runs only while you are logged in."

    def describe(self, options: Sequence[str]) -> bytes:
        """What the file holds, for `kith up` with these options."""
        arguments = ["up", "--home", str(self.home), *options]
        # A manager's own PATH lacks the commands that the owner's tools and agents run.
        folders = dict.fromkeys(filter(os.path.isabs, os.get_exec_path()))
        search_path = os.pathsep.join(each for each in folders if not _UNWRITABLE.search(each))
        for word in (sys.executable, *arguments):
            if _UNWRITABLE.search(word):
                raise Invalid(f"a service cannot name {word}, which is not plain text: rename it")
        return self._format(arguments, search_path)

    def write(self, description: bytes) -> None:
        with reporting(self.file):
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self.file) as file:
                file.write(description)

    def remove(self) -> None:
        self.stop()
        self.file.unlink(missing_ok=True)

    def _order(self, *arguments: str) -> None:
        if (done := ask(self.program, *arguments)).returncode:
            said = (done.stderr or done.stdout).strip().partition("\n")[0].rstrip(".")
            why = said or f"status {done.returncode}"
            raise Unavailable(
                f"wrote {self.file}, but {self.program} refused ({why}): {self.remedy}"
            )
