"""Which model the built-in agent uses. That may hold a key, so it stays out of the log."""

from contextlib import suppress
from pathlib import Path

from ....base.errors import Invalid, StoreFailed
from ....base.files import read_json_if_present, write_json
from .urls import check_url
from .values import NewModel


class ModelFile:
    """model.json in the home."""

    def __init__(self, directory: Path) -> None:
        self._path = directory / "model.json"

    def get(self) -> NewModel | None:
        return read_json_if_present(self._path, NewModel, "run `kith agent model` again")

    def set(self, model: NewModel) -> None:
        url = check_url(model.url, local=False).rstrip("/").removesuffix("/chat/completions")
        if (key := model.key and model.key.strip()) and not (key.isascii() and key.isprintable()):
            raise Invalid("a key is one line of ASCII: copy it again")
        with suppress(StoreFailed):
            # One that is not given stays, but goes to no other address. An empty one removes it.
            if key is None and (old := self.get()) and old.url == url:
                key = old.key
        write_json(self._path, model.model_copy(update={"url": url, "key": key}))
