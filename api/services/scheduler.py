"""A logon task of Windows's Task Scheduler."""

import csv
import getpass
import json
import os
import re
import subprocess
from pathlib import Path
from xml.sax.saxutils import escape

from ...base.errors import Invalid
from .service import Service, ask, python_running

# RestartOnFailure gives up after 255 tries, so a trigger fires each minute instead, and is ignored
# while the node runs. By default a task would also stop on battery, and after three days.
_TASK = """\
<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.3" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>Kithmesh node ({home})</Description></RegistrationInfo>
  <Triggers>
    <LogonTrigger><UserId>{user}</UserId></LogonTrigger>
    <TimeTrigger>
      <StartBoundary>2020-01-01T00:00:00</StartBoundary>
      <Repetition><Interval>PT1M</Interval></Repetition>
    </TimeTrigger>
  </Triggers>
  <Principals>
    <Principal id="Owner">
      <UserId>{user}</UserId>
      <LogonType>InteractiveToken</LogonType>
      <RunLevel>LeastPrivilege</RunLevel>
    </Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions Context="Owner">
    <Exec>
      <Command>"{python}"</Command>
      <Arguments>{arguments}</Arguments>
    </Exec>
  </Actions>
</Task>
"""


def _literal(words: list[str]) -> str:
    """The scheduler expands %NAME% and $(NAME), and has no escape for either. JSON has."""
    return json.dumps(words).replace("%", r"\u0025").replace("$", r"\u0024")


class LogonTask(Service):
    """A home's node as a scheduled task, which Windows starts at logon."""

    program = "schtasks"
    remedy = "check that you may schedule tasks on this computer, and install it again"

    @property
    def file(self) -> Path:
        return self.home / "service.xml"

    def _format(self, arguments: list[str], search_path: str) -> bytes:
        """A task has its user's own PATH."""
        python, *words = python_running(f"{__package__}.windowless")
        if re.search("%.+%", python):
            raise Invalid(f"Windows would read a variable in {python}: install Kithmesh elsewhere")
        if (windowless := Path(python).with_name("pythonw.exe")).exists():
            python = str(windowless)
        words.append(_literal([str(self.log_file), *arguments]))
        fields = {
            "home": str(self.home),
            "user": "\\".join(filter(None, (os.environ.get("USERDOMAIN"), getpass.getuser()))),
            "python": python,
            "arguments": subprocess.list2cmdline(words),
        }
        return _TASK.format_map({k: escape(v) for k, v in fields.items()}).encode("utf-16")

    def start(self) -> None:
        self._order("/Create", "/TN", self.name, "/XML", str(self.file), "/F")
        self._order("/Run", "/TN", self.name)

    def stop(self) -> None:
        # Disabled first, or the next minute's trigger could start it again.
        for verb, *more in (("/Change", "/DISABLE"), ("/End",), ("/Delete", "/F")):
            ask(self.program, verb, "/TN", self.name, *more)

    def state(self) -> str | None:
        done = ask(self.program, "/Query", "/TN", self.name, "/FO", "CSV", "/NH")
        rows = [row for row in csv.reader(done.stdout.splitlines()) if row]
        return rows[0][-1] if rows and not done.returncode else None
