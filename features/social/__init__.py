"""Publishing to friends or to anyone, and finding what others publish."""

# Each is a package or a module here that has a `FEATURE`. They are started in this order.
FEATURES = [
    "publishing",
    "explore",
]
