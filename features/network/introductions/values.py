"""What making an introduction gives."""

from ...contract import Value


class Introduction(Value):
    """The addresses of two contacts who were introduced."""

    peers: list[str]
