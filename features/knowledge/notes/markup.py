"""Telling Markdown's prose from its code and its comments."""

import re
from collections import deque
from collections.abc import Iterator
from functools import lru_cache

from ..markdown import CodeBlock, code_blocks

_TICKS = r"\\[\\`]|(?<!`)(?P<ticks>`{1,8})(?!`)%s{0,1000}?(?<!`)(?P=ticks)(?!`)"
_CODE_SPAN = _TICKS % r"[^\n]"
_REMARK = (
    r"(?P<it>%%.*?(?:%%|\Z)|<!--.*?(?:-->|\Z)"
    # A link definition that leads nowhere is Markdown's own way to write one.
    r"|(?<!\S)\[[^][\n]*\]: *(?:#|<>) +(?:\([^)]{0,5000}\)|\"[^\"]{0,5000}\")?[^\n]*)"
)
# What shields a comment's marks depends on who renders it: the least that does, and the most,
# which includes indented code.
_READINGS = (
    (re.compile(f"{_CODE_SPAN}|{_REMARK}", re.DOTALL), False),
    (
        re.compile(_TICKS % r"(?:(?!\n\s*\n).)" + rf"|\$\$.{{0,5000}}?\$\$|{_REMARK}", re.DOTALL),
        True,
    ),
)
# Where any of the patterns can begin. Finding that is several times quicker than trying each.
_START = re.compile(r"[\\`%<!\[#$]")
_INDENTED = re.compile(r"(?:\A|\n[ \t>]*\n|^#.*\n)[> ]{0,3}(?:    |\t)", re.MULTILINE)
_PLAIN_FENCE = re.compile(r"^```[^`\n]*\n(?:(?!```).*\n)*+```(?:\n|\Z)", re.MULTILINE)
# Each costs a parse of all that follows.
_MOST_CUT_FENCES, _MOST_REPARSED = 8, 2 << 20


@lru_cache(1)
def _code_in(text: str) -> list[CodeBlock]:
    is_indented = ("    " in text or "\t" in text) and _INDENTED.search(text)
    if not is_indented and "~~~" not in text:
        # Most notes have only plain fences, or none, and parsing takes longer than all the rest.
        fences = [*_PLAIN_FENCE.finditer(text)] if "```" in text else []
        if 2 * len(fences) == text.count("```"):
            return [CodeBlock(True, *found.span()) for found in fences]
    return [*code_blocks(text)]


def _blocks(text: str, start: int, with_indented: bool) -> deque[range]:
    """Where code is, from `start` on."""
    found = (each for each in _code_in(text[start:]) if each.is_fenced or with_indented)
    return deque(range(start + each.start, start + each.end) for each in found)


def _next(
    pattern: re.Pattern[str], text: str, at: int, blocks: deque[range]
) -> re.Match[str] | None:
    """The first match of the group `it` that begins outside code."""
    while start := _START.search(text, at):
        while blocks and blocks[0].stop <= start.start():
            blocks.popleft()
        if blocks and start.start() in blocks[0]:
            at = blocks[0].stop
        elif not (found := pattern.match(text, start.start())):
            at = start.end()
        elif found["it"] is None:
            at = found.end()
        else:
            return found
    return None


def in_prose(pattern: str) -> re.Pattern[str]:
    """Compiles a pattern for `find`. It must begin with one of the characters of `_START`."""
    return re.compile(f"{_CODE_SPAN}|(?P<it>{pattern})")


def find(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """The matches of a pattern from `in_prose` that are not in code."""
    blocks, at = _blocks(text, 0, with_indented=True), 0
    while found := _next(pattern, text, at, blocks):
        yield found
        at = found.end()


def _comments(
    text: str, pattern: re.Pattern[str], with_indented: bool
) -> Iterator[tuple[int, int]]:
    blocks, at, cut = _blocks(text, 0, with_indented), 0, 0
    while found := _next(pattern, text, at, blocks):
        at = found.end()
        while blocks and blocks[0].stop <= at:
            blocks.popleft()
        # A block that began in the comment is none, and what follows was parsed amiss.
        if blocks and blocks[0].start < at:
            cut += 1
            if cut > _MOST_CUT_FENCES or (cut - 1) * len(text) > _MOST_REPARSED:
                at = len(text)
            blocks = _blocks(text, at, with_indented)
        yield found.start(), at


def without_comments(text: str) -> tuple[str, list[str]]:
    """The text without its comments, and those. What either reading takes for one counts."""
    if "%%" not in text and "<!--" not in text and "]:" not in text:
        return text, []
    kept, comments, at = list[str](), list[str](), 0
    readings = _READINGS if "`" in text or "$$" in text or _code_in(text) else _READINGS[:1]
    for start, end in sorted({span for each in readings for span in _comments(text, *each)}):
        kept.append(text[at:start])
        comments.append(text[max(at, start) : end].strip("%<!->"))
        at = max(at, end)
    return "".join([*kept, text[at:]]), comments
