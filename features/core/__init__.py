"""What every node has: who it is, whom it knows, and what it shares with them."""

# Each is a package or a module here that has a `FEATURE`. They are started in this order.
FEATURES = [
    "takeovers",
    "news",
    "identity",
    "contacts",
    "rooms",
    "places",
    "access",
    "peers",
    "recalls",
    "resealing",
    "early_keys",
    "devices",
    "files",
    "delivery",
    "audit",
    "lost_removals",
]
