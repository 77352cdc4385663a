"""Checks on what programs name and define."""

import inspect
from collections.abc import Callable

from ....base.errors import Invalid
from ....store.channels import RESERVED
from .values import check_name


def check_label(name: str, what: str) -> str:
    """Refuses a name that a program may not give to a stream, a projection or a reactor."""
    if check_name(name, what).startswith(RESERVED):
        raise Invalid(f"names that begin with {RESERVED} are the node's own: choose another")
    return name


def takes(function: Callable[..., object], arguments: int) -> bool:
    """Whether the function can be called with so many positional arguments."""
    try:
        inspect.signature(function).bind(*range(arguments))
    except TypeError:
        return False
    return True
