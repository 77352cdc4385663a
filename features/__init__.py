"""Everything that a node does beyond keeping its logs, in groups of features.

A group imports only those before it. `contract/` comes first, and says what a feature is made of.
"""

# What `open_store` runs, and what `open_node` does.
STORE_GROUPS = ("core", "network", "data")
ALL_GROUPS = (*STORE_GROUPS, "chat", "knowledge", "social", "agents", "home")
