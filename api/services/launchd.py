"""A LaunchAgent of macOS."""

import os
import plistlib
import re
import time
from pathlib import Path

from .service import OPEN_FILES, RESTART_SECONDS, Service, ask, python_running

# launchd kills a job that has not stopped by then.
_STOP_SECONDS = 20


class LaunchAgent(Service):
    """A home's node as a LaunchAgent, which macOS starts at login."""

    program = "launchctl"
    remedy = "log in at this Mac's own screen, and install it again"

    @property
    def file(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{self.name}.plist"

    @property
    def _domain(self) -> str:
        return f"gui/{os.getuid()}"

    @property
    def _target(self) -> str:
        return f"{self._domain}/{self.name}"

    def _format(self, arguments: list[str], search_path: str) -> bytes:
        return plistlib.dumps(
            {
                "Label": self.name,
                "ProgramArguments": [*python_running("kithmesh.api.cli"), *arguments],
                "EnvironmentVariables": {"PATH": search_path},
                "RunAtLoad": True,
                "KeepAlive": True,
                "ThrottleInterval": RESTART_SECONDS,
                "ExitTimeOut": _STOP_SECONDS,
                # Any other kind has its use of the processor and the disk throttled.
                "ProcessType": "Interactive",
                "SoftResourceLimits": {"NumberOfFiles": OPEN_FILES},
                "StandardErrorPath": str(self.log_file),
            }
        )

    def start(self) -> None:
        self._order("enable", self._target)
        self._order("bootstrap", self._domain, str(self.file))

    def stop(self) -> None:
        ask(self.program, "bootout", self._target)
        # That may return before the job has gone, and until then it cannot be loaded again.
        deadline = time.monotonic() + _STOP_SECONDS
        while self.state() and time.monotonic() < deadline:
            time.sleep(0.1)

    def state(self) -> str | None:
        if (done := ask(self.program, "print", self._target)).returncode:
            return None
        found = re.search(r"^\s*state = (.+)", done.stdout, re.MULTILINE)
        return found[1] if found else "loaded"
