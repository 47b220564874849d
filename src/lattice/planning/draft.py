"""A plan while it is being made."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from lattice.lir.values import Json
from lattice.planning.actions import Action
from lattice.planning.goals import SubGoal
from lattice.planning.steps import Step


@dataclass(eq=False)
class DraftStep:
    """A step, with the goal that it serves."""

    id: str
    action: Action
    goal: SubGoal
    task: str
    args: dict[str, Json] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    depends_on: list[str] = field(default_factory=list)
    require: list[str] = field(default_factory=list)
    approve: bool | str = False
    is_flagged: bool = False
    kept: Step | None = None
    """A skill's step, whose other settings stay."""

    @property
    def unset(self) -> list[str]:
        return [name for name in self.action.parameters if name not in self.args | self.inputs]

    @property
    def missing(self) -> list[str]:
        return [name for name in self.unset if name in self.action.required]

    def to_step(self) -> Step:
        step = self.kept or Step(id=self.id, task=self.task)
        doer = {} if self.action.kind == "model" else {self.action.kind: self.action.name}
        return step.replace(
            args=self.args,
            inputs=self.inputs,
            depends_on=self.depends_on,
            require=self.require,
            approve=self.approve,
            **doer,
        )


@dataclass
class PlanDraft:
    """The steps of a plan that is being made, with its notes and what is left unplanned."""

    actions: list[Action]
    material: str = ""
    steps: list[DraftStep] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unplanned: list[str] = field(default_factory=list)

    def add(
        self, action: Action, goal: SubGoal, task: str, *, before: DraftStep | None = None
    ) -> DraftStep:
        """Add a step. With `before`, that step waits for the new one."""
        taken, name, count = {each.id for each in self.steps}, action.identifier, 1
        while name in taken:
            name = f"{action.identifier}_{(count := count + 1)}"
        step = DraftStep(name, action, goal, task)
        if before is None:
            self.steps.append(step)
        else:
            self.steps.insert(self.steps.index(before), step)
            step.depends_on = list(before.depends_on)
            before.depends_on.append(name)
        return step

    def earlier(self, step: DraftStep) -> Iterator[DraftStep]:
        """Yield the steps before this one, the nearest first."""
        return reversed(self.steps[: self.steps.index(step)])

    def flag(self, step: DraftStep, reason: str) -> None:
        """Note that a step may be wrong. One that changes something then asks a person first."""
        if step.action.acts:
            step.approve, step.is_flagged = step.approve or True, True
        what = "asks a person first" if step.action.acts else "may be wrong"
        self.notes.append(f"`{step.id}` {what}: {reason}.")

    def order(self) -> None:
        """Make each step wait for those before it, unless the task sets them side by side."""
        groups: list[list[DraftStep]] = []
        for step in self.steps:
            if groups and _is_beside(step, groups[-1]):
                groups[-1].append(step)
            else:
                groups.append([step])
            # Text is written from all that is known. A tool has only to wait its turn.
            awaited = groups[-2:-1] if step.action.kind == "tool" else groups[:-1]
            step.depends_on = [each.id for group in awaited for each in group]


def _is_beside(step: DraftStep, group: list[DraftStep]) -> bool:
    if step.goal.follows or step.inputs:
        return False
    if step.action.kind == "tool":
        return all(each.action.kind == "tool" and not each.action.acts for each in (step, *group))
    is_alike = step.task.casefold().split()[:1] == group[-1].task.casefold().split()[:1]
    return is_alike and step.action == group[-1].action
