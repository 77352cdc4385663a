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

from ....base.errors import Forbidden, Invalid, NotFound
from ....base.signal import Signal
from ....crypto import derive, to_did
from ....store import Event, Post, Store, Topic, View
from ....store.takeover import TAKEOVERS
from ...contract import DeviceRegister, Hex, Register, Service, Value, Visitor
from ...core.audit import AuditTrail
from .keys import new_recovery_code, seal, secret_of, unseal
from .values import Person, Phone, Profile, Subscription

STREAM, MEMBERS, RECOVERY = "kith.phones", "kith.members", "kith.members.recovery"
# A revocation by the phone's own member, after which its token recovers nothing.
_DISOWN = "disown"
CODE_SECONDS = 600
MAX_PHONES = 10  # of one person
MAX_MEMBERS = 32


class Paired(Value):
    name: str
    person: str
    device: str
    paired_at: datetime
    sealed: Hex
    push: Subscription | None = None


class _Recovery(Value):
    sealed: str


class _Pairings(DeviceRegister[Paired]):
    """The phones. It also remembers revoked ones, whose tokens may be a member's only key."""

    def apply(self, event: Event, view: View) -> None:
        super().apply(event, view)
        if row := view.get(b"n" + (id := event.body[0].encode())):
            view.put(b"e" + id, row)
        elif event.type == _DISOWN and (row := view.get(b"e" + id)):
            keyless = Paired.model_validate_json(row).model_copy(update={"sealed": ""})
            view.put(b"e" + id, keyless.model_dump_json().encode())

    def ever(self, id: str) -> Paired | None:
        with self._store.read() as snapshot:
            row = snapshot.view(self, self._channel.id).get(b"e" + id.encode())
        return Paired.model_validate_json(row) if row else None


class _Code(NamedTuple):
    ends: float
    by: Visitor
    whose: Visitor
    newcomer: Profile | None
    lacks_key: bool  # made by the owner for a member, who must bring their key


def _id_of(token: str) -> str:
    return derive(token.encode(errors="replace"), "phone id").hex()


class Phones(Service):
    part = "phones"

    def __init__(self, store: Store, audit: AuditTrail) -> None:
        self._store, self._audit, self.editing = store, audit, trio.Lock()
        self._phones, self.members = (
            _Pairings(store, STREAM, Paired),
            Register(store, MEMBERS, Profile),
        )
        self.recoveries = Register(store, RECOVERY, _Recovery)
        self._codes: dict[str, _Code] = {}
        self.changed = Signal()
        self.check_name: Callable[[str], None] = lambda _: None
        store.engine.listeners.append(self._notice)

    def _notice(self, topics: set[Topic]) -> None:
        if any(topic.stream in (STREAM, MEMBERS, TAKEOVERS) for topic in topics):
            self.changed.fire()

    def _stands(self, person: str) -> bool:
        return Visitor(person).is_owner or person in self.members.all

    @property
    def here(self) -> dict[str, Paired]:
        every = self._phones.all.items()
        return {
            id: p for id, p in every if self._store.is_here(p.device) and self._stands(p.person)
        }

    def has(self, id: str) -> bool:
        phone = self._phones.all.get(id)
        return bool(phone and self._store.is_here(phone.device) and self._stands(phone.person))

    def visitor(self, token: str) -> Visitor | None:
        if not self.has(id := _id_of(token)):
            return None
        phone = self._phones.all[id]
        return Visitor(phone.person, id, key) if (key := unseal(phone.sealed, token)) else None

    def is_revoked(self, token: str) -> bool:
        """One that is merely unknown may be good at this address again, after a restore."""
        phone = self._phones.ever(id := _id_of(token))
        return bool(phone and not (id in self._phones.all and self._stands(phone.person)))

    async def make_recovery_code(self, by: Visitor) -> str:
        """It opens a member's threads on a new phone, and takes the place of any earlier one."""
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

    def new_code(self, by: Visitor, newcomer: Profile | None = None) -> str:
        """For another phone of one's own, or a new member's first."""
        whose = Visitor(secrets.token_hex(8), key=secrets.token_bytes(32)) if newcomer else by
        return self._issue(by, whose, newcomer)

    def code_for(self, person: str) -> str:
        """From the owner. It lets in nobody who cannot show that member's key."""
        return self._issue(Visitor(), Visitor(person), None)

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
        """One that a phone made goes with that phone, and one for a member with that member."""
        is_orphan = code.by.phone and not self.has(code.by.phone)
        has_person = bool(code.newcomer) or self._stands(code.whose.person)
        return has_person and not is_orphan and code.ends >= trio.current_time()

    async def pair(
        self,
        code: str,
        name: str,
        token: str,
        earlier: Sequence[str] = (),
        recovery: str | None = None,
    ) -> None:
        """`earlier` are the tokens that this phone had before."""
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

    def list(self, by: Visitor) -> list[Phone]:
        """The owner sees everyone's, on each of their devices."""
        found = (
            Phone(id=id, name=p.name, person=p.person, paired_at=p.paired_at, push=bool(p.push))
            for id, p in self._phones.all.items()
            if (by.is_owner or p.person == by.person) and self._stands(p.person)
        )
        return sorted(found, key=lambda each: (each.paired_at, each.id))

    def revoking(self, is_meant: Callable[[str, Paired], bool]) -> Sequence[Post]:
        meant = [(id, phone) for id, phone in self._phones.all.items() if is_meant(id, phone)]
        return [
            p
            for id, phone in meant
            for p in (self._phones.post(id, None), self._noted("revoked", id, phone))
        ]

    async def revoke(self, by: Visitor, id: str) -> Phone:
        """By its id, or the start of that."""
        async with self.editing:
            found = [each for each in self.list(by) if id and each.id.startswith(id)]
            if len(found) != 1:
                raise NotFound(f"no one phone has the id {id[:70]!r}: see `kith phone list`")
            removal, noted = self.revoking(lambda each, _: each == found[0].id)
            # The member has the key on the phone that asks, and may be giving this one away.
            if not by.is_owner and by.phone != found[0].id:
                removal = removal._replace(type=_DISOWN)
            await self._store.write(removal, noted)
        return found[0]

    async def subscribe(self, id: str, push: Subscription | None) -> None:
        async with self.editing:
            if (phone := self.here.get(id)) and phone.push != push:
                await self._store.write(
                    self._phones.amend(id, phone.model_copy(update={"push": push}))
                )
