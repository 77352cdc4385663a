"""The handwritten routes of the `chat` group. Each module's `router` is served."""
