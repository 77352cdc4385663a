"""Settings by name, which all of an owner's devices share. The newest of each name holds."""

import json
from typing import Generic, TypeVar

from ...crypto import to_did
from ...store import Channel, Event, Kind, Post, Projection, Snapshot, Store, Topic, View
from ...store.channels import CERTIFICATES
from .feature import Service
from .hooks import on_change, reacts_to
from .pages import Value

V = TypeVar("V", bound=Value)
_CHANGED = "$changed"


class Register(Service, Projection, Generic[V]):
    """The settings in one stream, each a `kind`. A service keeps it in an attribute."""

    kinds = (Kind.SELF,)
    version = 3

    def __init__(self, store: Store, stream: str, kind: type[V]) -> None:
        self.name = self.stream = stream
        self._store, self._kind, self._channel = store, kind, Channel.own(store.me)
        self._all: dict[str, V] | None = None
        assert isinstance(self, DeviceRegister) == ("device" in kind.model_fields)

    def apply(self, event: Event, view: View) -> None:
        name, value = event.body
        key = b"n" + name.encode()
        if event.type == "move":
            # Its writer may have an old backup, and must undo no later change or removal.
            value = (row := view.get(key)) and json.loads(row) | {"device": value["device"]}
        elif value and _CHANGED in value and (row := view.get(key)):
            value = json.loads(row) | {field: value[field] for field in value[_CHANGED]}
        elif value and _CHANGED in value and event.type != "upsert":
            return  # another device has removed it
        if value is None:
            view.delete(key)
        else:
            view.put(key, self._kind.model_validate(value).model_dump_json().encode())

    @on_change(lambda self: self.stream, first=True)
    def _changed(self, topics: set[Topic]) -> None:
        if Topic(self._channel.id, self.stream) in topics:
            self._all = None

    def stored(self, view: View, name: str) -> V | None:
        """The value of that name, for a subclass's `apply`."""
        row = view.get(b"n" + name.encode())
        return self._kind.model_validate_json(row) if row else None

    def within(self, snapshot: Snapshot) -> dict[str, V]:
        rows = snapshot.view(self, self._channel.id).under(b"n").scan()
        return {name.decode(): self._kind.model_validate_json(row) for name, row in rows}

    @property
    def all(self) -> dict[str, V]:
        if self._all is None:
            with self._store.read() as snapshot:
                self._all = self.within(snapshot)
        return self._all

    def vouched(self) -> dict[str, V]:
        """All, but in a restored home only what it has set itself: the rest may be stale."""
        if not self._store.takeovers.standing_by:
            return self.all
        with self._store.read() as snapshot:
            events = snapshot.scan(Topic(self._channel.id, self.stream))
            own = {event.body[0] for event in events if event.log == self._store.logs.own}
        return {name: each for name, each in self.all.items() if name in own}

    def writer_of(self, name: str) -> bytes | None:
        """The log in which its value was last set whole, and not just moved or amended."""
        with self._store.read() as snapshot:
            for event in snapshot.scan(Topic(self._channel.id, self.stream), reverse=True):
                named, value = event.body
                if named == name and event.type != "move" and _CHANGED not in (value or ()):
                    return event.log
        return None

    def post(self, name: str, value: V | None) -> Post:
        """None removes it."""
        return Post(
            self._channel, self.stream, "set", [name, value and value.model_dump(mode="json")]
        )

    def amend(self, name: str, value: V) -> Post:
        """Sets just the fields that differ here, so as to undo nothing that another device did."""
        if (old := self.all.get(name)) is None:
            return self.post(name, value)
        before, after = old.model_dump(mode="json"), value.model_dump(mode="json")
        changed = [field for field in after if after[field] != before[field]]
        return Post(self._channel, self.stream, "set", [name, after | {_CHANGED: changed}])

    def upsert(self, name: str, value: V, fields: list[str]) -> Post:
        """Sets just these fields if any device has set that name, and otherwise all of them."""
        body = [name, value.model_dump(mode="json") | {_CHANGED: fields}]
        return Post(self._channel, self.stream, "upsert", body)


class DeviceRegister(Register[V]):
    """Settings that each have a `device`, and move to the device that takes over from that one."""

    @reacts_to(CERTIFICATES, lambda self: self.stream)
    async def _inherit(self, _: object) -> None:
        store, own = self._store, to_did(self._store.logs.own)
        moves = [
            self.post(name, each.model_copy(update={"device": own}))._replace(type="move")
            for name, each in self.all.items()
            if (device := dict(each)["device"]) != own and store.is_here(device)
        ]
        await store.write(*moves)
