"""The HTTP API. Routes translate to and from the node's features, and do nothing else."""

from .app import create_app, serve_http

__all__ = ["create_app", "serve_http"]
