"""The handwritten routes of the `network` group. Each module's `router` is served."""
