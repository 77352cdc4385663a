"""The names of agents and tools, which go into addresses, paths and envelopes."""

import re

from ...base.errors import Invalid

NAME = "[A-Za-z0-9][A-Za-z0-9_.-]{0,47}"


def is_identifier(name: str) -> bool:
    return re.fullmatch(NAME, name) is not None


def check_identifier(name: str, what: str) -> str:
    if not is_identifier(name):
        raise Invalid(
            f"the name of {what} is 1 to 48 ASCII letters, digits and the marks _ . - "
            "and begins with no mark"
        )
    return name
