"""The handwritten routes of the `home` group. Each module's `router` is served."""
