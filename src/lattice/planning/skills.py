"""Plans that succeeded, kept with blanks where their task had values.

A skill is found by its task's wording: the same words in the same order, around values of the same
kinds. Nearness of meaning is not enough, as "refund A-1" is very near to "do not refund A-1". A
plan is kept only if each of its values can be traced to the task, so none can outlive it.
"""

import re
from collections.abc import Iterator

from lattice.lir.errors import UsageError
from lattice.lir.values import Json, digest
from lattice.planning.mentions import Mention, mentions
from lattice.planning.plan import Plan
from lattice.planning.steps import Origin, Step
from lattice.service import (
    ScopedMemory,
    Service,
)

VERSION = 1
SCOPE = "lattice/skills"
MAX_TASK_CHARACTERS = 2_000

_TOKEN = re.compile(r"\w+|[^\w\s]")
_FILLER = frozenset({"please", "kindly", "the", "a", "an", "thanks", "!", ".", ","})


class _Untraceable(Exception):
    """Raised when a plan's value does not match exactly one value in its task."""


async def propose(service: Service, plan: Plan, run_id: str) -> None:
    """Store a plan that becomes a skill once this run has completed, in any process."""
    if not _is_eligible(plan.task) or (plan.origin and plan.origin.strategy == "no_model"):
        return
    try:
        skill = _Blanks(plan.task).skill_of(plan)
    except _Untraceable:
        return
    await confirm(service, plan.task)
    await _memory(service).set(f"trial:{_key(plan.task)}", skill | {"run_id": run_id})


async def confirm(service: Service, task: str) -> None:
    """Make a skill of the plan that is on trial for this task, if its run has completed."""
    if not _is_eligible(task):
        return
    memory, key = _memory(service), _key(task)
    trial = await memory.get(f"trial:{key}")
    run = trial and service.runs.lookup(trial["run_id"])
    if run and run.status == "completed":
        await memory.set(key, trial, text=task)
        await memory.delete(f"trial:{key}")


async def recall(service: Service, task: str) -> Plan | None:
    """Return the skill for a task, with its values filled in. It has still to be proved."""
    if not _is_eligible(task):
        return None
    await confirm(service, task)
    if (skill := await _memory(service).get(_key(task))) is None:
        return None
    if skill["skill"] > VERSION:
        problem = "the skill for this task was kept by a newer Lattice"
        raise UsageError(problem, fix="upgrade, or plan it afresh", code="newer_format")
    values = mentions(task)
    if any(values[int(place)].text != text for place, text in skill["fixed"].items()):
        return None
    try:
        steps = [
            step | {key: _filled(step[key], values) for key in ("task", "args")}
            for step in skill["steps"]
        ]
    except _Untraceable:
        return None
    note = f"The steps are those of {skill['run_id']}, which succeeded, with this task's values."
    origin = Origin(strategy="skill", complexity=len(steps))
    return Plan(task=task, steps=steps, notes=[note], origin=origin)


def _memory(service: Service) -> ScopedMemory:
    return service.workflows.bindings.memory.scope(SCOPE)


def _is_eligible(task: str) -> bool:
    return 0 < len(task) <= MAX_TASK_CHARACTERS


def _key(task: str) -> str:
    wording: list[Json] = []
    at = 0
    for each in mentions(task):
        # An id's letters tell what it names: "look up A-1" and "look up INV-1" differ.
        shape = re.sub(r"\d+", "0", each.text) if each.kind == "code" else "@" in each.text
        wording += [*_words(task[at : each.start]), [each.kind, shape]]
        at = each.end
    return digest([*wording, *_words(task[at:])])


def _words(text: str) -> Iterator[str]:
    return (word for word in _TOKEN.findall(text.casefold()) if word not in _FILLER)


class _Blanks:
    """Rewrites a plan with each of its task's values replaced by that value's place."""

    def __init__(self, task: str) -> None:
        self._task, self._values = task, mentions(task)
        self._free: set[int] = set()
        """The values that reach a step. The others may have steered the plan, so must not vary."""

    def skill_of(self, plan: Plan) -> dict[str, Json]:
        repairs = plan.origin.repairs if plan.origin else ()
        # Whether a policy wants an approval depends on the values, so the next proof decides.
        for_policy = {each.step for each in repairs if each.code == "approval"}
        steps = [self._step(step, step.id in for_policy) for step in plan.steps]
        fixed = {str(n): each.text for n, each in enumerate(self._values) if n not in self._free}
        return {"skill": VERSION, "fixed": fixed, "steps": steps}

    def _step(self, step: Step, drops_approval: bool) -> dict[str, Json]:
        kept = step.replace(approve=not drops_approval and step.approve)
        args = self._argument(step.args, step)
        task = self._text(step.task, is_used=not step.tool)
        return kept.model_dump(mode="json", exclude_defaults=True) | {"args": args, "task": task}

    def _argument(self, value: Json, step: Step) -> Json:
        if isinstance(value, dict):
            return {"fields": {name: self._argument(each, step) for name, each in value.items()}}
        if isinstance(value, list):
            return {"items": [self._argument(each, step) for each in value]}
        if isinstance(value, bool | None):
            return {"constant": value}
        if places := [n for n, each in enumerate(self._values) if each.value == value]:
            self._free.add(place := self._one_of(places, step))
            return {"value": place}
        if not isinstance(value, str) or value.casefold() not in self._task.casefold():
            raise _Untraceable
        return self._text(value, is_used=True)

    def _one_of(self, places: list[int], step: Step) -> int:
        if len(places) > 1 and self._task.count(step.task) == 1:
            start = self._task.index(step.task)
            places = [n for n in places if 0 <= self._values[n].start - start < len(step.task)]
        if len(places) != 1:
            raise _Untraceable
        return places[0]

    def _text(self, text: str, *, is_used: bool) -> Json:
        start = self._task.find(text)
        if start < 0 or self._task.count(text) > 1:
            return self._reworded(text, is_used)
        parts: list[str | int] = []
        at, end = start, start + len(text)
        for place, each in enumerate(self._values):
            if each.end <= start or each.start >= end:
                continue
            if each.start < start or each.end > end:
                raise _Untraceable
            # A capital may only mark the verb, as in "Please Translate this".
            is_verb = each.kind == "name" and not any(_words(self._task[start : each.start]))
            self._free |= {place} if is_used and not is_verb else set()
            parts += [self._task[at : each.start], place]
            at = each.end
        return {"text": [*parts, self._task[at:end]]}

    def _reworded(self, text: str, is_used: bool) -> Json:
        """Put blanks in text that is not one stretch of the task. Each value must be the task's."""
        parts: list[str | int] = []
        at = 0
        for each in mentions(text):
            places = [n for n, value in enumerate(self._values) if value.text == each.text]
            if len(places) != 1:
                raise _Untraceable
            self._free |= set(places) if is_used and each.kind != "name" else set()
            parts += [text[at : each.start], *places]
            at = each.end
        parts.append(text[at:])
        rest = " ".join(part for part in parts if isinstance(part, str)).casefold()
        if any(each.text.casefold() in rest for each in self._values):
            raise _Untraceable
        return {"text": parts}


def _filled(blank: Json, values: list[Mention]) -> Json:
    match blank:
        case {"fields": fields}:
            return {name: _filled(each, values) for name, each in fields.items()}
        case {"items": items}:
            return [_filled(each, values) for each in items]
        case {"text": parts}:
            return "".join(part if isinstance(part, str) else values[part].text for part in parts)
        case {"value": place}:
            if (value := values[place].value) is None:
                raise _Untraceable
            return value
    return blank["constant"]
