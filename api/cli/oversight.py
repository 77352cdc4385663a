"""Commands for approvals, introductions, a peer's rules and the audit log."""

import json
import sys
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer
from pydantic import ValidationError

from ...base.errors import Conflict, Invalid, Malformed
from ...features.agents.approvals import Approval
from ...features.contract import first_mistake
from ...features.core.audit import AuditProof
from ..client import Client
from .command import Kith, Limit, Peer, everything, paging
from .inputs import parse_json, read_text, seconds_in
from .render import Renderer, label, when
from .terminal import table
from .waiting import flush, flush_own_node, with_progress

Answer = Literal["approve", "refuse"]
Choice = Literal["allow", "ask", "deny", "default"]

_PROOF_BYTES = 1 << 20
_OVERRULED_SHOWN = timedelta(days=7)


def _lately_overruled(client: Client) -> list[Approval]:
    since = datetime.now(UTC) - _OVERRULED_SHOWN
    newest = reversed(client.approvals.list(all=True).items)
    return [each for each in newest if each.overruled and (each.decided_at or since) > since]


def approvals(
    kith: Kith,
    answer: Annotated[Answer | None, typer.Argument(metavar="approve|refuse")] = None,
    id: Annotated[str | None, typer.Argument(metavar="ID")] = None,
    always: Annotated[
        bool, typer.Option("--always", help="Also put that peer in the agent's scope.")
    ] = False,
    file: Annotated[
        Path | None, typer.Option(metavar="PATH", help="To share instead of the one proposed.")
    ] = None,
    all: Annotated[bool, typer.Option("--all", help="List the newest, decided or not.")] = False,
) -> None:
    """List what waits for your approval, or answer one.

    Examples:
      kith approvals
      kith approvals approve 3fa85f64
      kith approvals refuse 3fa85f64
    """
    if answer and not id:
        raise Invalid(f"say which: `kith approvals {answer} ID`")
    client = kith.dial() if answer else kith.client
    if not id:
        if all:
            shown = listed = client.approvals.list(all=True).items[::-1]
        else:
            listed = everything(client.approvals.list)
            shown = [*_lately_overruled(client), *listed]
        lines = [line for each in map(Renderer(client).approval, shown) for line in each]
        return kith.answer(listed, *lines, *([] if listed else ["Nothing waits."]))
    if answer == "refuse":
        done = client.approvals.refuse(id)
    else:
        held = file and with_progress(client, client.files.add, file)
        done = client.approvals.approve(id, always=always, file=held and held.id)
    flush_own_node(kith, *filter(None, [done.peer]))
    if done.error:
        raise Conflict(f"it is approved, but could not be done: {done.error}")
    if done.state != ("refused" if answer == "refuse" else "approved"):
        raise Conflict(f"it was {done.state} meanwhile: see `kith approvals --all`")
    return kith.answer(done, f"{done.id[:8]} is {done.state}.")


def _name_for(kith: Kith, peer: str) -> str:
    """An alias is private, so it is sent only if the owner agrees."""
    contact = kith.client.contacts.get(peer)
    if contact.name or kith.json or not sys.stdin.isatty():
        return ""
    question = f"{label(contact)} has given no name. Introduce them as"
    return typer.prompt(question, default=contact.alias or "", err=True)


def introduce(
    kith: Kith,
    one: Peer,
    other: Peer,
    names: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="NAME NAME", help="What to call them. By default, their own names."),
    ] = None,
) -> None:
    """Give two direct contacts each other's name and addresses.

    Each finds the other in `kith requests`, and gives them nothing until they accept.

    Examples:
      kith introduce bob carol
      kith introduce bob carol --names "Bob Lee" "Carol from the choir"
    """
    client = kith.dial()
    names = names or (_name_for(kith, one), _name_for(kith, other))
    made = client.introductions.introduce(one, other, names=names)
    flush(client, *made.peers)
    both = " and ".join(map(Renderer(client).name, made.peers))
    kith.answer(made, f"{both} are introduced, as soon as that reaches them.")


def policy(
    kith: Kith,
    peer: Peer,
    what: Annotated[
        str | None,
        typer.Argument(metavar="WHAT", help="message, friends, comment, search, call, call:TOOL."),
    ] = None,
    choice: Annotated[Choice | None, typer.Argument(metavar="allow|ask|deny|default")] = None,
) -> None:
    """Show what a peer may do, or override their tier in one thing.

    Examples:
      kith policy bob
      kith policy bob call ask
      kith policy carol call:translate allow
    """
    from ...features.core.policy import Action, Incoming, decide

    if what and not choice:
        raise Invalid("say what to do about it: allow, ask, deny or default")
    client = kith.client
    rule = None if choice == "default" else choice
    contact = client.contacts.set_rule(peer, what, rule) if what else client.contacts.get(peer)
    asked = {
        name: Incoming(name, contact.trust, contact.rules)
        for name in (Action.MESSAGE, Action.FRIENDS, Action.COMMENT, Action.SEARCH, Action.CALL)
    }
    tools = {
        name: asked[Action.CALL]._replace(tool=name[5:]) for name in contact.rules if ":" in name
    }
    rows = [
        [name, decide(each).verdict, "your rule" if name in contact.rules else "the tier"]
        for name, each in (asked | tools).items()
    ]
    kith.answer(
        contact, f"{label(contact)} is {contact.trust}.", table(("what", "gets", "by"), rows, "")
    )


def _verify(kith: Kith, file: Path) -> None:
    from ...features.core.audit import check_proof

    try:
        given = parse_json(read_text(str(file), _PROOF_BYTES), "export it again")
        entry = check_proof(AuditProof.model_validate(given))
    except ValidationError as error:
        raise Invalid(
            f"{file} is no exported entry ({first_mistake(error)}): export it again"
        ) from None
    except Malformed as error:
        raise Malformed(f"{file} proves nothing: {error}") from None
    kith.answer(
        entry, f"A device of {entry.owner} signed this:", entry.model_dump_json(exclude_none=True)
    )


def audit(
    kith: Kith,
    action: Annotated[str | None, typer.Option(help="Such as call, or call.rejected.")] = None,
    peer: Annotated[str | None, typer.Option(metavar="PEER")] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    tool: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Such as 30m or 7d ago.")
    ] = None,
    limit: Limit = 50,
    export: Annotated[
        str | None, typer.Option(metavar="ID", help="Print one entry with its proof.")
    ] = None,
    verify: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Check such a proof. Needs no home.")
    ] = None,
) -> None:
    """Show decisions, calls and what agents did, the newest last.

    Examples:
      kith audit --agent helper --since 1d
      kith audit --export 3fa85f64 > entry.json
      kith audit --verify entry.json
    """
    if verify:
        return _verify(kith, verify)
    start = since and datetime.now(UTC) - timedelta(seconds=min(seconds_in(since), 10**9))
    client = kith.client
    if export:
        return print(json.dumps(client.audit.export(export).model_dump(mode="json"), indent=1))
    fetch = partial(
        client.audit.list, action=action, peer=peer, agent=agent, tool=tool, since=start or None
    )
    listed, name = [*islice(paging(fetch), limit)], Renderer(client).name
    rows = [
        [
            when(e.at),
            e.id[:8],
            e.action,
            e.peer and name(e.peer),
            e.agent,
            e.tool,
            e.subject and e.subject[:8],
            e.detail,
        ]
        for e in reversed(listed)
    ]
    headings = "time", "id", "action", "peer", "agent", "tool", "about", "detail"
    return kith.answer(listed, table(headings, rows, "No such entries."))
