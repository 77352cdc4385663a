"""The methods of `Client.documents` that are not generated."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

from ...features.contract import reference_to
from ...features.core.rooms import Room, RoomName
from ...features.data import documents
from ...features.data.documents import Doc
from ..generated.client import documents as generated
from .transport import segment


class Documents(generated.Documents):
    """Each room's shared document."""

    @contextmanager
    def edit(self, room: RoomName) -> Generator[dict[str, Any]]:
        """Give the document as a dictionary, and make one change of what the block does to it."""
        found = self._call(Room, "GET", f"/rooms/{segment(reference_to(room))}")
        doc = self.get(found)
        yield (draft := documents.Draft(doc.value)).value
        self.patch(found, draft.ops(), heads=doc.heads)

    def follow(self, room: RoomName) -> Iterator[Doc]:
        """The document now, and whenever it has changed."""
        for _, _, data in self._http.events(f"/rooms/{segment(reference_to(room))}/doc/events", {}):
            yield Doc.model_validate_json(data)
