"""The text of documents. Each library is imported when a vault first has such a file."""

import importlib
import io
import logging
import time
import zipfile
from collections.abc import Callable, Mapping
from typing import Any

from ....base.errors import Invalid, TooLarge

_MAX_UNZIPPED = 512 << 20
_MAX_XML = 32 << 20  # its tree takes many times that
# A PDF's pages can share one packed stream, so a small file could otherwise be read for hours.
_PDF_SECONDS, _PDF_BYTES_PER_SECOND, _MOST_PDF_SECONDS = 5, 25_000, 100
_PDF_STREAM_BYTES, _PDF_PACKING, _MOST_PDF_STREAM_BYTES = 4 << 20, 20, 32 << 20
_HTML_BLOCKS = frozenset(
    "p div li dt dd tr td th br pre blockquote title section h1 h2 h3 h4 h5 h6".split()  # noqa: SIM905
)
_HTML_UNSHOWN = ("script", "style", "template", "rt", "rp")
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_WORD_BREAKS = {f"{_WORD}p": "\n\n", f"{_WORD}br": "\n", f"{_WORD}tab": "\t"}


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def plain(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Invalid(f"line {line} is not UTF-8: save it as UTF-8") from None
    if "\0" in text:
        raise Invalid("it holds zero bytes, as UTF-16 does: save it as UTF-8")
    return text


class _PageText:
    """Takes the parser's events, since a tree of a large or deep page is slow to build and walk."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._hidden = 0  # how deep within something that is not shown

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if self._hidden or tag in _HTML_UNSHOWN or "hidden" in attributes:
            self._hidden += 1
        elif tag in _HTML_BLOCKS:
            self._parts.append("\n")

    def end(self, tag: str) -> None:
        if self._hidden:
            self._hidden -= 1
        elif tag in _HTML_BLOCKS:
            self._parts.append("\n")

    def data(self, text: str) -> None:
        if not self._hidden:
            self._parts.append(text)

    def close(self) -> str:
        return "\n".join(filter(None, map(str.strip, "".join(self._parts).split("\n"))))


def html_text(data: bytes | str) -> str:
    from bs4 import UnicodeDammit

    text = data if isinstance(data, str) else UnicodeDammit(data, is_html=True).unicode_markup
    parser = importlib.import_module("lxml.etree").HTMLParser(target=_PageText(), huge_tree=True)
    parser.feed(text or " ")
    return parser.close()


def _pdf(data: bytes) -> str:
    import pypdf
    from pypdf.errors import FileNotDecryptedError

    # It would tell the terminal of each flaw that it copes with.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    seconds = min(_PDF_SECONDS + len(data) / _PDF_BYTES_PER_SECOND, _MOST_PDF_SECONDS)
    deadline, texts = time.thread_time() + seconds, list[str]()

    def check_time(*_: object) -> None:
        if time.thread_time() > deadline:
            raise TooLarge("reading it took too long")

    most = min(_PDF_STREAM_BYTES + _PDF_PACKING * len(data), _MOST_PDF_STREAM_BYTES)
    packings = ("array_based_stream", "zlib", "lzw", "run_length", "brotli")
    limits: dict[str, Any] = {f"{each}_maximum_output_length": most for each in packings}
    try:
        with pypdf.apply_configuration(**limits):
            for page in pypdf.PdfReader(io.BytesIO(data)).pages:
                texts.append(page.extract_text(visitor_operand_before=check_time))
                check_time()  # pypdf passes over an error within a figure
    except FileNotDecryptedError:
        raise Invalid("it is locked with a password") from None
    if not (text := "\n\n".join(texts)).strip():
        raise Invalid("it holds no text, as a scan without OCR does not")
    return text


def _word(data: bytes) -> str:
    import docx

    with zipfile.ZipFile(file := io.BytesIO(data)) as archive:
        if sum(each.file_size for each in archive.infolist()) > _MAX_UNZIPPED:
            raise TooLarge(f"it unpacks to more than {_MAX_UNZIPPED:,} bytes")
        parts = (each for each in archive.infolist() if each.filename.endswith((".xml", ".rels")))
        if sum(each.file_size for each in parts) > _MAX_XML:
            raise TooLarge(f"its text unpacks to more than {_MAX_XML:,} bytes: split it")
    # By its runs, which also finds tables and tracked insertions, but no deleted text or comment.
    root: Any = docx.Document(file).element  # pyright: ignore[reportUnknownMemberType]
    runs = root.iter(f"{_WORD}t", *_WORD_BREAKS)
    return "".join(_WORD_BREAKS.get(part.tag) or part.text or "" for part in runs).strip()


def _old_word(_: bytes) -> str:
    raise Invalid("it is in Word's old format: save it as .docx")


EXTRACTORS: dict[str, Callable[[bytes], str]] = {
    ".txt": plain,
    ".text": plain,
    ".html": html_text,
    ".htm": html_text,
    ".pdf": _pdf,
    ".docx": _word,
    ".doc": _old_word,
}
