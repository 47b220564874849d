"""Gives each tool's step its arguments. No value is ever written by a model, only copied."""

import re

from lattice.lir.schema import types_of
from lattice.lir.values import Json, preview
from lattice.planning import questions
from lattice.planning.actions import WRITE
from lattice.planning.arguments import Parameter, Result, is_specific, results_of
from lattice.planning.draft import DraftStep, PlanDraft
from lattice.planning.goals import MAX_INSTRUCTION, Clause
from lattice.planning.mentions import Mention, mentions, stems
from lattice.planning.questions import Asker, Question

_DICTATES = re.compile(r"\b(?:say(?:s|ing)?|that|about)\b|:\s", re.IGNORECASE)


class ArgumentFiller:
    """Fills in the arguments of a draft's steps, from the task or from earlier results."""

    def __init__(self, draft: PlanDraft, asker: Asker) -> None:
        self._draft, self._asker = draft, asker

    async def solve(self, moves: list[DraftStep]) -> None:
        """Copy what the task gives. Take the rest from earlier steps."""
        tools = [move for move in moves if move.action.kind == "tool"]
        for move in tools:
            self._settle_prose(move)
        await self.copy([(move, move.unset, "") for move in tools])
        for move in tools:
            self._free_misplaced_numbers(move)
            for name in move.action.required:
                await self._link(move, _parameter(move, name))
            self._drop_if_repeated(move)

    async def copy(self, wanted: list[tuple[DraftStep, list[str], str]]) -> None:
        """Have the model copy each step's named arguments, given its repair packet if any."""
        asked = [
            (move, self._question(move, names, packet)) for move, names, packet in wanted if names
        ]
        outcomes = await self._asker.ask([question for _, question in asked])
        for (move, question), outcome in zip(asked, outcomes, strict=True):
            for name, value in (outcome.value if outcome.ending == "ok" else {}).items():
                times_used = [*move.args.values()].count(value)
                is_used_up = times_used >= _times_given(value, question.text)
                if _parameter(move, name).takes(value, question.text) and not is_used_up:
                    move.args[name] = _trimmed(value, _parameter(move, name), question.text)

    async def look_up(self, move: DraftStep, name: str) -> DraftStep | None:
        """Add a `read` step whose result has this argument, if the task gives what that needs."""
        parameter = _parameter(move, name)
        for action in () if self._may_be_in_task(move, parameter) else self._draft.actions:
            found = [
                r for r in results_of("", action) if r.fits(parameter) and r.likeness(parameter)
            ]
            if action.kind != "tool" or action.acts or action == move.action or not found:
                continue
            added = await self.prepare(move, action.name)
            given = added.args.values() if added else ()
            if added and not added.missing and all(_is_named(each, move) for each in given):
                move.inputs[name] = f"{added.id}.{found[0].field}".rstrip(".")
                return added
            if added:
                self._remove(added)
        return None

    async def prepare(self, move: DraftStep, tool: str) -> DraftStep | None:
        """Add a call of this tool before the step, about the same thing."""
        action = next((a for a in self._draft.actions if (a.kind, a.name) == ("tool", tool)), None)
        if action is None:
            return None
        added = self._draft.add(action, move.goal, move.task, before=move)
        added.args = {name: move.args[name] for name in action.parameters if name in move.args}
        added.inputs = {key: move.inputs[key] for key in action.parameters if key in move.inputs}
        await self.copy([(added, added.missing, "")])
        return added

    def repeat_where_listed(self) -> None:
        """Add a call for each further set of values that a request lists."""
        for move in [each for each in self._draft.moves if each.args]:
            last = move
            for clause in move.goal.clauses[move.goal.clauses.index(move.goal.request) + 1 :]:
                values = mentions(f"and {clause.text}")
                if _is_listed(clause, values, move) and values == self._unused(move, values):
                    last = self._repeat(move, values, last)

    def flag_unused_values(self) -> None:
        """Flag the steps whose goal has an unused value.

        A value that no step uses may be the right argument, or a step that is missing.
        """
        for move in self._draft.moves:
            values = [each for each in mentions(_text_of(move)) if _is_figure(each)]
            if not move.missing and (unused := self._unused(move, values)):
                self._draft.flag(move, f"no step uses the task's {preview(unused[0].text)}")

    def _question(self, move: DraftStep, names: list[str], packet: str) -> Question:
        """Build the question for these arguments. Only a repair searches the task's material."""
        action, text = move.action, _text_of(move)
        text = f"{text}\n{self._draft.material[:MAX_INSTRUCTION]}".strip() if packet else text
        fields = {name: action.parameters[name] for name in names}
        return questions.arguments(action.identifier, action.purpose, text, fields, packet)

    def _unused(self, move: DraftStep, values: list[Mention]) -> list[Mention]:
        peers = [each for each in self._draft.moves if each.goal is move.goal]
        used = [each.args if each.action.kind == "tool" else each.task for each in peers]
        return [each for each in values if not each.is_in(used)]

    def _repeat(self, move: DraftStep, values: list[Mention], last: DraftStep) -> DraftStep:
        """Add the same call again with the later values, as in "Refund 20 on A-1 and 30 on A-2"."""
        task, args = move.goal.request.text, dict(move.args)
        first = mentions(task)
        swaps = []
        for value in values:
            alike = [each for each in first if each.kind == value.kind]
            names = [name for name in move.args if alike and move.args[name] == alike[0].value]
            is_alone = sum(each.kind == value.kind for each in values) == 1
            if len(alike) != 1 or len(names) != 1 or not is_alone or value.value is None:
                return last
            args[names[0]] = value.value
            swaps.append((alike[0], value))
        for old, new in sorted(swaps, key=lambda swap: -swap[0].start):
            task = task[: old.start] + new.text + task[old.end :]
        again = self._draft.add(move.action, move.goal, task)
        self._draft.moves.insert(self._draft.moves.index(last) + 1, self._draft.moves.pop())
        move.task = move.goal.request.text
        again.args, again.inputs, again.approve = args, dict(move.inputs), move.approve
        for other in self._draft.moves:
            other.depends_on += [again.id] if last.id in other.depends_on else []
        again.depends_on = [last.id]
        if len(swaps) < len(first) and move.action.acts:  # "20 on A and B": each, or in all?
            self._draft.flag(again, f"it shares a value with `{move.id}`")
        return again

    def _settle_prose(self, move: DraftStep) -> None:
        """Fill a tool's one text with the task's quotation or material, or a written result."""
        names = [name for name in move.action.required if _parameter(move, name).is_prose]
        quoted = [each.text for each in mentions(move.goal.facts) if each.kind == "quotation"]
        before = next(self._draft.earlier(move), None)
        if len(names) != 1 or len(quoted) > 1:
            return
        if quoted and " " in quoted[0]:
            move.args[names[0]] = quoted[0]
        elif before and before.action.kind != "tool" and not _DICTATES.search(move.goal.facts):
            move.inputs[names[0]] = _as_text(before)
        elif not before and self._draft.material:
            move.args[names[0]] = self._draft.material

    def _free_misplaced_numbers(self, move: DraftStep) -> None:
        """Drop a number that was copied as an id.

        In "refund 15 on it", the id is an earlier step's, though the model may copy the 15.
        """
        wants_number = any(_parameter(move, name).is_number for name in move.missing)
        numbers = [each.text for each in mentions(_text_of(move)) if each.kind == "number"]
        if wants_number and move.goal.request.points_back:
            given = {name for each in self._draft.earlier(move) for name in each.args}
            move.args = {
                name: value
                for name, value in move.args.items()
                if name not in given or value not in numbers
            }

    def _may_be_in_task(self, move: DraftStep, parameter: Parameter) -> bool:
        """Say whether the task has an unused number, so that no other may stand in for it."""
        numbers = [each for each in mentions(_text_of(move)) if each.kind == "number"]
        return parameter.is_number and any(map(_is_figure, self._unused(move, numbers)))

    async def _link(self, move: DraftStep, parameter: Parameter) -> None:
        """Use an earlier step's value for an argument that is missing, or is mere words."""
        name, earlier = parameter.name, list(self._draft.earlier(move))
        is_vague = name in move.args and parameter.is_vague(move.args[name], move.goal.facts)
        if (name not in move.missing and not is_vague) or self._may_be_in_task(move, parameter):
            return
        results = [r for each in earlier for r in results_of(each.id, each.action)]
        fitting = [each for each in results if each.fits(parameter)]
        givers = [each for each in earlier if name in each.args | each.inputs]
        said = stems(move.goal.request.text)
        alike = [each for each in fitting if each.likeness(parameter)]
        named = [each for each in fitting if stems(each.field) and stems(each.field) <= said]
        if parameter.is_prose:
            self._write(move, name, earlier)
        elif givers and not parameter.is_number:  # An amount is never carried to another call.
            self._inherit(move, name, givers)
        elif alike or named:
            self._take_likeliest(move, parameter, alike or named)
        elif fitting and not is_vague and not parameter.is_email:
            await self._ask_for_source(move, parameter, fitting)

    def _inherit(self, move: DraftStep, name: str, givers: list[DraftStep]) -> None:
        nearest = givers[0]
        move.args.pop(name, None)
        if name in nearest.inputs:
            move.inputs[name] = nearest.inputs[name]
        else:
            move.args[name] = nearest.args[name]
        if any(each.args.get(name) != nearest.args.get(name) for each in givers):
            self._draft.flag(move, f"its `{name}` could be that of several earlier steps")

    def _take_likeliest(self, move: DraftStep, wanted: Parameter, results: list[Result]) -> None:
        scores = [each.likeness(wanted) for each in results]
        move.args.pop(wanted.name, None)
        move.inputs[wanted.name] = results[scores.index(max(scores))].path
        if scores.count(max(scores)) > 1:
            self._draft.flag(move, f"its `{wanted.name}` could be one of several earlier results")

    async def _ask_for_source(
        self, move: DraftStep, wanted: Parameter, results: list[Result]
    ) -> None:
        sources = {each.path: each.field or each.action.purpose for each in results}
        question = questions.which_source(_text_of(move), wanted.name, sources)
        (outcome,) = await self._asker.ask([question])
        if outcome.ending == "ok" and outcome.value:
            move.inputs[wanted.name] = outcome.value["id"]
            self._draft.flag(move, f"its `{wanted.name}` is taken to be `{outcome.value['id']}`")

    def _write(self, move: DraftStep, name: str, earlier: list[DraftStep]) -> None:
        if earlier and earlier[0].action.kind != "tool":
            move.inputs[name] = _as_text(earlier[0])
        else:
            task = f"Write only the {name} for this: {move.task}"
            move.inputs[name] = self._draft.add(WRITE, move.goal, task, before=move).id

    def _drop_if_repeated(self, move: DraftStep) -> None:
        """Drop a repeated `read` call, as in "Look up A-1 and tell me what it cost"."""
        for other in self._draft.earlier(move):
            if (other.action, other.args, other.inputs) == (move.action, move.args, move.inputs):
                if move.action.acts:
                    self._draft.flag(move, f"it makes the same call as `{other.id}`")
                elif not move.missing:
                    self._remove(move)
                return
            if other.action.acts:
                return

    def _remove(self, move: DraftStep) -> None:
        self._draft.moves.remove(move)
        for other in self._draft.moves:
            other.depends_on = [each for each in other.depends_on if each != move.id]


def _parameter(move: DraftStep, name: str) -> Parameter:
    return Parameter(name, move.action.parameters[name])


def _text_of(move: DraftStep) -> str:
    return move.goal.facts[:MAX_INSTRUCTION]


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


def _is_listed(clause: Clause, values: list[Mention], move: DraftStep) -> bool:
    """Say whether a clause only lists more values for the same request."""
    request = move.goal.request
    words = stems(clause.text) - stems(" ".join(each.text for each in values))
    return bool(values) and clause.sentence == request.sentence and words <= stems(request.text)


def _is_figure(mention: Mention) -> bool:
    """Say whether a mention is neither a name nor a number in words, which are often just prose."""
    return mention.kind != "name" and not (mention.kind == "number" and mention.text.isalpha())


def _is_named(value: Json, move: DraftStep) -> bool:
    """Say whether the task names this value. A capital counts even at the start of the text."""
    return value in move.args.values() or is_specific(value, f"for {move.goal.facts}")


def _as_text(move: DraftStep) -> str:
    is_text = types_of(move.action.signature.result) == {"string"}
    return move.id if is_text else f"string({move.id})"
