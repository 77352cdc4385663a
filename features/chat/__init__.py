"""People talking to each other."""

# Each is a package or a module here that has a `FEATURE`. They are started in this order.
FEATURES = [
    "messages",
    "presence",
    "calls",
]
