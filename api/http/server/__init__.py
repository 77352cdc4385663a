"""An ASGI server that runs in the node's own trio loop.

httptools parses HTTP/1.1 and wsproto speaks WebSocket. What is here only joins them to a socket,
with one task for each connection, so that a request costs one turn of the loop.
"""

from .listener import serve_app

__all__ = ["serve_app"]
