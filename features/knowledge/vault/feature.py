"""What this feature adds to a node."""

from ...contract import Feature
from .answers import Answers
from .editing import Notes
from .indexer import Indexer
from .loading import PluginLoader
from .plugins import Plugins
from .settings import Manifest, Settings
from .vault import Vault

FEATURE = Feature(
    "vault",
    projections=[Manifest],
    services=[Settings, PluginLoader, Vault, Indexer, Answers, Notes, Plugins],
)
