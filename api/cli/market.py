"""`kith job`: working on others' jobs, and finding who works on yours."""

from typing import Annotated, Literal

import typer

from ...base.errors import NotFound
from ...features.agents.jobs import Joining, Skill, shown
from .command import Kith, Mode, everything
from .inputs import check_program, from_options
from .jobs import Id
from .render import Renderer
from .terminal import count, table
from .waiting import flush, flush_own_node

SkillName = Annotated[str, typer.Argument(metavar="SKILL")]


def join(
    kith: Kith,
    capacity: Annotated[int | None, typer.Option(help="Subtasks at once. At first, 4.")] = None,
    orchestrate: Annotated[
        bool | None, typer.Option(help="Also run groups that are handed to you.")
    ] = None,
    bids_last: Annotated[str | None, typer.Option(metavar="TIME", help="At first, 1d.")] = None,
) -> None:
    """Join the agent network: take work from direct contacts, and tell them how workers have done.

    Examples:
      kith job join --capacity 2
    """
    terms = from_options(Joining, capacity=capacity, orchestrate=orchestrate, bids_last=bids_last)
    member = kith.dial().membership.join(terms)
    flush(kith.client)
    offers = ", ".join(member.skills) or "no skill yet: see `kith job offer`"
    kith.answer(
        member, f"You take {count(member.capacity, 'subtask')} at once, and offer {offers}."
    )


def leave(kith: Kith) -> None:
    """Take no more work. What has begun goes on.

    Examples:
      kith job leave
    """
    member = kith.dial().membership.leave()
    flush(kith.client)
    kith.answer(member, "You take no more work.")


def offer(
    kith: Kith,
    skill: SkillName,
    price: Annotated[str, typer.Option(metavar="AMOUNT", help="For one subtask.")],
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]")] = None,
    floor: Annotated[str | None, typer.Option(metavar="AMOUNT", help="Your lowest bid.")] = None,
    description: Annotated[
        str, typer.Option(help="What it does. Public: your contacts read it.")
    ] = "",
    by: Annotated[
        str | None, typer.Option(metavar="NAME", help="A tool or an agent of another name.")
    ] = None,
    timeout: Annotated[str, typer.Option(metavar="TIME", help="Of one run of COMMAND.")] = "1h",
) -> None:
    """Offer a skill, done by a command, or else by your tool or agent of that name.

    A command gets {title, description, inputs, files} as JSON on stdin, and its stdout is the
    result. It is served as by `kith serve`, but only for jobs.

    Examples:
      kith job offer translate --price 2 --floor 1.50 -- ./translate.py
      kith job offer review --price 1 --by assistant
    """
    from .serve import serve

    terms = from_options(Skill, price=price, floor=floor, description=description, by=by)
    name = by or skill
    if command:
        check_program(command)
    with kith.holding(Mode.OFFLINE if command else Mode.DIAL) as client:
        tools = {each.name: each for each in everything(client.tools.list)}
        if not command and name not in {*tools, *(a.name for a in everything(client.agents.list))}:
            raise NotFound(f"you have no tool or agent called {name!r}: give a command after --")
        member = client.membership.offer(skill, terms)
        if not command:
            flush(client)
            return kith.answer(member, f"You offer {skill} for {shown(terms.price)}.")
    return serve(
        kith, name, command, description, to=[], timeout=timeout, jobs=min(64, member.capacity)
    )


def withdraw(kith: Kith, skill: SkillName) -> None:
    """Offer a skill no longer.

    Examples:
      kith job withdraw translate
    """
    member = kith.dial().membership.withdraw(skill)
    flush(kith.client)
    kith.answer(member, f"You no longer offer {skill}.")


def providers(
    kith: Kith, words: Annotated[list[str] | None, typer.Argument(metavar="WORDS...")] = None
) -> None:
    """List who offers which skill, at what price and with what reputation.

    Examples:
      kith job providers french
    """
    client = kith.dial()
    flush_own_node(kith)
    found = everything(client.market.providers, " ".join(words or ()))
    name = Renderer(client).name
    rows = [
        [
            each.skill,
            name(each.peer),
            shown(each.price),
            f"{each.load} of {each.capacity}",
            f"{each.reputation:.2f}",
            each.description,
        ]
        for each in found
    ]
    headings = "skill", "peer", "price", "load", "reputation", ""
    kith.answer(found, table(headings, rows, "Nobody offers that."))


def rate(
    kith: Kith,
    id: Id,
    subtask: Annotated[str, typer.Argument(metavar="SUBTASK")],
    verdict: Annotated[Literal["good", "bad"], typer.Argument(metavar="good|bad")],
) -> None:
    """Say how a result counts for its worker's reputation. Each is good at first.

    Examples:
      kith job rate 3fa85f64 translate bad
    """
    job = kith.client.jobs.rate(id, subtask, good=verdict == "good")
    kith.answer(job, f"{subtask} counts as {verdict}.")
