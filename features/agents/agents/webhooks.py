"""Posting mail to the agent behind the bridge.

A request may stay open while the agent works, so another peer's goes as soon as the last is on its
way, and the same peer's once that has a reply.
Mail is delivered once the agent has replied to it, answered with success, or held the request for
as long as it may. Until then it stays in its mailbox, across restarts.
"""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

import httpx
import trio

from ....store import Event
from ...contract import Backoff
from .inbox import MailItem
from .trail import GivenMail
from .view import AgentView

HOLD_SECONDS = 300
_MOST_OPEN = 16
_BACKOFF = Backoff(0.25, 10)
# For one letter, from an agent that is running and takes its secret.
_MOST_FAILURES = 10


class WebhookDelivery:
    """Posts one agent's mail. `report` is told why it is not taken, or None when it is."""

    def __init__(self, view: AgentView, secret: str, report: Callable[[str | None], None]) -> None:
        self._view, self._permissions, self._report = view, view.permissions, report
        self._headers = {"Authorization": f"Bearer {secret}", "Content-Type": "application/json"}
        self._open: dict[int, GivenMail] = {}
        self._slots = trio.Semaphore(_MOST_OPEN)

    async def run(self) -> None:
        # A new connection each time, since a kept one may have been closed unnoticed.
        limits = httpx.Limits(max_keepalive_connections=0)
        client = httpx.AsyncClient(timeout=HOLD_SECONDS, trust_env=False, limits=limits)
        async with client, trio.open_nursery() as nursery:
            while True:
                await self._slots.acquire()
                letter, sent = await self._view.inbox.next(self._holds), trio.Event()
                self._open[letter.turn.number] = letter.turn
                nursery.start_soon(self._deliver, client, letter, sent)
                await sent.wait()

    def _holds(self, number: int, event: Event) -> bool | None:
        """A reply need not say what it answers, so each peer has one unanswered request at most."""
        if number in self._open:
            return None
        return any(t.peer == event.author and not t.is_answered for t in self._open.values())

    def _body(self, letter: MailItem) -> bytes:
        turn, contact = letter.turn, self._permissions.owner.contacts.get(letter.turn.peer)
        fields = {
            "from": f"{turn.peer}/{turn.sender}" if turn.sender else turn.peer,
            "fromOwnerId": turn.peer,
            "fromName": contact.alias or contact.name or turn.peer,
            "text": letter.text,
            "messageId": turn.id,
        }
        if instructions := self._permissions.instructions:
            fields["instructions"] = instructions
        return json.dumps(fields).encode()

    async def _deliver(self, client: httpx.AsyncClient, letter: MailItem, sent: trio.Event) -> None:
        permissions, turn, tries, failures = self._permissions, letter.turn, 0, 0
        while not turn.is_answered and self._view.inbox.stands(letter):
            if turn.task and await permissions.owner.dispatcher.ends_if_expired(turn.task):
                break
            # It may have waited long, and its reply must still count as one.
            turn.at = permissions.now
            error, is_its_fault = await self._post(client, self._body(letter), sent)
            self._report(error)
            if error is None:
                break
            if (failures := failures + is_its_fault) == _MOST_FAILURES:
                noted = permissions.note(
                    "agent.undelivered", peer=turn.peer, subject=turn.id, detail=error
                )
                await permissions.owner.store.write(noted)
                if turn.task:
                    await permissions.owner.dispatcher.end(
                        turn.task, "failed", "its agent does not take it"
                    )
                break
            await trio.sleep(_BACKOFF.delay(tries := tries + 1))
        await permissions.box.save([turn.number])
        del self._open[turn.number]
        sent.set()
        self._slots.release()

    async def _post(
        self, client: httpx.AsyncClient, body: bytes, sent: trio.Event
    ) -> tuple[str | None, bool]:
        """What went wrong, and whether that may be to do with this letter."""
        url = self._permissions.agent.url or ""
        headers = self._headers | {"Content-Length": str(len(body))}

        async def content() -> AsyncIterator[bytes]:
            yield body
            sent.set()

        try:
            with suppress(httpx.ReadTimeout):
                async with client.stream(
                    "POST", url, content=content(), headers=headers
                ) as response:
                    if response.status_code in (401, 403):
                        return "it refuses its secret: see `kith agent token`", False
                    if not response.is_success:
                        is_absent = response.status_code in (404, 429, 502, 503)
                        return f"it answered {response.status_code}", not is_absent
        except httpx.ConnectError:
            return f"nothing listens at {url}", False
        except httpx.HTTPError as error:
            return f"it broke off ({type(error).__name__})", True
        return None, False
