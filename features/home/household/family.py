"""The members of the family, and their chat."""

from collections import deque
from collections.abc import Callable

from ....base.errors import Forbidden, Invalid, NotFound
from ....store import Kind, Store
from ....store.projections import Schema
from ...contract import DEFAULT_LIMIT, OWNER_ID, Page, Service, Visitor
from ...core.audit import AuditTrail
from ...core.contacts import fold
from ...core.identity import Identity
from .lines import Lines, body_of
from .names import look_alike
from .phones import Phones
from .threads import Threads
from .values import Line, NewLine, Person, Profile


class Family(Service):
    part = "family"

    def __init__(
        self, store: Store, identity: Identity, phones: Phones, threads: Threads, audit: AuditTrail
    ) -> None:
        self._store, self._identity, self._audit = store, identity, audit
        self._phones, self._members, self._threads = phones, phones.members, threads
        self.lines = Lines(store, "family")
        store.engine.projections.append(Schema(self.lines.topic.stream, (Kind.SELF,), body_of))
        self._told = deque[str](maxlen=256)  # so that a retry is not pushed again
        phones.check_name = self._check_name
        self.on_line: Callable[[Line], None] = lambda _: None

    def people(self) -> list[Person]:
        """The owner first."""
        members = (Person(id=id, **dict(profile)) for id, profile in self._members.all.items())
        owner = Person(id=OWNER_ID, name=(self._identity.get().name or "").strip()[:64] or OWNER_ID)
        return [owner, *sorted(members, key=lambda each: (fold(each.name), each.id))]

    def get(self, who: str) -> Person:
        """By id or name."""
        people = self.people()
        found = [p for p in people if p.id == who] or [
            p for p in people if fold(p.name) == fold(who)
        ]
        if len(found) != 1:
            raise NotFound(f"no one member is called {who[:70]!r}: see `kith family list`")
        return found[0]

    def _check_name(self, name: str, of: str | None = None) -> None:
        """Or one could write to the family as another."""
        others = [each for each in self.people() if each.id != of]
        taken = ["", *(each.id for each in others), *(each.name for each in others)]
        if any(look_alike(name, each) for each in taken):
            raise Invalid(
                "that name is blank, or someone in the family has it or its like: choose another. "
                "A member's new phone is paired by `kith phone pair --for NAME`"
            )

    def invite(self, profile: Profile) -> str:
        """A code for their first phone. They pair any others themselves."""
        return self._phones.new_code(Visitor(), profile)

    def invite_again(self, who: str) -> str:
        """A code for a member's new phone. They need their recovery code, or an earlier phone."""
        return self._phones.code_for(self.get(who).id)

    async def update(self, by: Visitor, profile: Profile) -> Person:
        if by.is_owner:
            raise Forbidden("the owner's profile is the one that contacts see: use `kith profile`")
        async with self._phones.editing:
            self._check_name(profile.name, self.get(by.person).id)
            await self._store.write(self._members.post(by.person, profile))
        return self.get(by.person)

    async def remove(self, who: str) -> Person:
        """Their phones are revoked, and their threads erased. What they said in the chat stays."""
        async with self._phones.editing:
            invited = self._phones.withdraw(lambda name: fold(name) == fold(who))
            if invited and all(fold(each.name) != fold(who) for each in self.people()):
                return invited
            if (person := self.get(who)).id == OWNER_ID:
                raise Invalid("the owner cannot be removed: name a member")
            await self._threads.forget(
                person.id,
                self._members.post(person.id, None),
                self._phones.recoveries.post(person.id, None),
                *self._phones.revoking(lambda _, phone: phone.person == person.id),
                self._audit.post("family.removed", detail=person.name),
            )
        return person

    async def say(self, by: Visitor, new: NewLine) -> Line:
        line = await self.lines.add(by.person, new.text, new.idempotency_key)
        if line.text and line.id not in self._told:
            self._told.append(line.id)
            self.on_line(line)
        return line

    async def erase(self, by: Visitor, id: str) -> Line:
        """One's own, or for the owner anyone's."""
        return await self.lines.erase(id, None if by.is_owner else by.person)

    def messages(self, *, after: str | None = None, limit: int = DEFAULT_LIMIT) -> Page[Line]:
        """Newest first."""
        return self.lines.page(after, limit)
