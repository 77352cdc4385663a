"""Short numbers for long names, to keep keys small."""

import hashlib
from functools import lru_cache

from ..database import Table
from .ids import Topic

# No name is given this number, so nothing is ever under it.
NOTHING = bytes(4)


@lru_cache(maxsize=1024)
def digest(label: str) -> bytes:
    """For a stream or a type, which can be longer than a key may be."""
    return hashlib.sha256(label.encode(errors="surrogatepass")).digest()


def topic_name(topic: Topic) -> bytes:
    return b"t" + digest(topic.stream) + topic.channel


class Names:
    """Gives each topic and view a short local number, and finds one from the other."""

    def __init__(self, table: Table) -> None:
        self._numbers, self._names = table.under(b">"), table.under(b"<")
        self._seen: dict[bytes, bytes] = {}

    def find(self, name: bytes) -> bytes:
        return self._numbers.get(name) or NOTHING

    def number(self, name: bytes) -> bytes:
        number = self._seen.get(name) or self.find(name)
        if number == NOTHING:
            last = self._names.last()
            number = (int.from_bytes(last[0]) + 1 if last else 1).to_bytes(4)
            self._numbers.put(name, number)
            self._names.put(number, name)
        self._seen[name] = number
        return number

    def name(self, number: bytes) -> bytes:
        return self._names.get(number) or b""

    def drop_unpaired(self) -> int:
        """Forget those whose two rows disagree, which are numbered anew. Returns how many rows."""
        by_number = {(name, number) for number, name in self._names.scan()}
        unpaired = by_number.symmetric_difference(self._numbers.scan())
        for name, number in unpaired:
            table, key = (
                (self._names, number) if (name, number) in by_number else (self._numbers, name)
            )
            table.delete(key)
        return len(unpaired)

    def starting(self, prefix: bytes) -> list[bytes]:
        """What follows the prefix in each name that has it."""
        return self._numbers.under(prefix).keys()
