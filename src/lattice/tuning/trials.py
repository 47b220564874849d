"""Runs labelled rows through the ordinary engine, as a dry run in a journal of its own.

So only `read` tools are called, no person is asked, and nothing is left behind.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from lattice.contracts import events
from lattice.contracts.event_codec import decode
from lattice.contracts.heads import Guess
from lattice.contracts.outcomes import Outcome
from lattice.contracts.runs import RunRecord
from lattice.interpreter.scope import SKIPPED, UNKNOWN, NotKnown
from lattice.lir.expressions import Expression, terms
from lattice.lir.nodes import Human, LlmNode
from lattice.lir.program import Program
from lattice.lir.values import Json
from lattice.runtime.reading.history import without_items
from lattice.service import MODEL_CLASSES, Caps, Run, Runnable, Service
from lattice.service.past_runs import PastRun
from lattice.tuning.data import Case
from lattice.tuning.fields import Field, Values, key_of, leaves_of, name_of, value_at
from lattice.tuning.targets import targets_of

RUNGS = ("learned", *MODEL_CLASSES)


Ending: TypeAlias = Literal["answered", "unsure", "failed"]


@dataclass(slots=True)
class StepTrace:
    """What one LLM step was given, and what came of it."""

    outcome: Outcome
    input: Json
    guess: Guess | None = None
    model_calls: int = 0


@dataclass(slots=True)
class Trial:
    """One labelled row, its run, and how the output compares with what was expected."""

    case: Case
    run: Run
    steps: dict[str, StepTrace]
    """The LLM steps that ended, by step."""
    ending: Ending = "answered"
    error: str | None = None
    answers: Values = field(default_factory=dict)
    """Those of the case's fields that the output gave."""
    wrong: list[Field] = field(default_factory=list)
    """Those that it did not give as expected."""
    unknown: list[Field] = field(default_factory=list)
    """Those that come from a call which is not made here. They are not scored."""

    def steps_of(self, path: str) -> list[StepTrace]:
        """Return the steps of one node. In a MAP or a LOOP it has several."""
        return [self.steps[step] for step in sorted(self.steps) if without_items(step) == path]

    @property
    def is_right(self) -> bool:
        return bool(self.answers) and not self.wrong

    @property
    def confidence(self) -> float | None:
        """Return the confidence of the least confident step."""
        stated = (each.outcome.confidence for each in self.steps.values())
        return min((each for each in stated if each is not None), default=None)

    @property
    def rung(self) -> str | None:
        """Return the highest rung that gave an answer or a candidate."""
        reached = (each.outcome.rung for each in self.steps.values())
        return max(filter(None, reached), key=RUNGS.index, default=None)


class TrialRunner:
    """Runs cases on a dry-run service, and scores them. The caps hold over all that it runs."""

    def __init__(self, service: Service, caps: Caps) -> None:
        self.is_capped = False
        self._batch = service.trials.batch(caps)

    @property
    def nanos(self) -> int:
        """Return all that was spent, including on rows that a cap cut off."""
        return self._batch.nanos

    async def run(
        self,
        runnable: Runnable,
        cases: Sequence[Case],
        *,
        concurrency: int | None = None,
        on_row: Callable[[Trial], None] = lambda _: None,
    ) -> list[Trial]:
        """Return the trials in order, up to the first row that a cap stops.

        Later rows that cost nothing are dropped too: they are the easy ones, and would flatter.
        """
        scorer, is_cut, remaining = _Scorer(runnable.program), False, iter(cases)
        trials: list[Trial] = []
        inputs = (case.input for case in cases)
        async with aclosing(self._batch.run(runnable, inputs, concurrency)) as ended:
            async for ran in ended:
                is_cut = is_cut or ran is None
                if ran and not is_cut:
                    trials.append(scorer.trial(next(remaining), *ran))
                    on_row(trials[-1])
        self.is_capped |= is_cut
        return trials


class _Scorer:
    """Compares a finished run with its case's expected output."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._nodes = dict(program.graph.walk())
        self._leaves = leaves_of(program.graph.output_schema)
        self._parts = {each: _part_of(program.graph.output.term, each) for each in self._leaves}
        self._givers: defaultdict[Field, list[str]] = defaultdict(list)
        for target in targets_of(program):
            for each in target.places:
                self._givers[each].append(target.step)

    def trial(self, case: Case, record: RunRecord, run: Run, heard: list[events.Event]) -> Trial:
        past = PastRun(self._program, record, heard)
        trial = Trial(case, run, dict(self._traces(past, heard)))
        if run.status != "completed":
            step = past.outcomes.get(run.error_step or "", SKIPPED)
            trial.ending = "unsure" if run.is_unsure or step.ending == "unsure" else "failed"
            trial.error, trial.wrong = run.error, list(case.expected)
            return trial
        for each, expected in case.expected.items():
            part, rest = self._parts[each]
            try:
                answer = trial.answers[each] = value_at(past.evaluate(part), rest)
            except NotKnown as unknown:
                self._without_answer(trial, each, self._nodes.get(next(iter(unknown.args), "")))
                continue
            # A null that stands in for no answer is not right, even where null is expected.
            is_unanswered = key_of(answer) == "null" and _end_like_steps(trial, self._givers[each])
            if is_unanswered or not self._leaves[each].same(expected, answer):
                trial.wrong.append(each)
        if not trial.answers and trial.ending == "answered":
            names = ", ".join(f"`{name_of(each)}`" for each in trial.unknown)
            trial.ending, trial.error = "failed", f"{names} comes from a call that is not made here"
        return trial

    def _without_answer(self, trial: Trial, field: Field, cause: object) -> None:
        corrected = [cause.corrects] if isinstance(cause, Human) and cause.corrects else []
        if not _end_like_steps(trial, [*self._givers[field], *corrected]):
            if not isinstance(cause, Human):
                trial.unknown.append(field)
                return
            trial.ending, trial.error = "unsure", f"`{cause.id}` would ask a person"
        trial.wrong.append(field)

    def _traces(self, past: PastRun, heard: list[events.Event]) -> Iterator[tuple[str, StepTrace]]:
        traces = {
            step: StepTrace(outcome, past.input_of(step))
            for step, outcome in past.outcomes.items()
            if isinstance(self._nodes.get(without_items(step)), LlmNode)
            and outcome not in (SKIPPED, UNKNOWN)
        }
        for event in heard:
            if (trace := traces.get(event.step)) is None:
                continue
            payload = decode(event)
            trace.model_calls += isinstance(payload, events.ModelCallStarted)
            if isinstance(payload, events.EffectPerformed) and isinstance(payload.result, Guess):
                trace.guess = payload.result
        yield from traces.items()


def _end_like_steps(trial: Trial, steps: list[str]) -> bool:
    """Mark the trial unsure or failed if none of these steps gave an answer, and say if so."""
    ended = {step: trial.steps[step].outcome for step in steps if step in trial.steps}
    if not ended or any(each.ending == "ok" for each in ended.values()):
        return False
    step, outcome = ended.popitem()
    trial.ending = "unsure" if outcome.ending == "unsure" else "failed"
    trial.error = f"{outcome.code} at `{step}`: {outcome.message}"
    return True


def _part_of(output: terms.Term, field: Field) -> tuple[Expression, Field]:
    """Return the smallest part of the output expression that holds the field."""
    while field and isinstance(output, terms.Record) and field[0] in output.names:
        output, field = output.items[output.names.index(field[0])], field[1:]
    return Expression(text=name_of(field), term=output), field
