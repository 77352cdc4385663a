"""Checking a body, apart from the store so that a client can too."""

import sys

from ..base.errors import Invalid
from ._kernel import NotJson, encode_json


def check_body(body: object, what: str = "the body", most: int = sys.maxsize) -> bytes:
    """Returns it as CBOR, which is cut off somewhere past `most` bytes."""
    try:
        return encode_json(body, most)
    except NotJson as problem:
        raise Invalid(f"{what} is not JSON that can be stored: it holds {problem}") from None
