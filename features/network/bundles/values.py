"""What importing a bundle gives."""

from ...contract import Value


class ImportedBundle(Value):
    address: str
    entries: int
    new: int
