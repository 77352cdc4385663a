"""What this feature adds to a node."""

from ...contract import Feature
from .answers import Answers
from .editing import Notes
from .history import INDEXED, Manifest
from .indexer import Indexer
from .loading import PluginLoader
from .plugins import Plugins
from .settings import Settings
from .vault import Vault

FEATURE = Feature(
    "vault",
    events=[INDEXED],
    projections=[Manifest],
    services=[Settings, PluginLoader, Vault, Indexer, Answers, Notes, Plugins],
)
