"""A list that records what is done to it, since among equal items no diff could tell."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self, SupportsIndex

from ....store.documents.matching import Pairs

Match = Callable[[Sequence[Any], Sequence[Any]], Pairs]


class Slot(NamedTuple):
    """A place in a list, and what is there now."""

    origin: int | None  # its index at first, or None for a place that was added
    value: Any


class RecordingList(list[Any]):
    """Does to a list of slots all that is done to itself."""

    def __init__(self, items: Iterable[Any], match: Match) -> None:
        super().__init__(items)
        self._slots = [Slot(*each) for each in enumerate(self)]
        self._match = match

    def slots(self) -> list[Slot]:
        if any(slot.value is not item for slot, item in zip(self._level(), self, strict=True)):
            self._slots = self._assigned(self._slots, self)
        return self._slots

    def _level(self) -> list[Slot]:
        """The slots, caught up with code such as `heapq`, which goes round a list's methods."""
        if len(self._slots) != len(self):
            self._slots = self._assigned(self._slots, self)
        return self._slots

    def _assigned(self, slots: list[Slot], items: list[Any]) -> list[Slot]:
        pairs = self._match([slot.value for slot in slots], items)
        origins = {now: slots[was].origin for was, now in pairs}
        return [Slot(origins.get(index), item) for index, item in enumerate(items)]

    def __setitem__(self, index: SupportsIndex | slice, value: Any) -> None:
        if not isinstance(index, slice):
            slots = self._level()
            super().__setitem__(index, value)
            slots[index] = Slot(slots[index].origin, value)
            return
        items, slots = list(value), self._level()
        super().__setitem__(index, items)
        if index.step in (None, 1):
            slots[index] = self._assigned(slots[index], items)
        else:
            slots[index] = map(Slot, [slot.origin for slot in slots[index]], items)

    def __delitem__(self, index: SupportsIndex | slice) -> None:
        del self._level()[index]
        super().__delitem__(index)

    def __iadd__(self, items: Iterable[Any]) -> Self:
        self.extend(items)
        return self

    def __imul__(self, times: SupportsIndex) -> Self:
        if (count := times.__index__()) < 1:
            self.clear()
        self.extend(self * (count - 1))
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        """A copy is a plain list."""
        return list, (), None, iter(self)

    def append(self, item: Any) -> None:
        self.insert(len(self), item)

    def extend(self, items: Iterable[Any]) -> None:
        added = list(items)
        self._level().extend(Slot(None, item) for item in added)
        super().extend(added)

    def insert(self, index: SupportsIndex, item: Any) -> None:
        self._level().insert(index, Slot(None, item))
        super().insert(index, item)

    def pop(self, index: SupportsIndex = -1) -> Any:
        self._level().pop(index)
        return super().pop(index)

    def remove(self, item: Any) -> None:
        del self[self.index(item)]

    def clear(self) -> None:
        del self[:]

    def reverse(self) -> None:
        self[:] = self[::-1]

    def sort(self, *, key: Callable[[Any], Any] | None = None, reverse: bool = False) -> None:
        """As an assignment, so that as few items move as can."""
        self[:] = sorted(self, key=key, reverse=reverse)
