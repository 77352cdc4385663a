"""How far this device reaches. Kept out of the logs, since each device has its own."""

from importlib.util import find_spec

from ....base.files import read_json_if_present, write_json
from ....store import Store
from ...contract import Service, Value
from .values import NetworkMode

# Run by n0, who make iroh.
RELAYS = tuple(f"https://{at}-1.relay.n0.iroh.link./" for at in ("euc1", "use1", "usw1", "aps1"))
BOOTSTRAP = (
    "dht.libtorrent.org:25401",
    "dht.transmissionbt.com:6881",
    "router.bittorrent.com:6881",
)


class NetworkSettings(Value):
    """The contents of a home's network.json."""

    mode: NetworkMode = "direct"
    # Empty for the defaults, so that a later release can change those.
    relays: tuple[str, ...] = ()
    bootstrap: tuple[str, ...] = ()
    relay: str | None = None  # the one that it last used, for links made while it is not running
    fleet: str | None = None  # what the token derives


class SettingsFile(Service):
    """Reads and changes this device's network settings."""

    def __init__(self, store: Store) -> None:
        self._path = store.directory / "network.json"
        advice = "mend its JSON, or remove it"
        self.now = read_json_if_present(self._path, NetworkSettings, advice) or NetworkSettings()

    @property
    def relays(self) -> tuple[str, ...]:
        return self.now.relays or RELAYS

    @property
    def bootstrap(self) -> tuple[str, ...]:
        return self.now.bootstrap or BOOTSTRAP

    @property
    def has_relays(self) -> bool:
        return self.now.mode == "internet" and find_spec("iroh") is not None

    @property
    def fleet(self) -> bytes | None:
        """The secret of the fleet that this device is in, if any."""
        return bytes.fromhex(self.now.fleet) if self.now.fleet else None

    def change(self, **fields: object) -> None:
        if (changed := self.now.model_copy(update=fields)) != self.now:
            write_json(self._path, changed)
            self.now = changed
