"""Working out what to write when grants are made or taken away."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence

from ....base.errors import Invalid
from ....store import Channel, Post, Store
from . import events
from .grants import Grant
from .people import People, check_form, fold
from .records import Record


def with_aliases(people: People, source: str, grants: Sequence[Grant]) -> list[Grant]:
    """Each name becomes an alias, unless two share it or it could catch another's messages."""
    before = people.granted_by(source)
    kept = {each.address: fold(each.name) for each in grants}

    def is_freed(address: str, alias: str) -> bool:
        is_ours = address in before and people.has_granted_alias(address)
        return is_ours and before[address].alias == alias and kept.get(address) != fold(alias)

    taken = sorted(
        fold(record.alias)
        for address, record in people.records.items()
        if record.alias and not is_freed(address, record.alias)
    )
    counts = Counter(fold(each.name) for each in grants)

    def alias_of(grant: Grant) -> str | None:
        folded = fold(grant.name)
        if (alias := people.alias(grant.address)) and fold(alias) == folded:
            return alias
        at = bisect_left(taken, folded)
        if counts[folded] > 1 or (at < len(taken) and taken[at].startswith(folded)):
            return None
        try:
            return check_form(grant.name)
        except Invalid:
            return None

    return [each.model_copy(update={"alias": alias_of(each)}) for each in grants]


def parting(store: Store, people: People, addresses: Iterable[str]) -> list[Post]:
    """Those with a past here stay in the book, or they would take up the places of strangers."""
    return [
        events.contact_post(store.me, Record(address=each))
        for each in addresses
        if each in people.logs or store.logs.runs_in(Channel.between(store.me, each).id)
    ]
