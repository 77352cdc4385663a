"""Moving a file or a folder together with its marks and shares.

One is on the disk and the others are in the log, so no single step changes both. The plan is
saved first, and the next scan carries out the rest of it, also after a crash or a failed commit.
"""

from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from ....base.files import reporting, sync_directory, write_json
from ....store import Store
from ...contract import Value
from .settings import Moves, Settings, SharedFolder
from .values import Sensitivity


class RelocationPlan(Value):
    """What is to change in the log once something has moved."""

    path: str  # that it leaves, in the vault
    to: str  # on the disk
    marks: dict[str, Sensitivity | None]
    shares: list[tuple[SharedFolder, str | None]]


class Relocations:
    """Carries out moves by a saved plan. Its callers hold the indexer's lock."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings

    @property
    def _file(self) -> Path:
        return self._store.directory / f"vault-move-{self._settings.id}.json"

    def begin(self, path: str, old: Path, new: Path, moves: Moves) -> None:
        """Saves the plan and moves the file. It blocks, and nothing may be at `new` yet."""
        plan = RelocationPlan(
            path=path, to=str(new), marks=moves.marks, shares=[*moves.shares.items()]
        )
        write_json(self._file, plan)
        try:
            new.parent.mkdir(parents=True, exist_ok=True)
            old.rename(new)
        except OSError:
            self.end()
            raise
        with suppress(OSError):  # which some network disks cannot do
            sync_directory(new.parent)

    async def commit(self) -> list[str]:
        """Moves the marks and shares. Returns the path that files have left, if any did."""
        if not (plan := self._carried_out()):
            return []
        # A share that has been ended meanwhile stays ended.
        shares = {share: new for share, new in plan.shares if share in self._settings.shares}
        await self._store.write(*self._settings.moving(Moves(plan.marks, shares, {})))
        return [plan.path]

    def _carried_out(self) -> RelocationPlan | None:
        """Without a plan, marks follow as they do when another program moves their files."""
        with suppress(OSError, ValidationError):
            plan = RelocationPlan.model_validate_json(self._file.read_bytes())
            # By its listing, since on some disks a name in another letter case "exists" too.
            if (new := Path(plan.to)).name in (each.name for each in new.parent.iterdir()):
                return plan
        return None

    def end(self) -> None:
        with reporting(self._file):
            if self._file.exists():
                self._file.unlink()
                sync_directory(self._store.directory)
