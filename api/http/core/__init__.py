"""The handwritten routes of the `core` group. Each module's `router` is served."""
