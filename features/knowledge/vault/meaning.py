"""Search by a plugin's embeddings, and its fusion with search by words."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from .. import paths
from .index import Index
from .search import PassageId, best_of
from .visibility import VisibleFiles

# Below this cosine, a passage is not about the question at all.
_LEAST_LIKENESS = 0.25
# The constant of reciprocal rank fusion, as in Cormack, Clarke and Buettcher (2009).
_DAMPING = 60
_MOST_CACHED = 4


class Vectors:
    """The passages' vectors, by the digest of their text. Blocking, for one thread at a time."""

    def __init__(self, index: Index, model: str) -> None:
        self._index, self.model = index, model
        self._matrix = lru_cache(_MOST_CACHED)(self._read_matrix)

    def _texts(self, visible: VisibleFiles) -> Iterator[tuple[PassageId, bytes, str]]:
        for path, entry in sorted(visible.files.items()):
            passages = self._index.content(entry.key).passages(is_owner=visible.is_owner)
            for number, (heading, text) in enumerate(passages if entry.key else ()):
                whole = f"{paths.title(path)}\n{heading}\n{text}"
                yield PassageId(path, number), hashlib.sha256(whole.encode()).digest()[:16], whole

    def missing(self, visible: VisibleFiles) -> dict[bytes, str]:
        """The texts with no vector, of all that the owner sees. It also drops unused vectors."""
        with self._index.using() as db:
            db.execute("DELETE FROM vectors WHERE model != ?", (self.model,))
            held = {text for (text,) in db.execute("SELECT text FROM vectors")}
            unused, found = set(held), dict[bytes, str]()
            for _, digest, text in self._texts(visible):
                unused.discard(digest)
                found |= {} if digest in held else {digest: text}
            rows = ((self.model, digest) for digest in unused)
            db.executemany("DELETE FROM vectors WHERE model = ? AND text = ?", rows)
        return found

    def add(self, vectors: Mapping[bytes, bytes]) -> None:
        self._matrix.cache_clear()
        with self._index.using() as db:
            rows = ((self.model, *pair) for pair in vectors.items())
            db.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", rows)

    def _read_matrix(self, visible: VisibleFiles) -> tuple[list[PassageId], Any]:
        places, rows = list[PassageId](), list[bytes]()
        with self._index.using() as db:
            for place, digest, _ in self._texts(visible):
                select = "SELECT vector FROM vectors WHERE model = ? AND text = ?"
                if row := db.execute(select, (self.model, digest)).fetchone():
                    places.append(place)
                    rows.append(row[0])
        return places, np.frombuffer(b"".join(rows), "<f4")

    def fuse(
        self, visible: VisibleFiles, question: bytes, by_words: Sequence[PassageId]
    ) -> list[PassageId]:
        places, matrix = self._matrix(visible)
        vector = np.frombuffer(question, "<f4")
        if not places or len(matrix) != len(places) * len(vector):
            return [*by_words]
        likeness: list[float] = (matrix.reshape(len(places), -1) @ vector).tolist()
        scored = zip(likeness, places, strict=True)
        by_meaning = best_of((-like, place) for like, place in scored if like >= _LEAST_LIKENESS)
        scores = defaultdict[str, float](float)
        for ranking in (by_words, by_meaning):
            for rank, place in enumerate(ranking):
                scores[place.path] -= 1 / (_DAMPING + rank)
        best = {place.path: place for place in (*by_meaning, *by_words)}
        return best_of((scores[path], place) for path, place in best.items())


def packed(vector: Sequence[float]) -> bytes:
    """The vector scaled to a length of one, as bytes."""
    array = np.asarray(vector, "<f4").ravel()
    return (array / np.float32(np.linalg.norm(array) or 1)).astype("<f4").tobytes()
