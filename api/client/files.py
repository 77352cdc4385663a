"""The methods of `Client.files` that are not generated."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from ...features.core.files import WAIT_SECONDS, File, FileName, check_size, new_file
from ..generated.client import files as generated
from .transport import CHUNK_BYTES


class Files(generated.Files):
    """Files that can be attached to messages."""

    def add(
        self,
        source: str | os.PathLike[str] | bytes | Iterable[bytes],
        *,
        name: str | None = None,
        type: str | None = None,
    ) -> File:
        """Keep a copy of a file, given as a path or as bytes, so that it can be attached."""
        with ExitStack() as stack:
            if isinstance(source, str | os.PathLike):
                check_size((path := Path(source)).stat().st_size)
                name, opened = name or path.name, stack.enter_context(path.open("rb"))
                source = iter(partial(opened.read, CHUNK_BYTES), b"")
            query = {"name": name and name.encode(errors="replace").decode(), "type": type}
            with self._http.stream("POST", "/files", query, content=source) as response:
                return File.model_validate_json(response.read())

    def read(
        self, file: FileName, start: int = 0, end: int | None = None, *, wait: float = WAIT_SECONDS
    ) -> Iterator[bytes]:
        """Read a file's bytes from `start` up to `end`, fetching those that are not here."""
        found = self.get(file)
        if start < (end := found.size if end is None else min(end, found.size)):
            path, headers = f"/files/{found.id}/content", {"Range": f"bytes={start}-{end - 1}"}
            yield from self._http.download(path, {"wait": wait}, headers=headers)

    def save(self, file: FileName, where: str | os.PathLike[str] = ".") -> Path:
        """Write a file to a new path, or into a folder under a safe name that is not taken."""
        name = file.name if isinstance(file, File) else self.get(file).name
        with new_file(where, name) as saving:
            saving.file.writelines(self.read(file))
        return saving.path
