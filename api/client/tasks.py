"""The methods of `Client.tasks` that are not generated."""

from collections.abc import Sequence
from typing import Any

from ...ext import check_body
from ...features.agents.tasks import WAIT_SECONDS, Invocation, Task
from ...features.contract import Page, reference_to
from ...features.core.contacts import PeerName
from ...features.core.files import FileName
from ..generated.client import tasks as generated
from .transport import segment


class Tasks(generated.Tasks):
    def invoke(
        self,
        to: PeerName,
        tool: str,
        args: Any = None,
        *,
        timeout: float = WAIT_SECONDS,
        expires_in: int | None = None,
        parent: str | None = None,
        idempotency_key: str | None = None,
        attachments: Sequence[FileName] = (),
    ) -> Invocation:
        check_body(args)
        call = {"to": reference_to(to), "tool": tool, "args": args, "timeout": timeout}
        terms = {"expires_in": expires_in, "parent": parent, "idempotency_key": idempotency_key}
        return self._call(
            Invocation, "POST", "/invocations", {**call, **terms, "attachments": attachments}
        )

    def start(
        self,
        to: PeerName,
        title: str,
        description: str = "",
        *,
        args: Any = None,
        context: str | None = None,
        expires_in: int | None = None,
        parent: str | None = None,
        idempotency_key: str | None = None,
        attachments: Sequence[FileName] = (),
    ) -> Task:
        check_body(args)
        task = {"to": reference_to(to), "title": title, "description": description, "args": args}
        terms = {"expires_in": expires_in, "parent": parent, "idempotency_key": idempotency_key}
        return self._call(
            Task,
            "POST",
            "/tasks",
            {**task, **terms, "context": context, "attachments": attachments},
        )

    def get(self, id: str, *, wait: float = 0, version: str | None = None) -> Task:
        return self._call(Task, "GET", f"/tasks/{segment(id)}", wait=wait, version=version)

    def _step(self, id: str, step: str, **body: Any) -> Task:
        check_body(body.get("value"))
        return self._call(Task, "POST", f"/tasks/{segment(id)}/{step}", body or None)

    def progress(self, id: str, text: str, fraction: float | None = None) -> Task:
        return self._step(id, "progress", text=text, fraction=fraction)

    def ask(self, id: str, question: Any) -> Task:
        return self._step(id, "question", value=question)

    def answer(self, id: str, value: Any) -> Task:
        return self._step(id, "answer", value=value)

    def finish(
        self,
        id: str,
        value: Any = None,
        *,
        error: str | None = None,
        attachments: Sequence[FileName] = (),
    ) -> Task:
        return self._step(id, "result", value=value, error=error, attachments=attachments)

    def cancel(self, id: str) -> Task:
        return self._step(id, "cancel")

    def list(
        self, *, open: bool = False, after: str | None = None, limit: int | None = None
    ) -> Page[Task]:
        return self._call(Page[Task], "GET", "/tasks", open=open, after=after, limit=limit)
