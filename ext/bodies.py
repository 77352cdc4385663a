"""Checking a body, apart from the store so that a client can too."""

from ..base.errors import Invalid
from ._kernel import NotJson, encode_json


def check_body(body: object, what: str = "the body") -> bytes:
    """Returns it as CBOR."""
    try:
        return encode_json(body)
    except NotJson as problem:
        raise refusal_of(problem, what) from None


def refusal_of(problem: NotJson, what: str = "the body") -> Invalid:
    return Invalid(f"{what} is not JSON that can be stored: it holds {problem}")
