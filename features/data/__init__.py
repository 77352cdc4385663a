"""A program's own data: streams, projections, reactors, documents and raw logs."""

# Each is a package or a module here that has a `FEATURE`. They are started in this order.
FEATURES = [
    "streams",
    "queries",
    "reactors",
    "documents",
    "logs",
    "status",
    "no_chat",
    "unloaded",
]
