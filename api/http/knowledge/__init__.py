"""The handwritten routes of the `knowledge` group. Each module's `router` is served."""
