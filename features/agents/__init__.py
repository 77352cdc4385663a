"""AI agents, the tools and tasks that they work with, and the owner's approvals."""

# Each is a package or a module here that has a `FEATURE`. They are started in this order.
FEATURES = [
    "approvals",
    "tasks",
    "jobs",
    "agents",
]
