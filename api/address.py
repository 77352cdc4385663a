"""Where a home is, and how to reach the node that runs in it. All that a client needs of one."""

import os
from pathlib import Path

from pydantic import ValidationError

from ..features.contract import Value

# Names the task on whose behalf a request is made.
TASK_HEADER = "Kith-Task"


class NodeInfo(Value):
    """`node.json`: how to reach the process that owns the home."""

    api: str
    token: str
    listen: str
    pid: int


def _usual_home() -> Path:
    import platformdirs  # here, since a program usually names its home

    return platformdirs.user_data_path("kithmesh", False)


class Address:
    """Where a home is, and how to find the node that runs on it."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        chosen = path or os.environ.get("KITH_HOME") or _usual_home()
        self.path = Path(chosen).expanduser().absolute()
        self._node, self._unannounced = self.path / "node.json", self.path / "new"
        # The folder's inode, since a copy of a running home has its node.json too.
        self._folder = self.path / "node.folder"

    @property
    def has_news_of_identity(self) -> bool:
        return self._unannounced.exists()

    def take_news_of_identity(self) -> bool:
        """True once, after an identity was made: its owner is yet to be told."""
        try:
            self._unannounced.unlink()
        except FileNotFoundError:
            return False
        return True

    @property
    def _inode(self) -> str:
        return str(self.path.stat().st_ino)

    def node_info(self) -> NodeInfo | None:
        """May be left over from a node that was killed."""
        try:
            info = NodeInfo.model_validate_json(self._node.read_bytes())
            is_copied = self._folder.exists() and self._folder.read_text() != self._inode
            return None if is_copied else info
        except (OSError, ValidationError):
            return None
