"""Projections that several tests use."""

from kithmesh.api import NewEvent, Projection


async def view(node, name, in_="self", **query):
    rows, after = {}, None
    while True:
        page = await node.projections.query(name, in_=in_, after=after, limit=1000, **query)
        rows |= {row.key: row.value for row in page.items}
        if (after := page.next) is None:
            return rows


def batch(values):
    return [NewEvent(type="t", body=value) for value in values]


class Ledger(Projection):
    """Depends on the order throughout: a withdrawal is refused unless it is covered then."""

    name = "ledger"
    stream = "s"
    indexes = ("$value",)

    def apply(self, event, view):
        account, amount = event.body
        view["trail"] = (view.get("trail", 0) * 31 + amount) % 1_000_003
        if amount == 7:
            raise ValueError("unlucky, after a write that must not stay")
        if (balance := view.get(account, 0) + amount) > 0:
            view[account] = balance
        elif balance == 0:
            view.pop(account, None)
        else:
            view.setdefault("refused", []).append(event.id[:4])
        view["size"] = len(view)
        view["accounts"] = "".join(key for key in view if len(key) == 1)


class Count(Projection):
    name = "count"
    stream = "s"
    step = 1

    def __init__(self):
        self.applied = 0

    def apply(self, event, view):
        self.applied += 1
        view["n"] = view.get("n", 0) + self.step
