"""The encodings of Automerge's columns. Each is read only if it is as it would be written.

Automerge keeps ops and not changes, and writes a change again from its ops to check its hash. So a
change in any other spelling is applied, and then ruins every saved copy of the document.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, groupby
from typing import Any

from ...base.errors import Malformed

# Of one change. A few bytes can announce a run of any length.
MAX_OPS = 1 << 18
_SMALL = 32
_KNOWN = 4096


def unsigned(number: int) -> bytes:
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes([*out, number])


def signed(number: int) -> bytes:
    out = bytearray()
    while not -64 <= number < 64:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes([*out, number & 127])


def counted(data: bytes) -> bytes:
    return unsigned(len(data)) + data


class Reader:
    """LEB128 numbers of up to 64 bits in their shortest form, and bytes."""

    __slots__ = ("data", "offset")

    def __init__(self, data: bytes, offset: int = 0) -> None:
        self.data, self.offset = data, offset

    def _groups(self) -> tuple[int, int]:
        """The bits of one number, and how many bytes it took."""
        number = 0
        for index, byte in enumerate(self.data[self.offset : self.offset + 10]):
            number |= (byte & 127) << 7 * index
            if byte < 128:
                self.offset += index + 1
                return number, index + 1
        raise Malformed("a number is cut short or too long")

    def unsigned(self) -> int:
        if self.offset < len(self.data) and (byte := self.data[self.offset]) < 128:
            self.offset += 1
            return byte
        number, length = self._groups()
        if number >> 64 or not number >> 7 * (length - 1):
            raise Malformed("a number is too large or is padded")
        return number

    def signed(self) -> int:
        number, length = self._groups()
        number -= (number >> 7 * length - 1) << 7 * length
        if length > 1 and (not -(1 << 63) <= number < 1 << 63 or len(signed(number)) != length):
            raise Malformed("a number is too large or is padded")
        return number

    def take(self, length: int) -> bytes:
        start = self.offset
        self.offset += length
        if self.offset > len(self.data):
            raise Malformed("a change is cut short")
        return self.data[start : self.offset]

    def counted(self) -> bytes:
        return self.take(self.unsigned())

    def text(self) -> str:
        return utf8(self.counted())


def utf8(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeError:
        raise Malformed("a change holds text that is not UTF-8") from None


def _write_runs(values: Iterable[Any], write: Callable[[Any], bytes]) -> bytes:
    """Runs of nulls, runs of one value, and between them lists of single ones."""
    runs = [(value, len(list(same))) for value, same in groupby(values)]
    parts: list[bytes] = []
    for single, group in groupby(runs, lambda run: run[1] == 1 and run[0] is not None):
        listed = list(group)
        if single:
            parts += [signed(-len(listed)), *(write(value) for value, _ in listed)]
        else:
            parts += [
                b"\0" + unsigned(count) if value is None else signed(count) + write(value)
                for value, count in listed
            ]
    return b"".join(parts) if any(value is not None for value, _ in runs) else b""


def _read_runs(data: bytes, read: Callable[[Reader], Any]) -> list[Any]:
    reader = Reader(data)
    values: list[Any] = []
    while reader.offset < len(data):
        count = reader.signed()
        length = abs(count) or reader.unsigned()
        if len(values) + length > MAX_OPS:
            raise Malformed("a change has too many ops")
        if count < 0:
            values += [read(reader) for _ in range(length)]
        else:
            values += [read(reader) if count else None] * length
    return values


class Column:
    def __init__(
        self, read: Callable[[bytes], list[Any]], write: Callable[[Sequence[Any]], bytes]
    ) -> None:
        self._read, self.write = read, write
        # Most changes are one keystroke, and most of their columns are the same few bytes.
        self._known: dict[bytes, Sequence[Any]] = {}

    def read(self, data: bytes) -> Sequence[Any]:
        if (values := self._known.get(data)) is None:
            values = self._read(data)
            if self.write(values) != data:
                raise Malformed("a column is not in its one proper form")
            if len(values) + len(data) <= _SMALL:
                if len(self._known) >= _KNOWN:
                    self._known.clear()
                self._known[data] = values
        return values


def _read_deltas(data: bytes) -> list[int | None]:
    steps = _read_runs(data, Reader.signed)
    totals = accumulate(step or 0 for step in steps)
    return [None if step is None else total for step, total in zip(steps, totals, strict=True)]


def _write_deltas(values: Sequence[int | None]) -> bytes:
    steps: list[int | None] = []
    last = 0
    for value in values:
        steps.append(None if value is None else value - last)
        last = last if value is None else value
    return _write_runs(steps, signed)


def _read_flags(data: bytes) -> list[bool]:
    reader, flag = Reader(data), False
    flags: list[bool] = []
    while reader.offset < len(data):
        if len(flags) + (count := reader.unsigned()) > MAX_OPS:
            raise Malformed("a change has too many ops")
        flags += [flag] * count
        flag = not flag
    return flags


def _write_flags(flags: Sequence[bool]) -> bytes:
    counts = [len(list(same)) for _, same in groupby(flags)]
    return b"".join(map(unsigned, [0, *counts] if flags and flags[0] else counts))


NUMBERS = Column(lambda d: _read_runs(d, Reader.unsigned), lambda v: _write_runs(v, unsigned))
TEXTS = Column(
    lambda d: _read_runs(d, Reader.text), lambda v: _write_runs(v, lambda t: counted(t.encode()))
)
DELTAS = Column(_read_deltas, _write_deltas)
FLAGS = Column(_read_flags, _write_flags)
