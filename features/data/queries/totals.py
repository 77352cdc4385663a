"""Adding up JSON numbers with no rounding on the way."""

from decimal import MAX_PREC, Context, Decimal

from .keys import EXACT
from .projection import View

_UNROUNDED = Context(prec=MAX_PREC)
# From here on, a float cannot hold every whole number.
_COARSE = 1 << 53


class Totals(View):
    """A view that keeps the exact total beside each value that has had a float added to it."""

    def add(self, key: str, amount: int | float) -> None:
        """In decimal, so that 0.1 and 0.2 make 0.3."""
        shown, exact = self.get(key, 0), self._view.get(EXACT + key.encode())
        if exact is None and isinstance(amount, int):
            self[key] = shown + amount
            return
        total = _UNROUNDED.add(Decimal(exact.decode() if exact else shown), Decimal(repr(amount)))
        self[key] = _nearest(total)
        self._view.put(EXACT + key.encode(), _UNROUNDED.to_sci_string(total).encode())

    def __delitem__(self, key: str) -> None:
        super().__delitem__(key)
        self._view.delete(EXACT + key.encode())


def _nearest(total: Decimal) -> int | float:
    rounded = float(total)
    return round(total) if abs(rounded) >= _COARSE and Decimal(repr(rounded)) != total else rounded
