"""The HTTP API. Routes translate to and from the node's features, and do nothing else."""
