"""The mesh as tools for a model: over MCP, behind the bridge, and built in.

Whatever a peer wrote or chose is inside an `untrusted` field, and nowhere else.
"""

from codecs import utf_8_decode
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field

from ....base.errors import Invalid, NotFound
from ...contract.pages import MAX_LIMIT
from ...core.delivery import Message
from ..jobs import markdown
from ..tasks import REQUESTS, Signature, Task
from .values import MeshTool
from .view import AgentView

WAIT = "wait_for_mail"
_FILE_BYTES = 32 << 10
_PLAN = (
    '{title, budget: "5.00", inputs: {NAME: TEXT}, tasks: [{id, skill, description, '
    'inputs: [NAME], needs: [ids of tasks whose results it gets]}], assign?: "bid"}'
)
_PASSAGE = {"path", "title", "heading", "passage"}
# Below the minute after which many clients give a request up.
Seconds = Annotated[float, Field(ge=0, le=50, description="Seconds to wait")]
To = Annotated[str, Field(description="A contact's alias or address, or CONTACT/AGENT")]
Key = Annotated[
    str | None, Field(description="Any text. A retry with the same key is not repeated")
]


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def _whose(mesh: AgentView, peer: str, agent: str | None = None) -> dict[str, Any]:
    name = "owner" if peer == mesh.address else mesh.permissions.owner.contacts.people.alias(peer)
    return _present({"from": f"{peer}/{agent}" if agent else peer, "from_name": name})


def _message(mesh: AgentView, message: Message) -> dict[str, Any]:
    said = message.model_dump(mode="json", include={"type", "body", "attachments"})
    return _present(
        {
            "id": message.id,
            **_whose(mesh, message.author, message.agent),
            "reply_to": message.in_reply_to,
            "at": message.sent_at.isoformat(timespec="seconds"),
            "is_task": message.type in REQUESTS or None,
            "untrusted": _present(said),
        }
    )


def _task(task: Task) -> dict[str, Any]:
    texts = {
        "title",
        "description",
        "progress",
        "question",
        "answer",
        "error",
        "files",
        "attachments",
    }
    said = _present(task.model_dump(mode="json", include=texts))
    return {
        "id": task.id,
        "state": task.state,
        "untrusted": said | ({} if task.value is None else {"value": task.value}),
    }


async def whoami(mesh: AgentView, approval: str | None = None) -> Any:
    """Your name, owner, scope and instructions. Given an approval's id, also how that stands."""
    agent, me = mesh.permissions.agent, mesh.identity.get()
    scope = agent.model_dump(mode="json", include={"tools", "sensitivity", "rate", "expires_at"})
    asked = approval and mesh.approvals.get(approval).model_dump(
        include={"state", "result", "error"}
    )
    return _present(
        {
            "agent": agent.name,
            "owner": me.address,
            "owner_name": me.name,
            **scope,
            "instructions": mesh.permissions.instructions,
            "approval": asked,
        }
    )


async def find_contacts(mesh: AgentView, query: str = "") -> Any:
    """Contacts, with the tools and agents that each offers. `query` searches all of those."""
    offers, found = mesh.presence.discover(limit=MAX_LIMIT).items, list[Any]()
    for contact in mesh.contacts.list(limit=MAX_LIMIT).items:
        theirs = [
            _present(each.model_dump(include={"kind", "name", "description", "parameters"}))
            for each in offers
            if each.peer == contact.address
        ]
        text = f"{contact.alias} {contact.name} {contact.address} {theirs}".casefold()
        if all(word in text for word in query.casefold().split()):
            claims = _present({"name": contact.name, "offers": theirs})
            found.append(
                _present({"address": contact.address, "alias": contact.alias, "untrusted": claims})
            )
    return {"contacts": found}


async def send_message(
    mesh: AgentView, to: To, text: str, reply_to: str | None = None, key: Key = None
) -> Any:
    """Send text. It is delivered when they are online. Safe to retry."""
    sent = await mesh.say(to, text, reply_to=reply_to, key=key)
    return {"id": sent.id, "state": sent.state}


async def wait_for_mail(
    mesh: AgentView,
    wait: Seconds = 30,
    after: Annotated[
        str | None, Field(description="An earlier `next`, to get again what followed it")
    ] = None,
) -> Any:
    """New messages and tasks for you. Answer with send_message, or a task with update_task."""
    page = await mesh.messages.inbox(after=after, wait=wait, limit=20)
    return {"mail": [_message(mesh, message) for message in page.items], "next": page.next}


async def read_messages(
    mesh: AgentView,
    contact: str | None = None,
    query: str | None = None,
    limit: Annotated[int, Field(ge=1, le=100)] = 20,
) -> Any:
    """The newest messages with a contact, or those that hold every word of `query`."""
    if query:
        page = await mesh.messages.search(query, peer=contact, limit=limit)
    elif contact:
        page = await mesh.messages.conversation(contact, order="desc", limit=limit)
    else:
        raise Invalid("give a contact, a query, or both")
    return {"messages": [_message(mesh, message) for message in reversed(page.items)]}


async def call_tool(
    mesh: AgentView,
    to: To,
    tool: str,
    args: dict[str, Any] | None = None,
    wait: Seconds = 30,
    key: Key = None,
) -> Any:
    """Call a contact's tool. If it is not done in time it goes on: follow it with get_task."""
    key = key or mesh.key_for(to, tool, args)
    called = await mesh.tasks.invoke(to, tool, args, timeout=wait, idempotency_key=key)
    return _task(mesh.tasks.now(called.id))


async def start_task(
    mesh: AgentView,
    to: To,
    title: str,
    description: str = "",
    parent: Annotated[str | None, Field(description="The task that this is part of")] = None,
    wait: Seconds = 30,
    key: Key = None,
) -> Any:
    """Give a task to a contact or their agent. Follow it with get_task."""
    key = key or mesh.key_for(title, description, parent)
    task = await mesh.tasks.start(to, title, description, parent=parent, idempotency_key=key)
    return _task(await mesh.tasks.get(task.id, wait=wait))


async def get_task(mesh: AgentView, id: str, wait: Seconds = 0) -> Any:
    """How a task or call stands. `wait` waits for its result, or for a question."""
    return _task(await mesh.tasks.get(id, wait=wait))


async def update_task(
    mesh: AgentView,
    id: str,
    action: Literal["progress", "ask", "complete", "fail", "answer", "cancel"],
    text: str = "",
) -> Any:
    """If you got the task: progress, ask, complete or fail. If you gave it: answer or cancel."""
    tasks = mesh.tasks
    steps = {
        "progress": lambda: tasks.progress(id, text),
        "ask": lambda: tasks.ask(id, text),
        "complete": lambda: tasks.finish(id, {"text": text}),
        "fail": lambda: tasks.finish(id, error=text or "it failed"),
        "answer": lambda: tasks.answer(id, text),
        "cancel": lambda: tasks.cancel(id),
    }
    return {"id": id, "state": (await steps[action]()).state}


async def read_file(mesh: AgentView, id: str, offset: Annotated[int, Field(ge=0)] = 0) -> Any:
    """Part of a message's or a result's file, as text."""
    file, end = mesh.files.get(id), offset + _FILE_BYTES
    data = b"".join([piece async for piece in mesh.files.read(id, offset, end)])
    text, used = utf_8_decode(data, "replace", end >= file.size)
    return _present(
        {"next_offset": offset + used if end < file.size else None, "untrusted": {"text": text}}
    )


async def share_file(mesh: AgentView, to: To, name: str, content: str, text: str = "") -> Any:
    """Send `content` as a file. Your owner must approve."""
    file = await mesh.files.add(content.encode(errors="replace"), name=name)
    key = mesh.key_for(file.id, name, text)
    sent = await mesh.messages.send(
        to, "chat", {"text": text}, attachments=[file], idempotency_key=key
    )
    return {"id": sent.id, "state": sent.state}


async def add_contact(mesh: AgentView, link: str, alias: str | None = None) -> Any:
    """Add a contact from a kith:// link or an address. Your owner must approve."""
    await mesh.contacts.add(link, alias)


async def search_knowledge(
    mesh: AgentView,
    query: str,
    contact: Annotated[str | None, Field(description="Whose vault, or * for all contacts")] = None,
    limit: Annotated[int, Field(ge=1, le=50)] = 8,
) -> Any:
    """The passages of notes that best fit a question: in your owner's vault, or in contacts'."""
    found = await mesh.knowledge.search(query, peer=contact, limit=limit)
    passages = [
        {**_whose(mesh, hit.peer), "untrusted": _present(hit.model_dump(include=_PASSAGE))}
        for hit in found.items
    ]
    silent = [
        {**_whose(mesh, e.peer), "state": e.state} for e in found.peers if e.state != "answered"
    ]
    return {"passages": passages} | _present({"no_answer": silent})


async def read_note(
    mesh: AgentView, path: str, contact: str | None = None, offset: Annotated[int, Field(ge=0)] = 0
) -> Any:
    """A note that search_knowledge found, with its links and backlinks."""
    note, end = await mesh.knowledge.note(path, peer=contact), offset + _FILE_BYTES
    said = note.model_dump(include={"path", "tags", "links", "backlinks"})
    more = {"next_offset": end} if end < len(note.text) else {}
    return more | {"untrusted": _present(said) | {"text": note.text[offset:end]}}


async def find_providers(mesh: AgentView, query: str = "") -> Any:
    """Skills that contacts offer for jobs, with price, load and reputation."""
    kept = {"price", "capacity", "load", "reputation"}
    return {
        "providers": [
            _whose(mesh, each.peer)
            | each.model_dump(mode="json", include=kept)
            | {"untrusted": {"skill": each.skill, "description": each.description}}
            for each in mesh.market.providers(query).items
        ]
    }


async def run_job(
    mesh: AgentView,
    plan: Annotated[dict[str, Any], Field(description=_PLAN)],
) -> Any:
    """Split work among contacts' agents. Your owner must approve; then see list_jobs."""
    await mesh.jobs.run(plan)


async def list_jobs(mesh: AgentView) -> Any:
    """The jobs that you started, newest first."""
    return {
        "jobs": [job.model_dump(include={"id", "title", "state"}) for job in mesh.jobs.list().items]
    }


async def get_job(mesh: AgentView, id: str, wait: Seconds = 0) -> Any:
    """A job's tree and ledger. `wait` waits for it to end."""
    job = await mesh.jobs.get(id, wait=wait)
    known = job.model_dump(mode="json", include={"id", "title", "state", "ledger"})
    said = job.model_dump(mode="json", include={"tasks", "error"}, exclude_none=True)
    return known | {"untrusted": _present(said)}


async def cancel_job(mesh: AgentView, id: str) -> Any:
    """End a job that you started, and all beneath it."""
    return {"id": id, "state": (await mesh.jobs.cancel(id)).state}


async def job_report(mesh: AgentView, id: str) -> Any:
    """A job's results, each with who signed it and what it cost."""
    report = await mesh.jobs.report(id, costs=True)
    return {"state": report.state, "untrusted": {"markdown": markdown(report)}}


_READING = (
    *(whoami, find_contacts, read_messages, get_task, read_file, search_knowledge, read_note),
    *(find_providers, list_jobs, get_job, job_report),
)
_ACTING = (
    *(wait_for_mail, send_message, call_tool, start_task, update_task, share_file, add_contact),
    *(run_job, cancel_job),
)


@cache
def signatures() -> dict[str, Signature]:
    return {function.__name__: Signature(function, AgentView) for function in (*_READING, *_ACTING)}


def listing() -> list[MeshTool]:
    return [
        MeshTool(
            name=name,
            description=s.description,
            parameters=s.schema,
            reads_only=s.function in _READING,
        )
        for name, s in signatures().items()
    ]


async def use(mesh: AgentView, name: str, arguments: object) -> dict[str, Any]:
    if name not in signatures():
        raise NotFound(f"no tool is called {name[:70]!r}")
    return await signatures()[name].bind(arguments, mesh)()
