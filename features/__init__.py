"""One package per feature: its event types, its projections and its commands."""
