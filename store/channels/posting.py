"""Checking posts and writing their envelopes, which the kernel does for a whole list."""

import secrets
from collections.abc import Callable, Sequence
from functools import lru_cache

from ... import ext
from ...base import cbor
from ...base.errors import Invalid, KithError, TooLarge
from ...ext import MAX_BODY, MAX_LABEL
from .attachments import MAX_ATTACHMENTS, Attachment
from .items import Post
from .streams import RESERVED

_RANDOM_NONCE_BYTES = 16


@lru_cache(maxsize=256)
def check_type(type: str) -> None:
    if not 0 < len(type) <= MAX_LABEL or not type.isprintable():
        raise Invalid(f"a type is 1 to {MAX_LABEL} printable characters, such as chat")
    if type.startswith(RESERVED):
        raise Invalid(f"types that begin with {RESERVED} are the node's own: choose another")


def write_posts(
    posts: Sequence[Post], clock: int, sent_at: int, nonce_of: Callable[[Post], bytes]
) -> list[bytes]:
    """Their envelopes, with clocks from this one up. An error says which post it is about."""
    randoms, written = secrets.token_bytes(_RANDOM_NONCE_BYTES * len(posts)), list[bytes]()
    try:
        ext.write_posts(posts, written, clock, sent_at, randoms, check_type, nonce_of, _files)
    except ext.NotJson as problem:
        raise ext.refusal_of(problem).in_item(len(written)) from None
    except OverflowError:
        error = TooLarge(f"the body is past the limit of {MAX_BODY:,} bytes: split it")
        raise error.in_item(len(written)) from None
    except KithError as error:
        raise error.in_item(len(written)) from None
    return written


def _files(attachments: Sequence[Attachment]) -> bytes:
    if len(attachments) > MAX_ATTACHMENTS:
        raise TooLarge(f"a message has at most {MAX_ATTACHMENTS} files: send several messages")
    return cbor.encode(attachments)
