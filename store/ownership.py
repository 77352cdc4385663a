"""The two things that need the owner key, which is read only for as long as each takes."""

from collections.abc import Callable

from ..base.errors import Forbidden, Invalid
from ..crypto import Application, Certificate, Owner
from ..crypto.linking import welcome
from .channels import Item
from .store import Store


class Ownership:
    """Certifies and revokes devices with the owner key."""

    def __init__(self, store: Store, read_owner: Callable[[], Owner | None]) -> None:
        self._store, self._read_owner = store, read_owner

    def _owner(self, phrase: str | None = None) -> Owner:
        owner = self._read_owner() if phrase is None else Owner.from_phrase(phrase)
        if owner is None:
            raise Forbidden(
                "this device does not have the owner key: do that on one that has, "
                "or to revoke, give your recovery phrase with --phrase"
            )
        if owner.address != self._store.me:
            raise Invalid("that recovery phrase is another identity's: give your own")
        return owner

    def check(self) -> None:
        self._owner()

    def certify(self, application: Application, *, with_phrase: bool) -> tuple[Certificate, bytes]:
        """The new device's certificate, and what to tell it."""
        certificate = (owner := self._owner()).certify(application)
        return certificate, welcome(owner, certificate, with_phrase=with_phrase)

    async def revoke(self, device: bytes, phrase: str | None, *also: Item) -> None:
        """All that is held of its log goes on counting, and nothing after that."""
        with self._store.read() as snapshot:
            entries = self._store.membership_writer(snapshot).revoke(self._owner(phrase), device)
        await self._store.write(*entries, *also)
