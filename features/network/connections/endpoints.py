"""Where each known device last said that it listens. Local hints, kept out of the logs."""

import logging
from collections.abc import Mapping
from pathlib import Path

import trio
from pydantic import TypeAdapter, ValidationError

from ....base.files import write_private
from ....crypto import to_did

_FILE = TypeAdapter(dict[str, tuple[str, ...]])

logger = logging.getLogger("kithmesh.network")


class Endpoints:
    """The contents of a home's endpoints.json."""

    def __init__(self, home: Path) -> None:
        self._path = path = home / "endpoints.json"
        try:
            self._known = _FILE.validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            # Every peer tells its endpoints again when it next connects.
            self._known = {}
        self._saved = dict(self._known)

    def of(self, device: bytes) -> tuple[str, ...]:
        return self._known.get(to_did(device), ())

    def learn(self, heard: Mapping[bytes, tuple[str, ...]]) -> bool:
        """Note the endpoints of some devices. Returns whether any of that was new."""
        news = {to_did(device): said for device, said in heard.items() if said != self.of(device)}
        self._known |= news
        return bool(news)

    async def save(self) -> None:
        if (known := dict(self._known)) != self._saved:
            try:
                text = _FILE.dump_json(known, indent=1).decode()
                await trio.to_thread.run_sync(write_private, self._path, text)
                self._saved = known
            except OSError as error:
                logger.warning("%s was not saved: %s", self._path, error)
