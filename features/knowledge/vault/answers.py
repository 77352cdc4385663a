"""Notes and search results, as one set of viewers may have them."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from ....base.errors import Invalid, NotFound, Unavailable
from ...contract import Service
from .. import paths
from .indexer import Indexer
from .links import Resolver
from .listing import listed
from .query import Query
from .scanner import Scanner
from .settings import Settings
from .values import Hit, Note, Sensitivity
from .visibility import OWNER, Viewers, VisibleFiles, shown

T = TypeVar("T")
# Asked anew when the answer is ready, since trust may have been lowered meanwhile.
Who = Callable[[], Viewers]

_ATTEMPTS = 4
# So many more are ranked by words when that is to be fused with meaning.
_FUSED = 200


def no_note(path: str) -> NotFound:
    return NotFound(f"no note is at {path[:200]!r}: check the path, or search for it")


class Answers(Service):
    """Reads and searches the vault, and gives only what the viewers who ask may see."""

    def __init__(self, settings: Settings, indexer: Indexer) -> None:
        self._me, self._settings, self._indexer = settings.me, settings, indexer

    async def _computed(
        self,
        who: Who,
        work: Callable[[Scanner, VisibleFiles], T],
        named: Callable[[T], Iterable[str]],
    ) -> T:
        """No answer names a file that has changed since it was read, for it may now be private."""
        afresh = False
        for _ in range(_ATTEMPTS):
            scanner = await self._indexer.scanner(afresh=afresh)
            async with scanner.lock:
                visible = scanner.visible_to(who())
                answer = await scanner.blocking(work, scanner, visible)
                afresh = await scanner.blocking(lambda: any(map(scanner.is_stale, named(answer))))  # noqa: B023
                if not afresh and scanner.visible_to(who()) is visible and self._settings.current:
                    return answer
        raise Unavailable("the vault keeps changing: try again")

    async def note(self, who: Who, typed: str) -> Note:
        """A note as these viewers get it. A hidden one is refused just as an absent one is."""

        def work(scanner: Scanner, visible: VisibleFiles) -> Note | None:
            return visible.note(scanner.index, path) if (path := visible.find(wanted)) else None

        try:
            wanted = paths.checked(typed)
        except Invalid:
            raise no_note(typed) from None
        note = await self._computed(
            who, work, lambda note: (note.path, *note.links, *note.backlinks) if note else ()
        )
        if not note:
            raise no_note(typed)
        if who() != OWNER:
            return note
        permissions = listed(await self._indexer.scanner(), note.path)
        return note.model_copy(update=permissions.model_dump(exclude={"path", "kind"}))

    async def excerpt(self, typed: str) -> tuple[str, Sensitivity]:
        """A note's text as others may read it, with none of its links, and whom it is for."""
        note, scanner = await self.note(lambda: OWNER, typed), await self._indexer.scanner()
        async with scanner.lock:
            entry = scanner.entries.get(note.path)
            content = await scanner.blocking(scanner.index.content, entry and entry.key)
        if note.problem:
            raise Invalid(f"{note.path} cannot be given, since {note.problem}")
        return shown(content, note.path, Resolver([note.path])), note.sensitivity or "private"

    async def search(self, who: Who, query: Query, most: int) -> list[Hit]:
        _, embedder = await self._indexer.opened()
        embedded = await embedder.embed(query.text)

        def work(scanner: Scanner, visible: VisibleFiles) -> list[Hit]:
            places = scanner.search_tables.rank(visible, query, most + _FUSED * len(embedded))
            if embedded and (vectors := embedder.vectors):
                places = vectors.fuse(visible, embedded[0], places)
            hits = list[Hit]()
            for path, number in places[:most]:
                content = scanner.index.content(visible.files[path].key)
                heading, text = content.passages(is_owner=visible.is_owner)[number]
                said = {"heading": heading, "passage": text, "snippet": query.snippet(text)}
                hits.append(Hit(peer=self._me, path=path, title=paths.title(path), **said))
            return hits

        return await self._computed(who, work, lambda hits: (hit.path for hit in hits))
