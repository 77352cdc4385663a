"""The handwritten routes of the `social` group. Each module's `router` is served."""
