"""The handwritten routes of the `agents` group. Each module's `router` is served."""
