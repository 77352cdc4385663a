"""Checks on what programs name and define."""

import inspect
from collections.abc import Callable

from ....base.errors import Invalid
from ....store.channels import MAX_LABEL, RESERVED


def check_label(name: str, what: str) -> str:
    """For the names of streams, projections and reactors, which appear in paths."""
    if (
        not 0 < len(name) <= MAX_LABEL
        or not name.isprintable()
        or "/" in name
        or name != name.strip()
    ):
        raise Invalid(f"the name of {what} is 1 to {MAX_LABEL} printable characters, with no slash")
    if name.startswith(RESERVED):
        raise Invalid(f"names that begin with {RESERVED} are the node's own: choose another")
    return name


def takes(function: Callable[..., object], arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*range(arguments))
    except TypeError:
        return False
    return True
