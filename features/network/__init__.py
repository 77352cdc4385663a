"""Reaching other nodes, and mending what goes wrong on the way."""

# Each is a package or a module here that has a `FEATURE`. They are started in this order.
FEATURES = [
    "connections",
    "bundles",
    "forks",
    "mailboxes",
    "reach",
    "doctor",
    "introductions",
]
