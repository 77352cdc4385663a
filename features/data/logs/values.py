"""What the logs feature gives."""

from ...contract import Value


class LogInfo(Value):
    """One device's log, and how much of it is held here."""

    device: str
    owner: str | None
    size: int
    held: int
    forked: bool
    retired: bool  # this home has given up the key
    verifier_key: str


class RawEntry(Value):
    """One entry of a log, as it is stored. Hashes and payloads are in base64."""

    index: int
    channel: str
    seq: int
    erasable: bool
    payload: str | None
    digest: str
    leaf: str


class Proof(Value):
    """An RFC 6962 proof under `checkpoint`. Hashes are in base64."""

    checkpoint: str
    size: int
    root: str
    hashes: list[str]
    index: int | None = None
    leaf: str | None = None
    old_size: int | None = None


class Damaged(Value):
    """A stretch of entries that fails its check."""

    device: str
    channel: str
    seq: int
    index: int | None
    problem: str
    entries: int  # how many, from `seq` on


class Audit(Value):
    """What checking the logs and files has found."""

    ok: bool
    logs: int
    entries: int
    damaged: list[Damaged]
    damaged_files: list[str]  # their ids
    mended: list[str]  # derived files that were found wrong since the last audit, and made again
    forked: list[str]


class Rebuilt(Value):
    """How many entries the views were made from."""

    entries: int
