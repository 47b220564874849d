"""Gives each tool's step its arguments. No value is ever written by a model, only copied."""

import re

from lattice.lir.schema import types_of
from lattice.lir.values import Json, preview
from lattice.planning import questions
from lattice.planning.actions import WRITE
from lattice.planning.arguments import EarlierResult, Parameter, is_specific, results_of
from lattice.planning.draft import DraftStep, PlanDraft
from lattice.planning.goals import MAX_INSTRUCTION, Clause
from lattice.planning.mentions import Mention, mentions, stems
from lattice.planning.questions import Asker, PlannerQuestion

_DICTATES = re.compile(r"\b(?:say(?:s|ing)?|that|about)\b|:\s", re.IGNORECASE)


class ArgumentFiller:
    """Fills in the arguments of a draft's steps, from the task or from earlier results."""

    def __init__(self, draft: PlanDraft, asker: Asker) -> None:
        self._draft, self._asker = draft, asker

    async def solve(self, steps: list[DraftStep]) -> None:
        """Copy what the task gives. Take the rest from earlier steps."""
        tools = [step for step in steps if step.action.kind == "tool"]
        for step in tools:
            self._settle_prose(step)
        await self.copy([(step, step.unset, "") for step in tools])
        for step in tools:
            self._free_misplaced_numbers(step)
            for name in step.action.required:
                await self._link(step, _parameter(step, name))
            self._drop_if_repeated(step)

    async def copy(self, wanted: list[tuple[DraftStep, list[str], str]]) -> None:
        """Have the model copy each step's named arguments, given its repair packet if any."""
        asked = [
            (step, self._question(step, names, packet)) for step, names, packet in wanted if names
        ]
        outcomes = await self._asker.ask([question for _, question in asked])
        for (step, question), outcome in zip(asked, outcomes, strict=True):
            for name, value in (outcome.value if outcome.ending == "ok" else {}).items():
                times_used = [*step.args.values()].count(value)
                is_used_up = times_used >= _times_given(value, question.text)
                if _parameter(step, name).takes(value, question.text) and not is_used_up:
                    step.args[name] = _trimmed(value, _parameter(step, name), question.text)

    async def look_up(self, step: DraftStep, name: str) -> DraftStep | None:
        """Add a `read` step whose result has this argument, if the task gives what that needs."""
        parameter = _parameter(step, name)
        for action in () if self._may_be_in_task(step, parameter) else self._draft.actions:
            found = [
                r for r in results_of("", action) if r.fits(parameter) and r.likeness(parameter)
            ]
            if action.kind != "tool" or action.acts or action == step.action or not found:
                continue
            added = await self.prepare(step, action.name)
            given = added.args.values() if added else ()
            if added and not added.missing and all(_is_named(each, step) for each in given):
                step.inputs[name] = f"{added.id}.{found[0].field}".rstrip(".")
                return added
            if added:
                self._remove(added)
        return None

    async def prepare(self, step: DraftStep, tool: str) -> DraftStep | None:
        """Add a call of this tool before the step, about the same thing."""
        action = next((a for a in self._draft.actions if (a.kind, a.name) == ("tool", tool)), None)
        if action is None:
            return None
        added = self._draft.add(action, step.goal, step.task, before=step)
        added.args = {name: step.args[name] for name in action.parameters if name in step.args}
        added.inputs = {key: step.inputs[key] for key in action.parameters if key in step.inputs}
        await self.copy([(added, added.missing, "")])
        return added

    def repeat_where_listed(self) -> None:
        """Add a call for each further set of values that a request lists."""
        for step in [each for each in self._draft.steps if each.args]:
            last = step
            for clause in step.goal.clauses[step.goal.clauses.index(step.goal.request) + 1 :]:
                values = mentions(f"and {clause.text}")
                if _is_listed(clause, values, step) and values == self._unused(step, values):
                    last = self._repeat(step, values, last)

    def flag_unused_values(self) -> None:
        """Flag the steps whose goal has an unused value.

        A value that no step uses may be the right argument, or a step that is missing.
        """
        for step in self._draft.steps:
            values = [each for each in mentions(_text_of(step)) if _is_figure(each)]
            if not step.missing and (unused := self._unused(step, values)):
                self._draft.flag(step, f"no step uses the task's {preview(unused[0].text)}")

    def _question(self, step: DraftStep, names: list[str], packet: str) -> PlannerQuestion:
        """Build the question for these arguments. Only a repair searches the task's material."""
        action, text = step.action, _text_of(step)
        text = f"{text}\n{self._draft.material[:MAX_INSTRUCTION]}".strip() if packet else text
        fields = {name: action.parameters[name] for name in names}
        return questions.arguments(action.identifier, action.purpose, text, fields, packet)

    def _unused(self, step: DraftStep, values: list[Mention]) -> list[Mention]:
        peers = [each for each in self._draft.steps if each.goal is step.goal]
        used = [each.args if each.action.kind == "tool" else each.task for each in peers]
        return [each for each in values if not each.is_in(used)]

    def _repeat(self, step: DraftStep, values: list[Mention], last: DraftStep) -> DraftStep:
        """Add the same call again with the later values, as in "Refund 20 on A-1 and 30 on A-2"."""
        task, args = step.goal.request.text, dict(step.args)
        first = mentions(task)
        swaps = []
        for value in values:
            alike = [each for each in first if each.kind == value.kind]
            names = [name for name in step.args if alike and step.args[name] == alike[0].value]
            is_alone = sum(each.kind == value.kind for each in values) == 1
            if len(alike) != 1 or len(names) != 1 or not is_alone or value.value is None:
                return last
            args[names[0]] = value.value
            swaps.append((alike[0], value))
        for old, new in sorted(swaps, key=lambda swap: -swap[0].start):
            task = task[: old.start] + new.text + task[old.end :]
        again = self._draft.add(step.action, step.goal, task)
        self._draft.steps.insert(self._draft.steps.index(last) + 1, self._draft.steps.pop())
        step.task = step.goal.request.text
        again.args, again.inputs, again.approve = args, dict(step.inputs), step.approve
        for other in self._draft.steps:
            other.depends_on += [again.id] if last.id in other.depends_on else []
        again.depends_on = [last.id]
        if len(swaps) < len(first) and step.action.acts:  # "20 on A and B": each, or in all?
            self._draft.flag(again, f"it shares a value with `{step.id}`")
        return again

    def _settle_prose(self, step: DraftStep) -> None:
        """Fill a tool's one text with the task's quotation or material, or a written result."""
        names = [name for name in step.action.required if _parameter(step, name).is_prose]
        quoted = [each.text for each in mentions(step.goal.facts) if each.kind == "quotation"]
        before = next(self._draft.earlier(step), None)
        if len(names) != 1 or len(quoted) > 1:
            return
        if quoted and " " in quoted[0]:
            step.args[names[0]] = quoted[0]
        elif before and before.action.kind != "tool" and not _DICTATES.search(step.goal.facts):
            step.inputs[names[0]] = _as_text(before)
        elif not before and self._draft.material:
            step.args[names[0]] = self._draft.material

    def _free_misplaced_numbers(self, step: DraftStep) -> None:
        """Drop a number that was copied as an id.

        In "refund 15 on it", the id is an earlier step's, though the model may copy the 15.
        """
        wants_number = any(_parameter(step, name).is_number for name in step.missing)
        numbers = [each.text for each in mentions(_text_of(step)) if each.kind == "number"]
        if wants_number and step.goal.request.points_back:
            given = {name for each in self._draft.earlier(step) for name in each.args}
            step.args = {
                name: value
                for name, value in step.args.items()
                if name not in given or value not in numbers
            }

    def _may_be_in_task(self, step: DraftStep, parameter: Parameter) -> bool:
        """Say whether the task has an unused number that may be this argument."""
        numbers = [each for each in mentions(_text_of(step)) if each.kind == "number"]
        return parameter.is_number and any(map(_is_figure, self._unused(step, numbers)))

    async def _link(self, step: DraftStep, parameter: Parameter) -> None:
        """Take an argument from an earlier step, if it is missing or is a vague phrase."""
        name, earlier = parameter.name, list(self._draft.earlier(step))
        is_vague = name in step.args and parameter.is_vague(step.args[name], step.goal.facts)
        if (name not in step.missing and not is_vague) or self._may_be_in_task(step, parameter):
            return
        results = [r for each in earlier for r in results_of(each.id, each.action)]
        fitting = [each for each in results if each.fits(parameter)]
        givers = [each for each in earlier if name in each.args | each.inputs]
        said = stems(step.goal.request.text)
        alike = [each for each in fitting if each.likeness(parameter)]
        named = [each for each in fitting if stems(each.field) and stems(each.field) <= said]
        if parameter.is_prose:
            self._write(step, name, earlier)
        elif givers and not parameter.is_number:  # An amount is never carried to another call.
            self._inherit(step, name, givers)
        elif alike or named:
            self._take_likeliest(step, parameter, alike or named)
        elif fitting and not is_vague and not parameter.is_email:
            await self._ask_for_source(step, parameter, fitting)

    def _inherit(self, step: DraftStep, name: str, givers: list[DraftStep]) -> None:
        nearest = givers[0]
        step.args.pop(name, None)
        if name in nearest.inputs:
            step.inputs[name] = nearest.inputs[name]
        else:
            step.args[name] = nearest.args[name]
        if any(each.args.get(name) != nearest.args.get(name) for each in givers):
            self._draft.flag(step, f"its `{name}` could be that of several earlier steps")

    def _take_likeliest(
        self, step: DraftStep, wanted: Parameter, results: list[EarlierResult]
    ) -> None:
        scores = [each.likeness(wanted) for each in results]
        step.args.pop(wanted.name, None)
        step.inputs[wanted.name] = results[scores.index(max(scores))].path
        if scores.count(max(scores)) > 1:
            self._draft.flag(step, f"its `{wanted.name}` could be one of several earlier results")

    async def _ask_for_source(
        self, step: DraftStep, wanted: Parameter, results: list[EarlierResult]
    ) -> None:
        sources = {each.path: each.field or each.action.purpose for each in results}
        question = questions.which_source(_text_of(step), wanted.name, sources)
        (outcome,) = await self._asker.ask([question])
        if outcome.ending == "ok" and outcome.value:
            step.inputs[wanted.name] = outcome.value["id"]
            self._draft.flag(step, f"its `{wanted.name}` is taken to be `{outcome.value['id']}`")

    def _write(self, step: DraftStep, name: str, earlier: list[DraftStep]) -> None:
        if earlier and earlier[0].action.kind != "tool":
            step.inputs[name] = _as_text(earlier[0])
        else:
            task = f"Write only the {name} for this: {step.task}"
            step.inputs[name] = self._draft.add(WRITE, step.goal, task, before=step).id

    def _drop_if_repeated(self, step: DraftStep) -> None:
        """Drop a repeated `read` call, as in "Look up A-1 and tell me what it cost"."""
        for other in self._draft.earlier(step):
            if (other.action, other.args, other.inputs) == (step.action, step.args, step.inputs):
                if step.action.acts:
                    self._draft.flag(step, f"it makes the same call as `{other.id}`")
                elif not step.missing:
                    self._remove(step)
                return
            if other.action.acts:
                return

    def _remove(self, step: DraftStep) -> None:
        self._draft.steps.remove(step)
        for other in self._draft.steps:
            other.depends_on = [each for each in other.depends_on if each != step.id]


def _parameter(step: DraftStep, name: str) -> Parameter:
    return Parameter(name, step.action.parameters[name])


def _text_of(step: DraftStep) -> str:
    return step.goal.facts[:MAX_INSTRUCTION]


def _times_given(value: Json, text: str) -> float:
    """Count a value's mentions, each of which fills one argument. A choice has no limit."""
    return sum(each.value == value for each in mentions(text)) or float("inf")


def _trimmed(value: Json, parameter: Parameter, text: str) -> Json:
    """Cut a copy such as "order A-1" or "to kim@example.com" down to its value."""
    if not isinstance(value, str) or parameter.is_prose:
        return value
    inside = [each for each in mentions(text) if each.is_in(value)]
    is_plain = len(inside) == 1 and inside[0].kind in ("code", "address", "quotation")
    return inside[0].text if is_plain and value in text else value


def _is_listed(clause: Clause, values: list[Mention], step: DraftStep) -> bool:
    """Say whether a clause only lists more values for the same request."""
    request = step.goal.request
    words = stems(clause.text) - stems(" ".join(each.text for each in values))
    return bool(values) and clause.sentence == request.sentence and words <= stems(request.text)


def _is_figure(mention: Mention) -> bool:
    """Say whether a mention is neither a name nor a number in words, which are often just prose."""
    return mention.kind != "name" and not (mention.kind == "number" and mention.text.isalpha())


def _is_named(value: Json, step: DraftStep) -> bool:
    """Say whether the task names this value. A capital counts even at the start of the text."""
    return value in step.args.values() or is_specific(value, f"for {step.goal.facts}")


def _as_text(step: DraftStep) -> str:
    is_text = types_of(step.action.signature.result) == {"string"}
    return step.id if is_text else f"string({step.id})"
