"""The vault of notes: keeping it, sharing its folders, and asking peers about theirs."""

# Each is a package or a module here that has a `FEATURE`. They are started in this order.
FEATURES = [
    "vault",
    "folders",
    "asking",
]
