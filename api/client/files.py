"""The methods of `Client.files` that are not generated."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from ...features.contract import Page
from ...features.core.files import (
    WAIT_SECONDS,
    File,
    FileName,
    FileStatus,
    Space,
    check_size,
    new_file,
)
from ..generated.client import files as generated
from .transport import CHUNK_BYTES, segment


def _file(file: FileName) -> str:
    return f"/files/{segment(file if isinstance(file, str) else file.id)}"


class Files(generated.Files):
    def add(
        self,
        source: str | os.PathLike[str] | bytes | Iterable[bytes],
        *,
        name: str | None = None,
        type: str | None = None,
    ) -> File:
        with ExitStack() as stack:
            if isinstance(source, str | os.PathLike):
                check_size((path := Path(source)).stat().st_size)
                name, opened = name or path.name, stack.enter_context(path.open("rb"))
                source = iter(partial(opened.read, CHUNK_BYTES), b"")
            query = {"name": name and name.encode(errors="replace").decode(), "type": type}
            with self._http.stream("POST", "/files", query, content=source) as response:
                return File.model_validate_json(response.read())

    def get(self, file: FileName) -> FileStatus:
        return self._call(FileStatus, "GET", _file(file))

    def fetch(self, file: FileName) -> FileStatus:
        return self._call(FileStatus, "POST", f"{_file(file)}/fetch")

    def read(
        self, file: FileName, start: int = 0, end: int | None = None, *, wait: float = WAIT_SECONDS
    ) -> Iterator[bytes]:
        size = self.get(file).size
        if start < (end := size if end is None else min(end, size)):
            path, headers = f"{_file(file)}/content", {"Range": f"bytes={start}-{end - 1}"}
            with self._http.stream("GET", path, {"wait": wait}, headers=headers) as response:
                yield from response.iter_bytes()

    def save(self, file: FileName, where: str | os.PathLike[str] = ".") -> Path:
        name = file.name if isinstance(file, File) else self.get(file).name
        with new_file(where, name) as saving:
            saving.file.writelines(self.read(file))
        return saving.path

    def drop(self, file: FileName) -> FileStatus:
        return self._call(FileStatus, "DELETE", _file(file))

    def space(self) -> Space:
        return self._call(Space, "GET", "/space")

    def set_quota(self, quota: int) -> Space:
        return self._call(Space, "PUT", "/space", {"quota": quota})

    def list(self, *, after: str | None = None, limit: int | None = None) -> Page[FileStatus]:
        return self._call(Page[FileStatus], "GET", "/files", after=after, limit=limit)
