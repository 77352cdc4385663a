"""The members of the family, and their chat."""

from collections import deque

from pydantic import ValidationError

from ....base.errors import Forbidden, Invalid, NotFound
from ....store import Store
from ....store.channels import WORDS
from ...contract import (
    AT_THE_HOST,
    HOST,
    MEMBER,
    OWNER,
    OWNER_ID,
    Caller,
    Service,
    first_mistake,
    operation,
    port,
    provides,
)
from ...contract.pages import DEFAULT_LIMIT, After, Limit, Page
from ...core.audit import AuditTrail
from ...core.contacts import fold
from ...core.identity import Identity
from ...core.tickets import Login
from ..phones import Person, Phones, Profile
from .lines import Lines, stream_of_lines
from .names import look_alike
from .threads import Threads
from .values import Line, NewLine, Seat

FAMILY_CHAT = stream_of_lines(f"{WORDS}family")
_EVERYONE = OWNER | MEMBER


class Family(Service):
    """The people who share this node from their phones, and the chat that they all see."""

    part = "family"

    def __init__(
        self, store: Store, identity: Identity, phones: Phones, threads: Threads, audit: AuditTrail
    ) -> None:
        self._store, self._identity, self._audit = store, identity, audit
        self._phones, self._members, self._threads = phones, phones.members, threads
        self._lines = Lines(store, FAMILY_CHAT)
        self._told = deque[str](maxlen=256)  # so that a retry is not pushed again

    @port
    def on_line(self, line: Line, /) -> None:
        """Told once of each line that is written in the chat on this device."""

    @operation("GET /family/members", _EVERYONE, id="list_family")
    def people(self) -> list[Person]:
        """List the family, the owner first."""
        members = (Person(id=id, **dict(profile)) for id, profile in self._members.all.items())
        owner = Person(id=OWNER_ID, name=(self._identity.get().name or "").strip()[:64] or OWNER_ID)
        return [owner, *sorted(members, key=lambda each: (fold(each.name), each.id))]

    @operation("GET /family/me", _EVERYONE, id="get_seat")
    def me(self, *, by: Caller = AT_THE_HOST) -> Seat:
        """Say who the caller is, and whether they are on a phone."""
        return Seat(
            role="member" if not by.is_owner else "phone" if by.phone else "host",
            phone=by.phone,
            has_recovery_code=by.person in self._phones.recoveries.all,
            authority_replaced=self._phones.was_authority_replaced(),
            **dict(self._find(by.person)),
        )

    def _find(self, who: str) -> Person:
        """By id, or else by name."""
        people = self.people()
        found = [p for p in people if p.id == who] or [
            p for p in people if fold(p.name) == fold(who)
        ]
        if len(found) != 1:
            raise NotFound(f"no one member is called {who[:70]!r}: see `kith family list`")
        return found[0]

    @provides(Phones.check_name)
    def _check_name(self, name: str, of: str | None = None) -> None:
        """Refuse a name that would let someone write to the family as another."""
        others = [each for each in self.people() if each.id != of]
        taken = ["", *(each.id for each in others), *(each.name for each in others)]
        if any(look_alike(name, each) for each in taken):
            raise Invalid(
                "that name is blank, or someone in the family has it or its like: choose another. "
                "A member's new phone is paired by `kith phone pair --for NAME`"
            )

    def invite(self, profile: Profile) -> str:
        """A code for a new member's first phone. They pair any others themselves."""
        return self._phones.new_code(AT_THE_HOST, profile)

    @operation("POST /family/links", HOST, id="invite_member", body=Profile, wrapped=Login)
    def link(self, name: str, *, about: str = "") -> str:
        """Make a link that pairs a new member's first phone, within ten minutes."""
        try:
            profile = Profile(name=name, about=about)
        except ValidationError as error:
            raise Invalid(first_mistake(error)) from None
        return self._phones.pairing_page() + self.invite(profile)

    @operation("POST /family/members/{member}/links", HOST, id="link_member", wrapped=Login)
    def link_again(self, who: str) -> str:
        """Make a link for a member's new phone. It needs their recovery code or a former phone."""
        return self._phones.pairing_page() + self._phones.code_for(self._find(who).id)

    @operation("PUT /family/me", _EVERYONE, id="set_profile")
    async def update(self, profile: Profile, *, by: Caller = AT_THE_HOST) -> Person:
        """Set the calling member's profile, which only the family sees."""
        if by.is_owner:
            raise Forbidden("the owner's profile is the one that contacts see: use `kith profile`")
        async with self._phones.editing:
            self._check_name(profile.name, self._find(by.person).id)
            await self._store.write(self._members.post(by.person, profile))
        return self._find(by.person)

    @operation("DELETE /family/members/{member}", HOST, id="remove_from_family")
    async def remove(self, who: str) -> Person:
        """Revoke a member's phones and erase their threads. What they said in the chat stays."""
        async with self._phones.editing:
            invited = self._phones.withdraw(lambda name: fold(name) == fold(who))
            if invited and all(fold(each.name) != fold(who) for each in self.people()):
                return invited
            if (person := self._find(who)).id == OWNER_ID:
                raise Invalid("the owner cannot be removed: name a member")
            await self._threads.forget(
                person.id,
                self._members.post(person.id, None),
                self._phones.recoveries.post(person.id, None),
                *self._phones.revoking(lambda _, phone: phone.person == person.id),
                self._audit.post("family.removed", detail=person.name),
            )
        return person

    @operation("POST /family/messages", _EVERYONE, id="say_to_family")
    async def say(self, new: NewLine, *, by: Caller = AT_THE_HOST) -> Line:
        """Write in the family's chat."""
        line = await self._lines.add(by.person, new.text, new.idempotency_key)
        if line.text and line.id not in self._told:
            self._told.append(line.id)
            self.on_line(line)
        return line

    @operation("DELETE /family/messages/{line}", _EVERYONE, id="erase_line")
    async def erase(self, id: str, *, by: Caller = AT_THE_HOST) -> Line:
        """Erase a message in the family's chat: a member's own, or for the owner anyone's."""
        return await self._lines.erase(id, None if by.is_owner else by.person)

    @operation("GET /family/messages", _EVERYONE, id="family_chat")
    def messages(self, *, after: After = None, limit: Limit = DEFAULT_LIMIT) -> Page[Line]:
        """List the messages in the family's chat, newest first."""
        return self._lines.page(after, limit)
