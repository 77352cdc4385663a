"""Tasks and capabilities in A2A's JSON, and its requests as values."""

import json
from collections.abc import Sequence
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from .....features.agents.tasks import Task, plain_text
from .....features.chat.presence import Discovered

VERSION = "1.0"
_MODES = ["text/plain", "application/json"]
_STATES = {
    "submitted": "SUBMITTED",
    "waiting": "SUBMITTED",
    "working": "WORKING",
    "input-required": "INPUT_REQUIRED",
    "completed": "COMPLETED",
    "canceled": "CANCELED",
    "rejected": "REJECTED",
}

Json = dict[str, Any]
S = TypeVar("S", bound=BaseModel)


class _Shape(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, val_json_bytes="base64"
    )


class Part(_Shape):
    """One piece of a message: text, data or a file."""

    text: str | None = None
    data: Any = None
    raw: bytes | None = None
    url: str | None = None
    filename: str | None = None
    media_type: str | None = None


class Message(_Shape):
    """What an A2A client says."""

    message_id: str = Field(min_length=1)
    parts: list[Part] = Field(min_length=1)
    context_id: str | None = None
    task_id: str | None = None
    metadata: Json = Field(default={})


class Configuration(_Shape):
    """How the client wants to be answered."""

    return_immediately: bool = False
    task_push_notification_config: Any = None


class Send(_Shape):
    """The parameters of sending a message."""

    message: Message
    configuration: Configuration = Configuration()


class Named(_Shape):
    """The parameters of a method that names a task."""

    id: str


class Call(BaseModel):
    """A JSON-RPC request."""

    jsonrpc: Literal["2.0"]
    id: str | int | None = None
    method: str
    params: Json = Field(default={})

    def parsed(self, kind: type[S]) -> S:
        # From JSON, in which bytes are base64.
        return kind.model_validate_json(json.dumps(self.params))


def _part(value: object) -> Json:
    return {"data": value} if (text := plain_text(value)) is None else {"text": text}


def _ids(task: Task) -> Json:
    return {"taskId": task.id, "contextId": task.context or task.id}


def _status(task: Task) -> Json:
    status: Json = {"state": f"TASK_STATE_{_STATES.get(task.state, 'FAILED')}"}
    notes = {
        "waiting": "It waits for approval.",
        "working": task.progress,
        "input-required": task.question,
    }
    if (said := notes.get(task.state, task.error)) is not None:
        origin = {"messageId": task.version, "role": "ROLE_AGENT", **_ids(task)}
        status["message"] = {**origin, "parts": [_part(said)]}
    return status


def _artifacts(task: Task, api: str) -> list[Json]:
    files = [
        {"url": f"{api}/v1/files/{file.id}/content", "filename": file.name, "mediaType": file.type}
        for file in task.files
    ]
    parts = [*([] if task.value is None else [_part(task.value)]), *files]
    return [{"artifactId": task.version, "name": "result", "parts": parts}] if parts else []


def task_of(task: Task, api: str) -> Json:
    whole = {"id": task.id, "contextId": _ids(task)["contextId"], "status": _status(task)}
    return whole | {"artifacts": _artifacts(task, api)}


def updates_of(task: Task, api: str) -> list[Json]:
    """What a stream says when the task has changed."""
    results = (
        {**_ids(task), "artifact": each, "lastChunk": True} for each in _artifacts(task, api)
    )
    status = {**_ids(task), "status": _status(task)}
    return [*({"artifactUpdate": each} for each in results), {"statusUpdate": status}]


def card_of(name: str, url: str, offers: Sequence[Discovered], version: str) -> Json:
    about = f"Gives a task to {name}, on a private mesh. Their answers are their own words."
    skills = [
        {
            "id": each.name,
            "name": each.name,
            "description": each.description or each.name,
            "tags": [each.kind],
        }
        for each in offers
    ]
    return {
        "name": name,
        "description": about,
        "version": version,
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": VERSION}
        ],
        "capabilities": {"streaming": True, "pushNotifications": False},
        "securitySchemes": {"token": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        "securityRequirements": [{"schemes": {"token": {"list": []}}}],
        "defaultInputModes": _MODES,
        "defaultOutputModes": _MODES,
        "skills": skills
        or [{"id": "task", "name": "task", "description": about, "tags": ["task"]}],
    }
