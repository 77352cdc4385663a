"""A2A 1.0 over JSON-RPC, by which a client on this machine gives tasks to a contact's agent."""

from .routes import router

__all__ = ["router"]
