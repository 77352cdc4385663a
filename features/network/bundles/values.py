"""What importing a bundle gives."""

from ...contract import Value


class ImportedBundle(Value):
    """Who made a bundle, how many entries it holds, and how many of those were new."""

    address: str
    entries: int
    new: int
