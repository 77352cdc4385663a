"""The one Markdown parser, set up so that time and output grow no faster than the text.

HTML in the text is text, and so are quotes and lists past a depth that nobody means.
"""

import html
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyromark

# A noncharacter, which stops the parser from seeing markup and is then taken out again.
_BREAK = "\ufdd0"
_LEVEL = r"(?:[ ]{0,3}(?:>|(?:[-+*]|\d{1,9}[.)])[ \t])|[ ]{0,3}\t|[ ]{4})"
# A long rule such as `* * * *` is no list.
_TOO_DEEP = re.compile(rf"^(?![-* \t]*+$){_LEVEL}{{32}}+", re.MULTILINE)
_AUTOLINK = r"[a-zA-Z][a-zA-Z0-9+.-]{1,31}:[^\s<>]*+>|[\w.+-]++@[a-zA-Z0-9.-]++>"
_TAG = re.compile(rf"<(?=[a-zA-Z/!?])(?!{_AUTOLINK})")
_IMAGE = re.compile(r'<img src="([^"]*)" alt="([^"]*)"[^>]*>')
_LINK = re.compile(r'<a href="(?:javascript|vbscript|file|data):[^>]*>', re.IGNORECASE)
# The line under a table's headings.
_RULE = re.compile(r"^[-|:> \t]++$", re.MULTILINE)
_EMPHASIS = re.compile(r"<(/?)(?:em|strong|del)>")
_ROOM, _GROWTH = 1000, 8
_MOST_LINKS, _DEEPEST_EMPHASIS = 5000, 32
_OPTIONS = pyromark.Options.ENABLE_STRIKETHROUGH
# Leaves of ASCII text only what can begin or end a block.
_OUTLINE = bytes(byte if byte in b" \t\n>-+*_#=`~.)0123456789" else 97 for byte in range(256))


class CodeBlock(NamedTuple):
    """The whole lines that a block of code takes."""

    is_fenced: bool
    start: int
    end: int


def _sanitized(text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")
    return _TAG.sub(f"<{_BREAK}", _TOO_DEEP.sub(rf"\g<0>{_BREAK}", text))


def _nests_too_deeply(page: str) -> bool:
    depth = 0
    for closing in _EMPHASIS.findall(page):
        if (depth := depth + (-1 if closing else 1)) > _DEEPEST_EMPHASIS:
            return True
    return False


def _image_as_link(image: re.Match[str]) -> str:
    return f'<a href="{image[1]}">{image[2] or image[1]}</a>'


def to_html(text: str, *, tables: bool = True) -> str:
    """Markdown as HTML. An image becomes a link, since its host would learn who is reading.

    Padded tables and repeated references can make gigabytes of a page. That stays as typed.
    """
    sanitized, room = _sanitized(text), len(text) + _ROOM
    columns = (
        max((rule.count("|") for rule in _RULE.findall(sanitized)), default=0) if tables else 0
    )
    if sanitized.count("\n") * columns <= room:
        options = _OPTIONS | pyromark.Options.ENABLE_TABLES if tables else _OPTIONS
        page = pyromark.html(sanitized, options=options)
        if len(page) <= _GROWTH * room and not _nests_too_deeply(page):
            page = _LINK.sub("<a>", _IMAGE.sub(_image_as_link, page))
            if page.count("<a ") <= _MOST_LINKS:
                page = page.replace(_BREAK, "").replace("%EF%B7%90", "")
                return page.replace("<del>", "<s>").replace("</del>", "</s>")
    return f"<pre>{html.escape(text, quote=False)}</pre>"


def to_words(text: str) -> str:
    """The text without its markup, on one line."""
    options, parts = _OPTIONS | pyromark.Options.ENABLE_TABLES, list[str]()
    events: Iterator[Any] = pyromark.events(_sanitized(text), options=options)
    for event in events:
        match event:
            case {"Text": str(part)} | {"Code": str(part)}:
                parts.append(part)
            case {"End": "Emphasis" | "Strong" | "Strikethrough" | "Link" | "Image"}:
                pass
            case {"Start": "Emphasis" | "Strong" | "Strikethrough" | {"Link": _} | {"Image": _}}:
                pass
            case _:
                parts.append(" ")
    return " ".join("".join(parts).replace(_BREAK, "").split())


def code_blocks(text: str) -> Iterator[CodeBlock]:
    """The blocks of code in a text whose line breaks are LF."""
    # A byte for each character, so that the parser's offsets are the text's.
    outline = text.encode("ascii", "replace").translate(_OUTLINE).decode()
    outline = _TOO_DEEP.sub(lambda found: f"{found[0][:-1]}a", outline)
    events: Iterator[Any] = pyromark.events_with_range(outline)
    for event, span in events:
        match event:
            case {"Start": {"CodeBlock": kind}}:
                start, end = text.rfind("\n", 0, span["start"]), text.find("\n", span["end"] - 1)
                yield CodeBlock(kind != "Indented", start + 1, end + 1 or len(text))
            case _:
                pass
