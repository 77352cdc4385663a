"""A home directory: its lock, its secrets and its settings."""

import os
import zlib
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from ..base.errors import Forbidden, Invalid, KithError, StoreFailed, Unavailable, check_version
from ..base.files import Busy, locked, read_json, reporting, write_json, write_private
from ..crypto import Certificate, Device, Owner
from ..features.contract import Value
from .address import Address, NodeInfo

VERSION = 1


class Settings(Value):
    """The contents of settings.json: where the node listens, and where it says that it does."""

    listen: str | None = None
    advertise: tuple[str, ...] = ()


class _Versioned(Value):
    version: int


class _DeviceFile(_Versioned):
    seed: str
    certificate: str
    nonce_key: str
    former: list[str]
    recovers: bool
    checksum: int | None = None  # of the secrets that the certificate does not vouch for


def _checksum(device: Device) -> int:
    return zlib.crc32(b"".join((device.nonce_key, *device.former)))


class Home(Address):
    """The folder of one device, as the process that runs its node reads and writes it."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        super().__init__(path)
        self._phrase, self._device = self.path / "owner.key", self.path / "device.key"
        self._settings = self.path / "settings.json"

    @property
    def exists(self) -> bool:
        return self._device.exists()

    @property
    def is_blank(self) -> bool:
        return not self.exists and not self._phrase.exists()

    @contextmanager
    def owned(self) -> Generator[None]:
        """Be the one process that opens this home (rule 18)."""
        with ExitStack() as stack:
            try:
                self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
                stack.enter_context(locked(self.path / "lock"))
            except Busy:
                info = self.node_info()
                owner = f"a node (pid {info.pid})" if info else "another process"
                raise Busy(
                    f"{owner} is already using {self.path}: stop it, or use another home"
                ) from None
            except OSError as error:
                raise Unavailable(
                    f"{self.path} cannot be a home ({error.strerror}): choose another"
                ) from None
            self.withdraw()
            yield

    def owner_if_here(self) -> Owner | None:
        """A device that was linked has the owner key only if it was asked for."""
        return self.owner() if self._phrase.exists() else None

    def owner(self) -> Owner:
        if not self._phrase.exists():
            raise Forbidden(
                "this device does not have the owner key: use one that has, "
                f"or write your recovery phrase into {self._phrase}"
            )
        try:
            return Owner.from_phrase(self._phrase.read_text("utf-8-sig"))
        except (UnicodeError, Invalid):
            raise StoreFailed(
                f"{self._phrase} is damaged: write your recovery phrase into it"
            ) from None

    def device(self) -> Device:
        """The device, which the first call makes together with its owner."""
        if not self.exists:
            if owner := self.owner_if_here():
                return self.install(replace(owner.new_device(), recovery=owner.recovery))
            device = self.install((owner := Owner.generate()).new_device(), owner)
            self._unannounced.touch(mode=0o600)
            return device
        advice = "remove it, and the node goes on under a new device key"
        check_version(
            str(self._device), read_json(self._device, _Versioned, advice).version, VERSION
        )
        saved = read_json(self._device, _DeviceFile, advice)
        try:
            certificate = Certificate.decode(bytes.fromhex(saved.certificate))
            former = tuple(map(bytes.fromhex, saved.former))
            device = Device(
                bytes.fromhex(saved.seed), certificate, bytes.fromhex(saved.nonce_key), former
            )
        except (ValueError, KithError):
            device = None
        if device is None or device.key.public != device.certificate.device:
            raise StoreFailed(f"{self._device} is damaged: {advice}")
        if saved.checksum != _checksum(device):
            # With a wrong nonce key, no backup could be restored.
            device = self._with_its_nonce_key(device)
            if saved.checksum not in (None, _checksum(device)):
                raise StoreFailed(f"{self._device} is damaged: {advice}")
        if saved.recovers:
            with suppress(KithError):
                return replace(device, recovery=self.owner().recovery)
        return device

    def _with_its_nonce_key(self, device: Device) -> Device:
        with suppress(KithError):
            if (owner := self.owner()).address == device.certificate.address:
                return replace(device, nonce_key=owner.nonce_key)
        return device

    def make_heir(self, old: Device) -> Device | None:
        """None without the owner key."""
        if (owner := self.owner_if_here()) is None:
            return None
        if old.certificate.address != owner.address:
            raise StoreFailed(
                f"{self._phrase} is another identity's: write your own phrase into it"
            )
        return self.install(owner.new_device().succeeding(old))

    def keep_phrase(self, owner: Owner) -> None:
        with reporting(self.path):
            write_private(self._phrase, owner.phrase + "\n")

    def install(self, device: Device, owner: Owner | None = None) -> Device:
        saved = _DeviceFile(
            version=VERSION,
            seed=device.seed.hex(),
            certificate=device.certificate.encode().hex(),
            nonce_key=device.nonce_key.hex(),
            former=[seed.hex() for seed in device.former],
            recovers=device.recovery is not None,
            checksum=_checksum(device),
        )
        if owner:
            self.keep_phrase(owner)
        with reporting(self.path):
            write_private(self._device, saved.model_dump_json(indent=1))
        return device

    def settings(self) -> Settings:
        if not self._settings.exists():
            return Settings()
        return read_json(self._settings, Settings, "mend its JSON, or remove it")

    def save(self, settings: Settings) -> None:
        if settings != self.settings():
            write_json(self._settings, settings)

    def publish(self, info: NodeInfo) -> None:
        with reporting(self._node):
            write_private(self._folder, self._inode)
            write_private(self._node, info.model_dump_json(indent=1))

    def withdraw(self) -> None:
        self._node.unlink(missing_ok=True)
        self._folder.unlink(missing_ok=True)
