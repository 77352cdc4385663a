"""A plan as the subtasks that are awarded, its leaves. A group that is handed off is one leaf."""

from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from ....base.errors import Invalid
from .plans import ANYONE, MAX_STEPS, Input, Level, Plan, Step, highest, lowest

# The lists of a group that each step in it has too.
_INHERITED = "inputs", "needs", "after"


class Leaf(NamedTuple):
    """A step that goes to one worker, with what it is given and waits for."""

    step: Step
    inputs: Sequence[str]
    needs: Mapping[str, Sequence[str]]  # the leaves of each step whose result it is given
    waits: frozenset[str]  # those, and the ones that it only comes after
    to: str | None
    level: Level  # of the most sensitive thing that it is given

    @property
    def id(self) -> str:
        return self.step.id


def steps_in(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        yield from steps_in(step.tasks)


def leaves_in(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield from leaves_in(step.tasks) if step.tasks and not step.hand_to else [step]


def _inherited(steps: Sequence[Step], above: Step) -> Iterator[Step]:
    for step in steps:
        lists = {
            name: [*dict.fromkeys([*getattr(above, name), *getattr(step, name)])]
            for name in _INHERITED
        }
        level = lowest(above.sensitivity, step.sensitivity)
        whole = step.model_copy(update={**lists, "sensitivity": level, "to": step.to or above.to})
        yield from _inherited(step.tasks, whole) if step.tasks and not step.hand_to else [whole]


def _check_shape(plan: Plan) -> None:
    steps, names = [*steps_in(plan.tasks)], {*plan.inputs}
    if len(steps) > MAX_STEPS:
        raise Invalid(f"a plan has at most {MAX_STEPS} steps: split the job")
    for step in steps:
        if step.id in names:
            raise Invalid(f"two steps or inputs are called {step.id!r}: rename one")
        names.add(step.id)
        if bool(step.skill) == bool(step.tasks) or (step.hand_to and not step.tasks):
            raise Invalid(
                f"{step.id} needs a skill or else tasks, and only tasks can be handed off"
            )
        inner = steps_in(step.tasks if step.hand_to else ())
        if named := next((s for s in inner if s.to or s.hand_to not in (None, ANYONE)), None):
            raise Invalid(f"{named.id} is handed off, so its worker is not yours to name")
    for step in steps:
        for name in (*step.needs, *step.after):
            if name not in names or name in plan.inputs:
                raise Invalid(f"{step.id} waits for {name!r}, and no step has that id")
        if unknown := [name for name in step.inputs if name not in plan.inputs]:
            raise Invalid(f"{step.id} is given {unknown[0]!r}, and the plan has no such input")


def _gathered(step: Step) -> Step:
    """The step, with all that the steps within it are given from outside it."""
    inner = [*steps_in(step.tasks)]
    own = {each.id for each in inner}
    lists: dict[str, list[str]] = {}
    for field in _INHERITED:
        outside = (name for each in inner for name in getattr(each, field) if name not in own)
        lists[field] = [*dict.fromkeys([*getattr(step, field), *outside])]
    return step.model_copy(update=lists)


class Tree:
    """A plan's leaves. Raises Invalid for a plan that cannot run, whoever might work on it."""

    def __init__(self, plan: Plan) -> None:
        _check_shape(plan)
        self.plan, root = plan, Step(id="root", sensitivity=plan.sensitivity)
        self._whole = {step.id: step for step in _inherited(plan.tasks, root)}
        self._under = {s.id: [leaf.id for leaf in leaves_in([s])] for s in steps_in(plan.tasks)}
        steps = {id: _gathered(step) for id, step in self._whole.items()}
        waits = {id: self._waits(step) for id, step in steps.items()}
        try:
            order = [*TopologicalSorter(waits).static_order()]
        except CycleError as error:
            cycle = " waits for ".join(reversed(error.args[1]))
            raise Invalid(f"the plan has a cycle: {cycle}") from None
        self.leaves: dict[str, Leaf] = {}
        for id in order:
            self.leaves[id] = self._leaf(steps[id], waits[id])
        self.leaves = {id: self.leaves[id] for id in steps}
        for leaf in self.leaves.values():
            if leaf.step.hand_to:
                names = (*leaf.inputs, *leaf.needs)
                given = {name: Input(sensitivity=self.level(name)) for name in names}
                Tree(self.handed(leaf, given))  # raises unless the group can run too

    def _waits(self, step: Step) -> frozenset[str]:
        for name in (*step.needs, *step.after):
            if not self._whole.keys() >= {*self._under[name]}:
                raise Invalid(f"{step.id} waits for {name}, which is handed off: name its group")
        return frozenset(id for name in (*step.needs, *step.after) for id in self._under[name])

    def level(self, name: str) -> Level:
        """Of an input, or of a step's result, which is as sensitive as what it was made from."""
        if name in self.plan.inputs:
            default = lowest(self.plan.sensitivity, "friends")
            return self.plan.inputs[name].sensitivity or default
        levels: list[Level] = [self.leaves[id].level for id in self._under[name]]
        return highest(*levels)

    def _leaf(self, step: Step, waits: frozenset[str]) -> Leaf:
        levels: dict[str, Level] = {name: self.level(name) for name in (*step.inputs, *step.needs)}
        level = highest(*levels.values())
        for name, its in levels.items():
            if lowest(its, step.sensitivity) != its:
                raise Invalid(
                    f"{step.id} is given {name}, which is {its}, but its sensitivity is "
                    f"{step.sensitivity}: raise that, or leave {name} out"
                )
        if level == "private" and (step.hand_to or not step.to):
            raise Invalid(f"{step.id} is given something private: name its one worker with `to`")
        if step.hand_to and not self.plan.depth:
            raise Invalid(f"handing {step.id} off goes past the plan's depth: raise `depth`")
        to = step.to if step.hand_to in (None, ANYONE) else step.hand_to
        needs = {name: self._under[name] for name in step.needs}
        return Leaf(step, step.inputs, needs, waits, to, level)

    def handed(self, leaf: Leaf, given: Mapping[str, Input]) -> Plan:
        """The plan for whoever runs the group: nothing of the rest, and no wider in any way."""
        group, plan = self._whole[leaf.id], self.plan

        def rewritten(step: Step, more: Sequence[str] = ()) -> Step:
            outer = [name for name in step.needs if name in given]
            changes = {
                "inputs": [*dict.fromkeys([*more, *step.inputs, *outer])],
                "needs": [name for name in step.needs if name not in given],
                "after": [name for name in step.after if name not in leaf.step.after],
                "tasks": [*map(rewritten, step.tasks)],
            }
            return step.model_copy(update=changes)

        changes = {
            "title": group.title or group.id,
            "tasks": [rewritten(step, (*group.inputs, *group.needs)) for step in group.tasks],
            "inputs": dict(given),
            "sensitivity": lowest(group.sensitivity, "friends"),
            "rebalance": "auto" if plan.rebalance == "auto" else "never",
            "merge": "concatenate",
            "depth": plan.depth - 1,
        }
        return plan.model_copy(update=changes)
