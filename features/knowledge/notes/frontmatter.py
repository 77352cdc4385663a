"""Parting a note from its frontmatter, in the syntaxes that note-taking and publishing tools use.

Any syntax can close a note. Only YAML at the very top can open it, or give it properties.
"""

import json
import math
import re
import time
import tomllib
from bisect import bisect
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, cast

import yaml

from ....base.errors import Invalid
from ..markdown import code_blocks
from .content import Consent
from .markup import find, in_prose
from .refusals import closed_between, is_switch, plain_key, refuses
from .yaml_fields import Field, yaml_fields

MAX_CHARACTERS = 256 << 10
_MOST_BLOCKS, _LONGEST_KEY = 8, 100
_BLANK = r"[\s\ufeff\u200b-\u200f\u2060]"
# What may stand before frontmatter: comments, a template's code, and lines meant for a parser.
_LEAD = re.compile(
    rf"(?:{_BLANK}++|<!--.*?-->|%%.*?%%|<%.*?%>|(?:%YAML|# -\*-)[^\n]*+)*+", re.DOTALL
)
_END = r"[^\S\n]*+(?:\n|\Z)"
_FENCE = re.compile(
    r"(?P<fence>[-\u2013\u2014]{2,}+|\+{2,}+|;{3,}+|= yaml =)"
    r"[^\S\n]*+(?P<language>\w*+)(?P<rest>[^\n]*+)\n?"
)
_KEY = re.compile(
    r"""(?:\s*+#[^\n]*+)*+\s*+(?:["']?[\w.-]++["']?[ \t]*+[:=](?!//)|\{|\[[\w.]++\]\n)"""
)
_JSON = re.compile(r"""\{(?:\s*+["']|\s*+\w++\s*+:|[^\S\n]*+\n)""")
# Lines with no fence around them: Logseq's, Org's, and those of Pelican, MultiMarkdown and Hexo.
_LOGSEQ = re.compile(
    r"(?<![^\s\ufeff])(?:[-*]\s++)?(?P<key>[\w.-]++)::(?!\S)(?P<value>[^\n]*+)\n?[ \t]*+"
)
_ORG = re.compile(
    r"[ \t]*+(?:#\+|:(?=[\w-]{2,}+:(?!\S)))(?P<key>[\w-]++):(?P<value>[^\n]*+)\n?",
)
_HEADER = re.compile(
    r"(?<![^\s\ufeff>%])(?P<key>\w[\w -]{0,40}+):"
    r"(?P<value>[^\n]*+(?:\n(?:[ \t]++\S|- )[^\n]*+)*+)\n?",
)
# Hexo needs no opening fence, for YAML or for JSON.
_HEXO = re.compile(
    r"""(?=["\w])(?P<lines>(?:(?:(?:"?[\w-]++"?:|[ \t#\]}]|- )[^\n]*+)?\n){1,200}+)"""
    rf"(?:-{{3,}}+|;{{3,}}+){_END}"
)
# Pandoc's title, authors and date.
_PANDOC = re.compile(r"(?:%(?: [^\n]*+)?(?:\n +\S[^\n]*+)*+(?:\n|\Z)){1,3}+")
_PAIR = re.compile(r"""^[ \t]*+"?(?P<key>[\w-]++)"?[ \t]*+[:=](?P<value>[^\n]*+)""", re.MULTILINE)
# As when a heading was typed above it. It is text, but what it refuses stays refused.
_MISPLACED = re.compile(
    r"^(---|\+\+\+)\n(?P<lines>(?:(?:[\w-]++(?::| ?=)| |- )[^\n]*+\n){1,100}+)\1$", re.MULTILINE
)
# Dataview's fields within a line, and Nikola's within the comment that a page begins with.
_DATAVIEW = re.compile(r"(?<![\w:-])(?P<key>[\w-]++):: *+(?P<value>true|false)\b")
_NIKOLA = re.compile(r"^\.\. (?P<key>[\w-]++):(?P<value>[^\n]*+)", re.MULTILINE)
# To Obsidian and Logseq, a tag in the text is the same as one in frontmatter.
_PRIVATE_WORD = re.compile(r"#(?i:(?:private|nopublish)(?![\w-])|\[\[private\]\])")
_PRIVATE_TAG = in_prose(rf"(?<!\S){_PRIVATE_WORD.pattern}")
# The time that TOML takes grows with the square of a key's parts.
_DEEP_KEY = re.compile(
    r"""^[ \t[]*+(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){20}""", re.M
)
_HEADER_KEYS = ("title", "slug", "layout")
_HEXO_KEYS = (*_HEADER_KEYS, "date", "tags", "categories", "permalink", "password")
_HEADER_END = re.compile(rf"-{{3,}}+{_END}")


class Split(NamedTuple):
    """A note's frontmatter, and the rest."""

    fields: dict[str, list[str]]
    consent: Consent
    body: str
    until: float | None = None  # when a date in it next changes its consent, in Unix time


class _Block(NamedTuple):
    fields: list[Field]
    end: int
    is_own: bool = False  # YAML at the very top, which gives the note its properties
    is_locked: bool = False


def _has_password(fields: list[Field]) -> bool:
    """With that key in its YAML, Quartz and Hexo show a page only to those who know the value."""
    return any(each.keys == ("password",) and (each.value or "").strip() for each in fields)


def split(text: str, *, fenced_only: bool = False) -> Split:
    """Raises Invalid if it is broken. With `fenced_only`, bare lines of keys stay in the body."""
    blocks, at = list[_Block](), 0
    # A template that was applied twice leaves one block after another.
    while block := _block_at(text, at):
        blocks.append(block)
        if (at := block.end) > MAX_CHARACTERS or len(blocks) > _MOST_BLOCKS:
            raise _too_long()
    if fenced_only and not _opens_with_fence(text):
        at = 0
    own = blocks[0].fields if blocks and blocks[0].is_own else []
    fields: dict[str, list[str]] = {}
    for keys, value, _ in own:
        fields.setdefault(keys[0], []).extend([] if value is None else [value])
    said = [each.is_true for each in own if each.keys[0] == "published"]
    every = [field for block in blocks for field in block.fields]
    if "::" in text:  # as Dataview and Logseq allow on any line
        every += map(_field, (*_LOGSEQ.finditer(text, at), *_DATAVIEW.finditer(text, at)))
    every += map(_field, _NIKOLA.finditer(text, 0, _past_lead(text, 0)))
    is_held_back, until = _by_dates(every, time.time())
    is_locked = any(block.is_locked for block in blocks)
    if is_held_back or is_locked or any(map(_refuses, every)) or _refuses_further_down(text[at:]):
        return Split(fields, "refused", text[at:], until)
    return Split(fields, "given" if said and all(said) else None, text[at:], until)


def _by_dates(fields: list[Field], now: float) -> tuple[bool, float | None]:
    """Whether they hold the note back now, and when that may next change."""
    spans = [span for each in fields if (span := closed_between(each.keys[-1], each.value or ""))]
    changes = (edge for span in spans for edge in span if now < edge < math.inf)
    return any(start <= now < end for start, end in spans), min(changes, default=None)


def _refuses(field: Field) -> bool:
    # With no space after its colon, YAML takes all of `draft:true` for a key.
    key, _, rest = field.keys[-1][:_LONGEST_KEY].partition(":")
    return refuses(key, field.value or rest)


def _refuses_further_down(body: str) -> bool:
    if _PRIVATE_WORD.search(body) and any(find(_PRIVATE_TAG, body)):
        return True
    found = [
        block.start()
        for block in (_MISPLACED.finditer(body) if "---\n" in body or "+++\n" in body else ())
        if any(_refuses(_field(line)) for line in _PAIR.finditer(block["lines"]))
    ]
    code = code_blocks(body) if found else ()
    in_code = sum(bisect(found, end - 1) - bisect(found, start - 1) for _, start, end in code)
    return in_code < len(found)


def _too_long() -> Invalid:
    return Invalid(f"its frontmatter is past the limit of {MAX_CHARACTERS:,} characters")


def _past_lead(text: str, at: int) -> int:
    lead = _LEAD.match(text, at)
    return lead.end() if lead else at


def _opens_with_fence(text: str) -> bool:
    start = _past_lead(text, 0)
    return bool(_FENCE.match(text, start) or _JSON.match(text, start))


def _block_at(text: str, at: int) -> _Block | None:
    start = _past_lead(text, at)
    if opening := _FENCE.match(text, start):
        is_top = not text[:start].replace("\ufeff", "").strip()
        is_usual = opening[0].strip() in ("---", "+++", ";;;")
        # Any other may be a rule or a banner, unless a key follows.
        if (
            (is_top and is_usual)
            or _KEY.match(text, opening.end())
            or (is_top and _KEY.match(text, opening.end("fence")))
        ):
            return _fenced(text, opening, is_top=is_top)
        return None
    if not at and _JSON.match(text, start):
        return _braced(text, start)
    if not at and (found := _PANDOC.match(text, start)):
        return _Block([], found.end())
    if not at and (found := _HEXO.match(text, start)):
        fields = [*map(_field, _PAIR.finditer(found["lines"]))]
        if any(each.keys[0] in _HEXO_KEYS for each in fields):
            return _Block(fields, found.end(), is_locked=_has_password(fields))
    return _bare(text, start, is_first=not at)


def _fenced(text: str, opening: re.Match[str], *, is_top: bool) -> _Block:
    fence, language = opening["fence"], opening["language"].lower()
    marks = r"-{3,}+|\.\.\." if fence[0] == "-" else re.escape(fence)
    closing = re.compile(rf"^(?:{marks}){_END}", re.MULTILINE).search(text, opening.end())
    if not closing:
        raise Invalid(f"its frontmatter is never closed: end it with a line of {fence[:8]}")
    if closing.start() > MAX_CHARACTERS:
        raise _too_long()
    # With as many lines before it as in the file, so that errors count them alike.
    block = (
        "\n" * text.count("\n", 0, opening.start()) + text[opening.start("rest") : closing.start()]
    )
    language = language or {"+": "toml", ";": "json"}.get(fence[0], "yaml")
    if language in ("yaml", "yml"):
        fields, is_own = yaml_fields(block), is_top and opening[0].strip() == "---"
        return _Block(fields, closing.end(), is_own, _has_password(fields))
    if language == "toml":
        return _Block(_loaded("TOML", tomllib.loads, block), closing.end())
    if language == "json":
        whole = block if block.lstrip().startswith("{") else f"{{{block}}}"
        return _Block(_loaded("JSON", _PAIRS.decode, whole), closing.end())
    raise Invalid(f"its frontmatter is in {language[:20]}, which is not read: write it in YAML")


def _as_pairs(pairs: list[tuple[str, object]]) -> list[dict[str, object]]:
    """So that of a key that is there twice, both values count."""
    return [{key: value} for key, value in pairs]


_PAIRS = json.JSONDecoder(object_pairs_hook=_as_pairs)


def _braced(text: str, start: int) -> _Block:
    end = start

    def load(rest: str) -> object:
        nonlocal end
        value, length = _PAIRS.raw_decode(rest)
        end += length
        return value

    fields = _loaded("JSON", load, text[start : start + MAX_CHARACTERS])
    return _Block(fields, end + text.startswith("\n", end))


def _loaded(syntax: str, load: Callable[[str], object], block: str) -> list[Field]:
    if syntax == "TOML" and _DEEP_KEY.search(block):
        raise Invalid("its frontmatter is nested too deeply")
    try:
        return [*_flattened("", load(block))]
    except RecursionError:
        raise Invalid("its frontmatter is nested too deeply") from None
    except ValueError as error:
        raise Invalid(f"its frontmatter is not {syntax} ({str(error)[:200]})") from None


def _flattened(key: str, value: object) -> Iterator[Field]:
    if isinstance(value, dict):
        for name, each in cast("dict[str, object]", value).items():
            yield from _flattened(name, each)
    elif isinstance(value, list):
        for each in cast("list[object]", value):
            yield from _flattened(key, each)
    elif value is not None:
        yield Field((key,), str(value))


def _field(line: re.Match[str]) -> Field:
    return Field((line["key"],), line["value"].partition(" # ")[0])


def _bare(text: str, start: int, *, is_first: bool) -> _Block | None:
    for pattern in (_LOGSEQ, _ORG, _HEADER) if is_first else (_LOGSEQ, _ORG):
        fields, end = list[Field](), start
        while end <= MAX_CHARACTERS and (line := pattern.match(text, end)):
            fields.append(_field(line))
            end = line.end()
        if not fields:
            continue
        if pattern is not _HEADER:
            return _Block(fields, end)
        # Prose has such lines too, as in "Dinner: at eight".
        rule, keys = _HEADER_END.match(text, end), [plain_key(each.keys[0]) for each in fields]
        is_known = len(keys) > 1 and (rule or any(key in _HEADER_KEYS for key in keys))
        if is_known or any(map(is_switch, keys)) or any(map(_refuses, fields)):
            return _Block(fields, rule.end() if rule else end)
    return None


def with_frontmatter(fields: Mapping[str, object], body: str) -> str:
    """Whatever the values hold, they stay values."""
    if not fields:
        return body
    block = yaml.safe_dump(dict(fields), allow_unicode=True, sort_keys=False, width=math.inf)
    return f"---\n{block}---\n{body}"
