"""Events as messages."""

from collections import UserList
from collections.abc import Iterable
from functools import cache, cached_property
from typing import Any

from pydantic import TypeAdapter

from ....store import Event
from ....store.channels import time_of
from ....store.void import VoidEvent
from ..files import shown
from .routing import Routing
from .values import Message

_MESSAGES = TypeAdapter(list[Message])


class Presented(UserList[Message]):
    """A list of messages that are made when it is first looked into.

    Making them takes as long as writing them, and whoever sends ten thousand seldom looks.
    """

    def __init__(self, messages: Iterable[Message] | None = None) -> None:
        self.events: list[Event] = []
        self.recipients: list[str] = []
        self.states: list[str] = []
        if messages is not None:
            self.data = list(messages)  # pyright: ignore[reportIncompatibleVariableOverride]

    @cached_property
    def data(self) -> list[Message]:  # pyright: ignore[reportIncompatibleVariableOverride]
        return _MESSAGES.validate_python(self.fields())

    def __copy__(self) -> "Presented":
        return Presented(self.data)

    def fields(self) -> list[dict[str, Any]]:
        time, rows = cache(time_of), zip(self.events, self.recipients, self.states, strict=True)
        found = [
            {
                "id": event.id.hex(),
                "from": event.author,
                "to": to,
                "type": event.type,
                "body": event.body,
                "in_reply_to": event.reply_to and event.reply_to.hex(),
                "sent_at": time(event.sent_at),
                "state": state,
                "erased": event.erased,
                "attachments": [*map(shown, files)] if (files := event.attachments) else (),
                "stream": event.stream or None,
                "agent": event.agent and Routing.of(event).sender,
                "to_agent": event.agent and Routing.of(event).to,
            }
            for event, to, state in rows
        ]
        for event, fields in zip(self.events, found, strict=True):
            if type(event) is VoidEvent:
                fields["void"] = True
        return found
