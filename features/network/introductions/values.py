from ...contract import Value


class Introduction(Value):
    peers: list[str]
