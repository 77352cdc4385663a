"""Pairing phones, and knowing them again.

A phone holds a token, of which the log has a digest. It also has the key to its person's threads,
sealed under that token, so only a request from one of their own phones can open those. A member
with no phone left gets the key back by the token of an earlier one, or by their recovery code.
"""

import secrets
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import trio

from ....base.errors import Forbidden, Invalid, NotFound, Unavailable
from ....base.signal import Signal
from ....crypto import derive, to_did
from ....store import Event, Post, Store, Topic, View
from ....store.takeover import TAKEOVERS
from ...contract import (
    AT_THE_HOST,
    HOST,
    MEMBER,
    OWNER,
    Caller,
    DeviceRegister,
    Hex,
    Register,
    Service,
    Table,
    Value,
    Visitor,
    on_change,
    operation,
    port,
)
from ...core.audit import AuditTrail
from ...core.tickets import Login
from .keys import new_recovery_code, seal, secret_of, unseal
from .values import Person, Phone, Profile, Subscription

PHONES, MEMBERS, RECOVERY = "kith.phones", "kith.members", "kith.members.recovery"
# A revocation by the phone's own member, after which its token recovers nothing.
_DISOWN = "disown"
CODE_SECONDS = 600
MAX_PHONES = 10  # of one person
MAX_MEMBERS = 32


class Paired(Value):
    """A phone as it is stored. `sealed` is its person's key, encrypted under its token."""

    name: str
    person: str
    device: str
    paired_at: datetime
    sealed: Hex
    push: Subscription | None = None


class _Recovery(Value):
    sealed: str


_EVER_PAIRED = Table("ever paired", Paired)


class _Pairings(DeviceRegister[Paired]):
    """The phones. It also remembers revoked ones, whose tokens may be a member's only key."""

    version = f"{Register.version}.1"

    def apply(self, event: Event, view: View) -> None:
        super().apply(event, view)
        ever, id = _EVER_PAIRED(view), event.body[0]
        if phone := self.stored(view, id):
            ever[id] = phone
        elif event.type == _DISOWN and id in ever:
            ever[id] = ever[id].model_copy(update={"sealed": ""})

    def ever(self, id: str) -> Paired | None:
        with self._store.read() as snapshot:
            return _EVER_PAIRED(snapshot.view(self, self._channel.id)).get(id)


class _Code(NamedTuple):
    """An unused pairing code: who made it, and whose phone it is for."""

    ends: float
    by: Visitor
    whose: Visitor
    newcomer: Profile | None
    lacks_key: bool  # made by the owner for a member, who must bring their key


def _id_of(token: str) -> str:
    return derive(token.encode(errors="replace"), "phone id").hex()


class Phones(Service):
    """The paired phones of the owner and of the family's members."""

    part = "phones"

    def __init__(self, store: Store, audit: AuditTrail) -> None:
        self._store, self._audit, self.editing = store, audit, trio.Lock()
        self._phones = _Pairings(store, PHONES, Paired)
        self.members = Register(store, MEMBERS, Profile)
        self.recoveries = Register(store, RECOVERY, _Recovery)
        self._codes: dict[str, _Code] = {}
        self.changed = Signal()

    @port
    def check_name(self, name: str, of: str | None = None, /) -> None:
        """Raises if a new member, or the member `of`, may not have this name."""

    @port
    def pairing_page(self, origin: str | None = None, /) -> str:
        """A pairing link without its code. Raises if no phone could open it."""
        raise Unavailable("this node does not serve phones")

    @port
    def was_authority_replaced(self) -> bool:
        """Whether phones may still trust a certificate authority that the node has discarded."""
        return False

    @on_change(PHONES, MEMBERS, TAKEOVERS)
    def _notice(self, _: set[Topic]) -> None:
        self.changed.fire()

    def _is_in_family(self, person: str) -> bool:
        return Visitor(person).is_owner or person in self.members.all

    @property
    def here(self) -> dict[str, Paired]:
        """The phones that this device serves."""
        return {id: phone for id, phone in self._phones.all.items() if self.has(id)}

    def has(self, id: str) -> bool:
        phone = self._phones.all.get(id)
        return bool(
            phone and self._store.is_here(phone.device) and self._is_in_family(phone.person)
        )

    def visitor(self, token: str) -> Visitor | None:
        """The person whose phone has this token, with the key to their threads."""
        if not self.has(id := _id_of(token)):
            return None
        phone = self._phones.all[id]
        return Visitor(phone.person, id, key) if (key := unseal(phone.sealed, token)) else None

    def is_revoked(self, token: str) -> bool:
        """A token that is merely unknown may be good at this address again, after a restore."""
        phone = self._phones.ever(id := _id_of(token))
        return bool(phone and not (id in self._phones.all and self._is_in_family(phone.person)))

    async def make_recovery_code(self, by: Visitor) -> str:
        """A code that opens a member's threads on a new phone. It replaces any earlier one."""
        if by.is_owner:
            raise Forbidden("that is for a member: the owner's threads need no code")
        kept = _Recovery(sealed=seal(by.key, secret_of(code := new_recovery_code())))
        await self._store.write(self.recoveries.post(by.person, kept))
        return code

    def _recover(self, person: str, earlier: Sequence[str], recovery: str | None) -> bytes:
        phones = ((self._phones.ever(_id_of(token)), token) for token in earlier)
        tries = [(each.sealed, token) for each, token in phones if each and each.person == person]
        if recovery and (kept := self.recoveries.all.get(person)):
            tries.append((kept.sealed, secret_of(recovery)))
        if key := next(filter(None, (unseal(*each) for each in tries)), None):
            return key
        raise Forbidden(
            "give your newest recovery code, or open this link on a phone that was yours. With "
            "neither your threads cannot be opened: have the owner remove you, and invite you anew"
        )

    @operation("POST /phones/links", HOST | MEMBER, wrapped=Login, own_route=True)
    def link(self, *, by: Caller = AT_THE_HOST) -> str:
        """Make a link that pairs one more phone of your own, within ten minutes."""
        return self.pairing_page() + self.new_code(by)

    def new_code(self, by: Visitor, newcomer: Profile | None = None) -> str:
        """A pairing code for another phone of one's own, or for a new member's first."""
        whose = Visitor(secrets.token_hex(8), key=secrets.token_bytes(32)) if newcomer else by
        return self._issue(by, whose, newcomer)

    def code_for(self, person: str) -> str:
        """The owner's code for a member. It lets in nobody who cannot show that member's key."""
        return self._issue(AT_THE_HOST, Visitor(person), None)

    def _issue(self, by: Visitor, whose: Visitor, newcomer: Profile | None) -> str:
        self._check_room(whose, newcomer)
        now, code = trio.current_time(), secrets.token_urlsafe(24)
        own = [id for id, each in self._codes.items() if each.by.person == by.person]
        self._codes = {
            id: each
            for id, each in self._codes.items()
            if each.ends > now and id not in own[:-MAX_MEMBERS]
        }
        lacks_key = not newcomer and by.person != whose.person
        self._codes[_id_of(code)] = _Code(now + CODE_SECONDS, by, whose, newcomer, lacks_key)
        return code

    def withdraw(self, is_meant: Callable[[str], bool]) -> Person | None:
        """End the unused codes for newcomers with such a name, and give one of those."""
        meant = None
        for id, code in [*self._codes.items()]:
            if code.newcomer and is_meant(code.newcomer.name):
                meant = Person(id=self._codes.pop(id).whose.person, **dict(code.newcomer))
        return meant

    def _check_room(self, whose: Visitor, newcomer: Profile | None) -> None:
        if newcomer:
            self.check_name(newcomer.name)
        if newcomer and len(self.members.all) >= MAX_MEMBERS:
            raise Invalid(f"a family has at most {MAX_MEMBERS} members: remove one")
        if sum(each.person == whose.person for each in self.here.values()) >= MAX_PHONES:
            raise Invalid(f"one person has at most {MAX_PHONES} phones: revoke one")

    def _is_good(self, code: _Code) -> bool:
        """A code ends when the phone that made it is revoked, or its member is removed."""
        is_orphan = code.by.phone and not self.has(code.by.phone)
        has_person = bool(code.newcomer) or self._is_in_family(code.whose.person)
        return has_person and not is_orphan and code.ends >= trio.current_time()

    async def pair(
        self,
        code: str,
        name: str,
        token: str,
        earlier: Sequence[str] = (),
        recovery: str | None = None,
    ) -> None:
        """Redeem a code for the phone that holds `token`. `earlier` are its former tokens."""
        async with self.editing:
            if not (given := self._codes.get(_id_of(code))) or not self._is_good(given):
                raise Forbidden("that code was used or has expired: ask for a new one")
            whose = given.whose
            key = self._recover(whose.person, earlier, recovery) if given.lacks_key else whose.key
            self._check_room(whose, given.newcomer)
            phone = Paired(
                name=name,
                person=whose.person,
                device=to_did(self._store.logs.own),
                paired_at=datetime.fromtimestamp(self._store.now_ns() // 10**9, UTC),
                sealed=seal(key, token),
            )
            posts = [
                self._phones.post(id := _id_of(token), phone),
                self._noted("paired", id, phone),
            ]
            if given.newcomer:
                posts.append(self.members.post(whose.person, given.newcomer))
                posts.append(self._audit.post("family.joined", detail=given.newcomer.name))
            await self._store.write(*posts)
            self._codes.pop(_id_of(code), None)

    def _noted(self, what: str, id: str, phone: Paired) -> Post:
        return self._audit.post(
            f"phone.{what}", subject=id, detail=f"{phone.name}, of {phone.person}"
        )

    @operation("GET /phones", OWNER | MEMBER, id="list_phones")
    def list(self, *, by: Caller = AT_THE_HOST) -> list[Phone]:
        """List paired phones: a member's own, or for the owner everyone's on every device."""
        found = (
            Phone(id=id, name=p.name, person=p.person, paired_at=p.paired_at, push=bool(p.push))
            for id, p in self._phones.all.items()
            if (by.is_owner or p.person == by.person) and self._is_in_family(p.person)
        )
        return sorted(found, key=lambda each: (each.paired_at, each.id))

    def revoking(self, is_meant: Callable[[str, Paired], bool]) -> Sequence[Post]:
        """For each phone that is meant, its removal and then its entry in the audit."""
        meant = [(id, phone) for id, phone in self._phones.all.items() if is_meant(id, phone)]
        return [
            p
            for id, phone in meant
            for p in (self._phones.post(id, None), self._noted("revoked", id, phone))
        ]

    @operation("DELETE /phones/{phone}", OWNER | MEMBER, id="revoke_phone")
    async def revoke(self, id: str, *, by: Caller = AT_THE_HOST) -> Phone:
        """Revoke a phone by its id or the start of that, and cut off what it has open."""
        async with self.editing:
            found = [each for each in self.list(by=by) if id and each.id.startswith(id)]
            if len(found) != 1:
                raise NotFound(f"no one phone has the id {id[:70]!r}: see `kith phone list`")
            removal, noted = self.revoking(lambda each, _: each == found[0].id)
            # The member has the key on the phone that asks, and may be giving this one away.
            if not by.is_owner and by.phone != found[0].id:
                removal = removal._replace(type=_DISOWN)
            await self._store.write(removal, noted)
        return found[0]

    async def set_push(self, id: str | None, push: Subscription | None) -> None:
        async with self.editing:
            if id and (phone := self.here.get(id)) and phone.push != push:
                await self._store.write(
                    self._phones.amend(id, phone.model_copy(update={"push": push}))
                )
