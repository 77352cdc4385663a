"""The methods of `Client.documents` that are not generated."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ...features.contract import Order, Page
from ...features.core.rooms import Room, RoomName
from ...features.data.documents import (
    Doc,
    DocumentChange,
    Draft,
    Heads,
    Operation,
    Ops,
    Patched,
    parse_ops,
)
from ...features.data.documents.values import Letters
from ..generated.client import documents as generated
from .rooms import path_of
from .transport import escaped


def _checked(ops: Ops) -> list[Any]:
    """Refused here if `json` would quietly change one."""
    parse_ops(ops)
    return [op.model_dump(exclude_unset=True) if isinstance(op, Operation) else op for op in ops]


class Documents(generated.Documents):
    def get(self, room: RoomName, *, heads: Heads | None = None) -> Doc:
        at = None if heads is None else ",".join(heads)
        return self._call(Doc, "GET", f"{path_of(room)}/doc", heads=at)

    def text(self, room: RoomName, key: str, *, since: Heads | None = None) -> Letters:
        path = f"{path_of(room)}/doc/texts/{escaped(key)}"
        return self._call(Letters, "GET", path, since=",".join(since or ()))

    def patch(self, room: RoomName, ops: Ops, *, heads: Heads | None = None) -> Patched:
        patch = {"ops": _checked(ops), "heads": heads}
        return self._call(Patched, "PATCH", f"{path_of(room)}/doc", patch)

    def patch_batch(
        self, room: RoomName, patches: Sequence[Ops], *, heads: Heads | None = None
    ) -> list[Patched]:
        batch = {"patches": [*map(_checked, patches)], "heads": heads}
        return self._call(Page[Patched], "POST", f"{path_of(room)}/doc/batch", batch).items

    @contextmanager
    def edit(self, room: RoomName) -> Generator[dict[str, Any]]:
        found = self._call(Room, "GET", path_of(room))
        doc = self.get(found)
        yield (draft := Draft(doc.value)).value
        self.patch(found, draft.ops(), heads=doc.heads)

    def follow(self, room: RoomName) -> Iterator[Doc]:
        for _, _, data in self._http.events(f"{path_of(room)}/doc/events", {}):
            yield Doc.model_validate_json(data)

    def export(self, room: RoomName) -> bytes:
        return self._http.get(f"{path_of(room)}/doc.automerge")

    def history(
        self,
        room: RoomName,
        *,
        order: Order = "asc",
        after: str | None = None,
        limit: int | None = None,
    ) -> Page[DocumentChange]:
        path = f"{path_of(room)}/doc/history"
        return self._call(Page[DocumentChange], "GET", path, order=order, after=after, limit=limit)
