"""Pairing phones, and knowing them again.

A phone holds a token, of which the log has a digest. It also has the key to its person's threads,
sealed under that token, so only a request from one of their own phones can open those.
"""

import secrets
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import trio
from nacl.secret import SecretBox

from ...base.errors import Forbidden, Invalid, NotFound
from ...base.signal import Signal
from ...crypto import derive, to_did
from ...store import Post, Store, Topic
from ...store.takeover import TAKEOVERS
from ..audit import AuditTrail
from ..pages import Value
from ..register import Register
from .values import Person, Phone, Profile, Subscription, Visitor

STREAM, MEMBERS = "kith.phones", "kith.members"
CODE_SECONDS = 600
MAX_PHONES = 10  # of one person
MAX_MEMBERS = 32


class Paired(Value):
    name: str
    person: str
    device: str
    paired_at: datetime
    sealed: str
    push: Subscription | None = None


class _Code(NamedTuple):
    ends: float
    by: Visitor
    whose: Visitor
    newcomer: Profile | None


def _id_of(token: str) -> str:
    return derive(token.encode(errors="replace"), "phone id").hex()


def _box_of(token: str) -> SecretBox:
    return SecretBox(derive(token.encode(errors="replace"), "phone key"))


class Phones:
    def __init__(self, store: Store, audit: AuditTrail) -> None:
        self._store, self._audit, self.editing = store, audit, trio.Lock()
        self._phones, self.members = (
            Register(store, STREAM, Paired),
            Register(store, MEMBERS, Profile),
        )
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
        return Visitor(phone.person, id, _box_of(token).decrypt(bytes.fromhex(phone.sealed)))

    def new_code(self, by: Visitor, newcomer: Profile | None = None) -> str:
        """For another phone of one's own, or a new member's first. Never for someone else's."""
        whose = Visitor(secrets.token_hex(8), key=secrets.token_bytes(32)) if newcomer else by
        self._check_room(whose, newcomer)
        now, code = trio.current_time(), secrets.token_urlsafe(24)
        own = [id for id, each in self._codes.items() if each.by.person == by.person]
        self._codes = {
            id: each
            for id, each in self._codes.items()
            if each.ends > now and id not in own[:-MAX_MEMBERS]
        }
        self._codes[_id_of(code)] = _Code(now + CODE_SECONDS, by, whose, newcomer)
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

    async def pair(self, code: str, name: str, token: str) -> None:
        async with self.editing:
            given = self._codes.pop(_id_of(code), None)
            # One that a phone made goes with that phone.
            is_orphan = given and given.by.phone and not self.has(given.by.phone)
            if not given or is_orphan or given.ends < trio.current_time():
                raise Forbidden("that code was used or has expired: ask for a new one")
            self._check_room(whose := given.whose, given.newcomer)
            phone = Paired(
                name=name,
                person=whose.person,
                device=to_did(self._store.logs.own),
                paired_at=datetime.fromtimestamp(self._store.now_ns() // 10**9, UTC),
                sealed=_box_of(token).encrypt(whose.key).hex(),
            )
            posts = [
                self._phones.post(id := _id_of(token), phone),
                self._noted("paired", id, phone),
            ]
            if given.newcomer:
                posts.append(self.members.post(whose.person, given.newcomer))
                posts.append(self._audit.post("family.joined", detail=given.newcomer.name))
            await self._store.write(*posts)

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
            await self._store.write(*self.revoking(lambda each, _: each == found[0].id))
        return found[0]

    async def subscribe(self, id: str, push: Subscription | None) -> None:
        async with self.editing:
            if (phone := self.here.get(id)) and phone.push != push:
                await self._store.write(
                    self._phones.amend(id, phone.model_copy(update={"push": push}))
                )
