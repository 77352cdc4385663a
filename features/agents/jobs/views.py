"""A job as its owner sees it."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal

from ....store import Snapshot
from ..tasks import Tasks
from .decisions import Created
from .ledger import State, Work
from .plans import Step
from .tree import Leaf, Tree
from .values import Job, Subtask, SubtaskState

# The state of a group is the first of these which any of its steps is in.
_OF_A_GROUP: tuple[SubtaskState, ...] = (
    "working",
    "awarded",
    "bidding",
    "waiting",
    "pending",
    "failed",
    "canceled",
    "skipped",
    "completed",
)


def bare(step: Step, allotted: Decimal = Decimal(0)) -> Subtask:
    return Subtask(
        id=step.id,
        title=step.title or step.id,
        skill=step.skill,
        handed=bool(step.hand_to),
        needs=[*step.needs, *step.after],
        state="pending",
        allotted=allotted,
    )


def subtasks(
    tree: Tree, steps: Sequence[Step], of_leaf: Callable[[Leaf], Subtask]
) -> list[Subtask]:
    found: list[Subtask] = []
    for step in steps:
        if leaf := tree.leaves.get(step.id):
            given = {"given": [*leaf.inputs, *leaf.needs], "sensitivity": leaf.level}
            found.append(of_leaf(leaf).model_copy(update=given))
        else:
            inner = subtasks(tree, step.tasks, of_leaf)
            state = next(s for s in _OF_A_GROUP if any(each.state == s for each in inner))
            group = bare(step, sum((each.allotted for each in inner), Decimal(0)))
            found.append(group.model_copy(update={"state": state, "tasks": inner}))
    return found


def _stage(work: Work) -> SubtaskState:
    if work.state != "pending":
        return work.state
    return (
        "waiting" if work.asked else "bidding" if work.bidding and work.bidding.calls else "pending"
    )


def present(
    snapshot: Snapshot, tasks: Tasks, state: State, created: Created, notes: Mapping[str, str]
) -> Job:
    versions = [state.version, *notes.values()]

    def of_leaf(leaf: Leaf) -> Subtask:
        work = state.works[leaf.id]
        bids = sorted(work.bidding.bids.values(), key=lambda b: b.price) if work.bidding else []
        fields: dict[str, object] = {"state": _stage(work), "awards": work.awards, "bids": bids}
        fields["error"] = work.error
        if work.state == "pending" and leaf.id in notes:
            fields |= {"state": "waiting", "progress": notes[leaf.id]}
        if work.state in ("awarded", "completed"):
            award = work.awards[-1]
            fields |= {
                "worker": award.worker,
                "price": award.price if award.cost is None else award.cost,
            }
            request = snapshot.timeline.get(bytes.fromhex(award.task))
            if work.state == "awarded" and (found := tasks.found(snapshot, request)):
                task = tasks.present(snapshot, found)
                versions.append(task.version)
                fields |= {"progress": task.progress, "fraction": task.fraction}
                if task.state == "input-required":
                    fields |= {
                        "state": "waiting",
                        "progress": f"It asks: see `kith task show {task.id[:8]}`",
                    }
                elif task.state != "submitted" and task.state != "waiting":
                    fields["state"] = "working"
        return bare(leaf.step, work.allotted).model_copy(update=fields)

    return Job(
        id=state.id,
        title=created.plan.title,
        state=state.state,
        error=state.error,
        ledger=state.ledger,
        tasks=subtasks(created.tree, created.plan.tasks, of_leaf),
        device=state.device,
        handed_by=created.handed_by,
        created_at=state.created_at,
        version=hashlib.sha256(" ".join(versions).encode()).hexdigest()[:32],
    )
