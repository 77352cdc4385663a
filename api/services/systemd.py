"""A systemd user unit.

It has none of the confinement of the mailbox's unit, since this node reads its owner's vault and
runs their tools.
"""

import getpass
import os
import re
import shutil
from pathlib import Path

from .service import OPEN_FILES, RESTART_SECONDS, Service, ask, python_running

_UNIT = """\
# Written by `kith service install`, which overwrites it. Change it with `systemctl --user edit`.

[Unit]
Description=Kithmesh node ({home})
# A disk that is full or not yet mounted may take any time to come right.
StartLimitIntervalSec=0

[Service]
# The colon makes every $ plain text.
ExecStart=:{command}
Environment={search_path}
SyslogIdentifier={name}
Restart=always
RestartSec={restart}
LimitNOFILE={files}
# The node stops its own tools, and one that runs out of memory is no reason to stop it.
KillMode=mixed
OOMPolicy=continue

[Install]
WantedBy=default.target
"""


def _quoted(word: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%") + '"'


class UserUnit(Service):
    """A home's node as a unit of the user's own systemd."""

    program = "systemctl"
    remedy = "log in as this user, without su or sudo, and install it again"

    @property
    def file(self) -> Path:
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        return settings / "systemd" / "user" / f"{self.name}.service"

    @property
    def log(self) -> str:
        return f"journalctl --user-unit {self.name}"

    def _format(self, arguments: list[str], search_path: str) -> bytes:
        command = [*python_running("kithmesh.api.cli"), *arguments]
        if re.search(r"""["'\\]""", command[0]):
            # systemd takes these in any word but the first, however they are escaped.
            command = ["/bin/sh", "-c", 'exec "$0" "$@"', *command]
        return _UNIT.format(
            name=self.name,
            home=str(self.home).replace("%", "%%"),
            command=" ".join(map(_quoted, command)),
            search_path=_quoted(f"PATH={search_path}"),
            restart=RESTART_SECONDS,
            files=OPEN_FILES,
        ).encode()

    def start(self) -> None:
        self._order("--user", "daemon-reload")
        self._order("--user", "enable", "--now", self.file.name)

    def stop(self) -> None:
        # Apart, since a unit whose file is gone can be stopped but not disabled.
        for verb in ("stop", "disable"):
            ask(self.program, "--user", verb, self.file.name)

    def remove(self) -> None:
        super().remove()
        ask(self.program, "--user", "daemon-reload")

    def state(self) -> str | None:
        shown = ask(self.program, "--user", "show", self.file.name).stdout
        facts = dict(re.findall(r"^(\w+)=(.*)", shown, re.MULTILINE))
        if facts.get("LoadState", "not-found") == "not-found" and facts.get("MainPID", "0") == "0":
            return None
        return f"{facts['ActiveState']} ({facts['SubState']})"

    def caveat(self) -> str | None:
        query = "loginctl", "show-user", getpass.getuser(), "--property=Linger"
        if shutil.which("loginctl") and "Linger=yes" in ask(*query).stdout:
            return None
        return (
            "It runs only while you are logged in. "
            "`loginctl enable-linger` starts it at boot, and keeps it when you log out."
        )
