"""Merging the versions of a post that devices made while apart. No I/O.

An edit erases the text before it, so there is no common ancestor to compare with. Instead a version
says which edit wrote each of its **pieces** (a sentence or a line, a topic, a short field), and
which edits it has seen. A piece that only one version has was deleted if the other has seen its
edit, and is new if not. So a sentence that both changed is kept both ways, and no words are mixed.
A deleted piece stays for a while without its words, to keep the place of what replaced it.
"""

import re
from collections.abc import Iterator
from itertools import groupby, takewhile
from typing import Any, NamedTuple

from diff_match_patch import diff_match_patch

from ...contract import Value
from .drafts import Draft
from .values import MAX_TOPICS

# Matches the space between lines and sentences, but not that after a list's number.
# Stored lineages count pieces by this, so it must not change.
_GAP = re.compile(
    r"(\n+|(?<=[.!?\u061f\u0964])(?<!^\d\.)(?<!  \d\.)(?<!^\d\d\.) +|(?<=[\u3002\uff01\uff1f]))",
    re.MULTILINE,
)
# A code fence, a rule, a table's divider, a quote's empty line and the like.
_MARKUP = re.compile(r"\s*(```.*|~~~.*|[-*_=|:>$\s]*)")
_SHORT = ("title", "path", "price")
# These limits let a lineage fit in one body beside the longest page.
_MAX_RUNS, _MAX_DELETED = 3000, 500
_DELETED = -1  # stands for the time of a deleted piece's gap


class Edit(NamedTuple):
    """Names an edit. Its time is by the store's clock, and so after the edits that it has seen."""

    time: int
    device: str


class Piece(NamedTuple):
    """Words that stand or go together."""

    id: tuple[Edit, int]  # the edit that wrote it, and where in that edit's field it was
    words: str
    gap: tuple[int, str]  # when the white space before it was last changed, and that space

    @property
    def stands(self) -> bool:
        return self.gap[0] != _DELETED

    def deleted(self) -> "Piece":
        return Piece(self.id, "", (_DELETED, ""))


class Lineage(Value):
    """What is stored of a version beside its text. It holds none of the words."""

    seen: dict[str, int]
    # By field, runs of pieces: their edit's time and device, first place, count and gaps' time.
    runs: dict[str, list[tuple[int, str, int, int, int]]]


def _split(draft: Draft) -> dict[str, list[tuple[str, str]]]:
    """Each piece's gap and words, by field."""
    parts = ["", *_GAP.split(draft.text)]
    return {
        "text": [*zip(parts[::2], parts[1::2], strict=True)],
        "topics": [("", topic) for topic in draft.topics],
        **{name: [("", getattr(draft, name))] for name in _SHORT},
    }


def _standing(pieces: list[Piece]) -> list[Piece]:
    return [piece for piece in pieces if piece.stands]


def _joined(pieces: list[Piece]) -> str:
    parts = [piece.words for piece in pieces[:1]]
    for piece in pieces[1:]:
        gap = piece.gap[1]
        # A merged piece may have a new neighbour, which it must not run into.
        parts += gap if _GAP.search(parts[-1][-1:] + gap) else "\n\n", piece.words
    return "".join(parts)


def _aligned(old: list[Piece], new: list[Piece]) -> Iterator[tuple[Piece | None, Piece | None]]:
    """Pieces with the same words in pairs, and each of the others with None."""
    distinct = dict.fromkeys(piece.words for piece in old + new)
    letters = {words: chr(number) for number, words in enumerate(distinct)}
    differ: Any = diff_match_patch()
    spelt = ("".join(letters[piece.words] for piece in each) for each in (old, new))
    olds, news = iter(old), iter(new)
    for change, some in differ.diff_main(*spelt, False):
        for _ in some:
            yield next(olds) if change <= 0 else None, next(news) if change >= 0 else None


def _rewritten(old: list[Piece], fresh: list[Piece]) -> list[Piece]:
    """The fresh pieces, with the old ones' origins where they are alike, and the deleted."""
    pieces, rest = list[Piece](), iter(old)
    for was, now in _aligned(_standing(old), fresh):
        if was:
            pieces += takewhile(lambda piece: not piece.stands, rest)  # which also takes `was`
        if was and now:
            pieces.append(was if was.gap[1] == now.gap[1] else was._replace(gap=now.gap))
        elif piece := now or (was and was.deleted()):
            pieces.append(piece)
    pieces += rest
    forgotten = {*sorted(piece for piece in pieces if not piece.stands)[:-_MAX_DELETED]}
    pieces = [piece for piece in pieces if piece not in forgotten]
    return pieces if len(_runs(pieces)) <= _MAX_RUNS else fresh


def _runs(pieces: list[Piece]) -> list[tuple[int, str, int, int, int]]:
    runs: list[tuple[int, str, int, int, int]] = []
    alike = groupby(enumerate(pieces), lambda e: (e[1].id[0], e[1].id[1] - e[0], e[1].gap[0]))
    for (edit, _, spaced), group in alike:
        run = [piece for _, piece in group]
        runs.append((edit.time, edit.device, run[0].id[1], len(run), spaced))
    return runs


class Version(NamedTuple):
    """A post's content, with the origin of each piece."""

    draft: Draft
    seen: dict[str, int]  # the time of each device's newest edit that this includes
    pieces: dict[str, list[Piece]]

    @staticmethod
    def first(draft: Draft, edit: Edit) -> "Version":
        """A version with no lineage, all of which counts as written at once."""
        return Version(draft, {}, {}).revised(draft, edit)

    @staticmethod
    def stored(draft: Draft, lineage: Lineage) -> "Version":
        """Raises ValueError if the two do not fit."""
        pieces: dict[str, list[Piece]] = {}
        for name, parts in _split(draft).items():
            listed = pieces[name] = [
                Piece((Edit(time, device), first + n), "", (spaced, ""))
                for time, device, first, count, spaced in lineage.runs.get(name, ())
                for n in range(min(count, len(parts) + _MAX_DELETED))
            ]
            places = [at for at, piece in enumerate(listed) if piece.stands]
            for at, (gap, words) in zip(places, parts, strict=True):
                listed[at] = Piece(listed[at].id, words, (listed[at].gap[0], gap))
        return Version(draft, lineage.seen, pieces)

    @property
    def lineage(self) -> Lineage:
        return Lineage(seen=self.seen, runs={n: _runs(each) for n, each in self.pieces.items()})

    def has_seen(self, edit: Edit) -> bool:
        return self.seen.get(edit.device, -1) >= edit.time

    def includes(self, other: "Version") -> bool:
        return all(self.has_seen(Edit(time, device)) for device, time in other.seen.items())

    def revised(self, draft: Draft, edit: Edit) -> "Version":
        """The pieces that the draft leaves alone keep their origins."""
        # Merging three versions may tidy twice under one edit, but ids must stay distinct.
        if self.has_seen(edit):
            edit = edit._replace(time=self.seen[edit.device] + 1)
        pieces: dict[str, list[Piece]] = {}
        for name, parts in _split(draft).items():
            fresh = [Piece((edit, n), w, (edit.time, gap)) for n, (gap, w) in enumerate(parts)]
            pieces[name] = _rewritten(self.pieces.get(name, []), fresh)
        return Version(draft, self.seen | {edit.device: edit.time}, pieces)

    def merged(self, later: "Version", edit: Edit) -> "Version":
        """Raises TooLarge if the texts are too long together. `edit` is for what needs tidying."""
        pieces = {name: [max(_standing(self.pieces[name] + later.pieces[name]))] for name in _SHORT}
        text, topics = _woven(self, later, "text"), _standing(_woven(self, later, "topics"))
        # If each deleted what the other left, a post still needs a text.
        pieces["text"] = text if _joined(_standing(text)).strip() else later.pieces["text"]
        newest = sorted({each.words: each for each in sorted(topics)}.values())[-MAX_TOPICS:]
        pieces["topics"] = [each for each in topics if each in newest]
        draft = Draft(
            kind=later.draft.kind,
            text=_joined(_standing(pieces["text"])),
            topics=[each.words for each in pieces["topics"]],
            **{name: pieces[name][0].words for name in _SHORT},
        ).checked()
        seen = self.seen | {d: max(time, self.seen.get(d, 0)) for d, time in later.seen.items()}
        both = Version(draft, seen, pieces)
        tidied = both.revised(draft, edit)
        # Two devices may make this merge at once, and must not then have something to merge again.
        is_new = any(not both.has_seen(p.id[0]) for each in tidied.pieces.values() for p in each)
        return tidied if is_new else tidied._replace(seen=seen)


def _woven(one: Version, other: Version, field: str) -> list[Piece]:
    """In the order of `one`, with what each added after the piece that it follows there."""
    ours, theirs = ({piece.id: piece for piece in each.pieces[field]} for each in (one, other))

    def added(version: Version, opposite: Version) -> dict[object, list[Piece]]:
        last: object = None
        after: dict[object, list[Piece]] = {None: []}
        for piece in version.pieces[field]:
            if piece.id in ours and piece.id in theirs:
                after[last := piece.id] = []
            elif piece.stands and not opposite.has_seen(piece.id[0]):
                after[last].append(piece)
        return after

    left, right = added(one, other), added(other, one)

    woven = _together(left[None], right[None])
    for id, piece in ours.items():
        if twin := theirs.get(id):
            stands = piece.stands and twin.stands
            woven.append(max(piece, twin) if stands else piece.deleted())
            # What replaced a piece comes before what was only added after it.
            is_theirs_first = piece.stands and not twin.stands
            woven += _together(*(right[id], left[id]) if is_theirs_first else (left[id], right[id]))
    return woven


def _together(first: list[Piece], second: list[Piece]) -> list[Piece]:
    """What both typed alike appears once."""
    pairs = [*_aligned(first, second)] if first and second else []
    # Two blocks that share only their markup are two blocks.
    if all(_MARKUP.fullmatch(one.words) for one, other in pairs if one and other):
        return first + second
    return [max(filter(None, pair)) for pair in pairs]
