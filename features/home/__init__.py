"""A node that serves a household or a team: phones, family, terminals and rosters."""

# Each is a package or a module here that has a `FEATURE`. They are started in this order.
FEATURES = [
    "teams",
    "phones",
    "terminals",
    "family",
]
