"""A pin is a text file of facts that users rely on, which later versions may add to but not change.

Each unindented line of the file is a subject, and the `key = value` lines below it are its facts.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HEADER = "# Written by `python -m tests.pins`, which only adds. Users rely on every line."
SEPARATOR = " = "


@dataclass(frozen=True)
class Pin:
    name: str
    # Whether a fact's present value still offers all that its pinned value did.
    keeps: Callable[[str, str], bool] = operator.eq
    # Whether a new fact, given the pinned facts of its subject, would break existing callers.
    breaks: Callable[[str, str, dict], bool] = lambda key, value, pinned: False

    @property
    def path(self):
        return Path(__file__).with_name(f"{self.name}.txt")

    def read(self):
        subjects, facts = {}, {}
        for line in self.path.read_text(encoding="utf-8").splitlines()[1:]:
            if line.startswith("  "):
                key, _, value = line[2:].partition(SEPARATOR)
                facts[key] = value
            else:
                facts = subjects[line] = {}
        return subjects

    def moved(self, pinned, present):
        """One line for each pinned fact that is gone or has changed."""
        lines = []
        for subject, facts in pinned.items():
            if (now := present.get(subject)) is None:
                lines.append(f"{subject}: is gone")
                continue
            for key, value in facts.items():
                if key not in now:
                    lines.append(f"{subject}: {key}: is gone" + (value and f", and was `{value}`"))
                elif not self.keeps(value, now[key]):
                    lines.append(f"{subject}: {key}: was `{value}`, and is `{now[key]}`")
            lines += [
                f"{subject}: {key}: is new and breaks callers: `{value}`"
                for key, value in now.items()
                if key not in facts and self.breaks(key, value, facts)
            ]
        return lines

    def check(self, present, pinned=None):
        if lines := self.moved(pinned or self.read(), present):
            raise AssertionError("\n".join([f"{len(lines)} moved in {self.path.name}:", *lines]))

    def extend(self, present):
        """Add what is new to the file, or raise if anything that it holds has moved."""
        self.check(present)
        lines = [HEADER]
        for subject, facts in sorted(present.items()):
            lines.append(subject)
            for key, value in sorted(facts.items()):
                lines.append(f"  {key}{SEPARATOR}{value}" if value else f"  {key}")
        self.path.write_text("\n".join(lines) + "\n", encoding="utf-8")
