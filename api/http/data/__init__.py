"""The handwritten routes of the `data` group. Each module's `router` is served."""
