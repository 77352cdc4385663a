"""The names under which a device makes changes: its key, random bytes, and how the actor edits."""

import secrets

_RANDOM_BYTES = 6
_BY_WORDS, _BY_LETTERS = b"wd", b"lt"


def new_actor(log: bytes, *, by_words: bool) -> bytes:
    return log + secrets.token_bytes(_RANDOM_BYTES) + (_BY_WORDS if by_words else _BY_LETTERS)


def edits_by_words(actor: bytes) -> bool:
    """Whether its changes add and remove only whole words of texts."""
    return actor.endswith(_BY_WORDS)
