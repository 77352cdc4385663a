"""Paths, topics and `kith://ADDRESS/path`."""

import re
import unicodedata
from itertools import groupby
from urllib.parse import quote, unquote

from ....base.errors import Invalid
from ....crypto import is_did
from ....crypto.did import SCHEME as DID

SCHEME = "kith://"
MAX_PATH, MAX_TOPIC = 100, 32
# Nothing that means something in a URL or in markup, and nothing invisible.
_UNSEEN = r"\s\x00-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ud800-\udfff"
_WORD = rf"""[^{_UNSEEN}/\\?#%,:<>"'`]+"""
_SEGMENT = rf"(?!\.){_WORD}"
_PATH = re.compile(rf"{_SEGMENT}(/{_SEGMENT})*")
_URL = re.compile(r"kith://([^/?#]++)/?+([^?#]*+).*", re.IGNORECASE)
_SLUG_CHARACTERS = 60


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip().lower())


def check_path(path: str) -> str:
    path = _plain(path).strip("/")
    if len(path) > MAX_PATH or not _PATH.fullmatch(path):
        raise Invalid(
            f"a path is up to {MAX_PATH} letters, digits, dashes and slashes, such as blog/hello"
        )
    return path


def check_topic(topic: str) -> str:
    topic = _plain(topic).removeprefix("#")
    if len(topic) > MAX_TOPIC or not re.fullmatch(_SEGMENT, topic):
        raise Invalid(f"a topic is one word of up to {MAX_TOPIC} characters, such as open-source")
    return topic


def slug(title: str) -> str:
    """A title as a path, which is empty if the title has no letter or digit."""
    runs = groupby(_plain(title), lambda each: unicodedata.category(each)[0] in "LMN")
    return "-".join("".join(run) for is_word, run in runs if is_word)[:_SLUG_CHARACTERS].rstrip("-")


def url_of(author: str, path: str = "") -> str:
    return f"{SCHEME}{author}/{path}"


def href_of(author: str, path: str = "") -> str:
    """The URL for HTML and Atom, whose parsers would take what follows `did:` for a port."""
    return url_of(author.removeprefix(DID), quote(path))


def is_url(text: str) -> bool:
    return text.strip().lower().startswith(SCHEME)


def parse(url: str) -> tuple[str, str]:
    """Whom a URL names, by address or alias, and its path, which may be empty."""
    if not (found := _URL.fullmatch(url.strip().strip("<>"))):
        raise Invalid("a page's address is kith://ADDRESS/path: copy all of it")
    who, path = unquote(found[1]), unquote(found[2]).strip("/")
    return DID + who if is_did(DID + who) else who, path and check_path(path)


def author_in(name: str) -> str:
    """Whom a URL names, or any other name as it is."""
    return parse(name)[0] if is_url(name) else name
