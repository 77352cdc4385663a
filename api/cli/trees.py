"""A job or a plan as a tree in the terminal."""

from collections.abc import Callable, Iterator, Sequence

from rich.text import Text

from ...features.agents.jobs import Job, PlanPreview, Subtask, shown, steps_in
from .terminal import one_line

Name = Callable[[str], str]

_STYLES = {
    "completed": "green",
    "failed": "red",
    "working": "cyan",
    "awarded": "cyan",
    "bidding": "cyan",
    "waiting": "yellow",
}
_SHOWN = 200


def _branches(
    tasks: Sequence[Subtask], tell: Callable[[Subtask], tuple[Text, list[str]]], stem: str = ""
) -> Iterator[Text]:
    for each in tasks:
        fork, rest = ("└─ ", "   ") if each is tasks[-1] else ("├─ ", "│  ")
        head, notes = tell(each)
        yield Text.assemble(stem + fork, (one_line(each.id), "bold"), "  ", head)
        yield from (Text.assemble(stem + rest, (one_line(n[:_SHOWN]), "dim")) for n in notes)
        yield from _branches(each.tasks, tell, stem + rest)


def of_plan(preview: PlanPreview, name: Name) -> list[Text]:
    plan = preview.plan

    def tell(each: Subtask) -> tuple[Text, list[str]]:
        if each.tasks or not each.worker:
            return Text(f"up to {shown(each.allotted)}"), []
        what = "handed off" if each.handed else each.skill
        head = f"{what}, up to {shown(each.allotted)}; likely {name(each.worker)}"
        given = (
            f"gets {', '.join(each.given)} ({each.sensitivity})" if each.given else "gets no input"
        )
        step = next(step for step in steps_in(plan.tasks) if step.id == each.id)
        inner = [f"{s.id}: {s.skill or 'a group'}" for s in steps_in(step.tasks)]
        after = [f"after {', '.join(step.after)}"] * bool(step.after)
        return Text(one_line(head)), [*filter(None, [step.description]), given, *after, *inner]

    how = "by bidding" if plan.assign == "bid" else "directly"
    terms = f"budget {shown(plan.budget)}, at least {shown(preview.least)}; assigned {how}"
    return [
        Text.assemble((one_line(plan.title), "bold"), f"  {terms}"),
        *_branches(preview.tasks, tell),
    ]


def of_job(job: Job, name: Name, *, in_full: bool = False) -> list[Text]:
    def tell(each: Subtask) -> tuple[Text, list[str]]:
        parts = [name(each.worker)] if each.worker else []
        parts += [] if each.price is None else [f"for {shown(each.price)}"]
        parts += [] if each.fraction is None else [f"{each.fraction:.0%}"]
        notes = [
            f"{name(a.worker)}: {a.error}"
            for a in each.awards
            if a.error and (in_full or not each.error)
        ]
        if in_full:
            notes += [f"{name(b.peer)} bid {shown(b.price)} in round {b.round}" for b in each.bids]
            notes += [f"{name(a.worker)} was the {a.reason}" for a in each.awards[-1:]]
        if each.state == "waiting" and not each.worker and not each.tasks:
            notes.append("It needs more budget: see `kith approvals`.")
        head = Text.assemble(
            (each.state, _STYLES.get(each.state, "")), "  ", one_line(" ".join(parts))
        )
        head.rstrip()
        return head, [*notes, *filter(None, [each.progress, each.error])]

    ledger = job.ledger
    money = f"spent {shown(ledger.spent)} of {shown(ledger.ceiling)}"
    money += f", {shown(ledger.reserved)} reserved" * bool(ledger.reserved)
    title = (one_line(job.title), "bold")
    head = Text.assemble(
        f"{job.id[:8]} ", title, "  ", (job.state, _STYLES.get(job.state, "")), f"  {money}"
    )
    return [head, *_branches(job.tasks, tell)]
