"""Runs labelled rows through the ordinary engine, as a dry run in a journal of its own.

So only `read` tools are called, no person is asked, and nothing is left behind.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from lattice.contracts import events
from lattice.contracts.event_codec import decode
from lattice.contracts.heads import Guess
from lattice.contracts.journal import BatchRecord, RunRecord
from lattice.contracts.outcomes import Outcome
from lattice.interpreter.scope import SKIPPED, UNKNOWN, NotKnown
from lattice.lir.expressions import Expression, terms
from lattice.lir.nodes import Human, LlmNode
from lattice.lir.program import Program
from lattice.lir.values import Json
from lattice.runtime.actions.batches import default_concurrency
from lattice.runtime.actions.ordering import in_order
from lattice.runtime.actions.starting import NO_CAPS, Caps, new_run
from lattice.runtime.driving.engine import Engine, new_id
from lattice.runtime.reading.history import History, without_items
from lattice.runtime.reading.runs import Run, run_of
from lattice.runtime.setup.bindings import MODEL_CLASSES
from lattice.runtime.setup.checking import Runnable
from lattice.tuning.data import Case
from lattice.tuning.fields import Field, Values, key_of, leaves_of, name_of, value_at
from lattice.tuning.past_runs import PastRun
from lattice.tuning.targets import targets_of

RUNGS = ("learned", *MODEL_CLASSES)

_LOOK_AHEAD = 8

Ending: TypeAlias = Literal["answered", "unsure", "failed"]


@dataclass(slots=True)
class StepTrace:
    outcome: Outcome
    input: Json
    guess: Guess | None = None
    model_calls: int = 0


@dataclass(slots=True)
class Trial:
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
        """Those of one node. In a MAP or a LOOP it has several."""
        return [self.steps[step] for step in sorted(self.steps) if without_items(step) == path]

    @property
    def is_right(self) -> bool:
        return bool(self.answers) and not self.wrong

    @property
    def confidence(self) -> float | None:
        """That of the least confident step."""
        stated = (each.outcome.confidence for each in self.steps.values())
        return min((each for each in stated if each is not None), default=None)

    @property
    def rung(self) -> str | None:
        """The highest that gave an answer or a candidate."""
        reached = (each.outcome.rung for each in self.steps.values())
        return max(filter(None, reached), key=RUNGS.index, default=None)


class Bench:
    """Runs cases and judges them. The engine must be a dry-run one.

    The caps hold over all that is run here.
    """

    def __init__(self, engine: Engine, caps: Caps = NO_CAPS) -> None:
        self.is_capped = False
        self.nanos = 0
        """All that was spent, on rows that a cap cut off too."""
        self._engine = engine
        self._caps = caps
        self._batch = BatchRecord(new_id("batch"), "", "", "", "", [], time.time())
        self._events: defaultdict[str, list[events.Event]] = defaultdict(list)
        caps.apply_to(self._batch)
        engine.listeners.append(self._hear)

    async def run(
        self,
        runnable: Runnable,
        cases: Sequence[Case],
        *,
        concurrency: int | None = None,
        on_row: Callable[[Trial], None] = lambda _: None,
    ) -> list[Trial]:
        """In order, up to the first row that a cap stops.

        Later rows that cost nothing are dropped too: they are the easy ones, and would flatter.
        """
        engine, judge = self._engine, _Judge(runnable.program)
        self._caps.require_prices(runnable)
        if engine.journal.batches.get(self._batch.batch_id) is None:
            engine.keep(runnable.program)
            self._batch.program = runnable.program.hash
            engine.journal.batches.save(self._batch)
        concurrency = concurrency or default_concurrency(runnable)
        slots = asyncio.Semaphore(concurrency)
        trials: list[Trial] = []
        is_cut = is_spent = False

        async def try_row(case: Case) -> Trial | None:
            nonlocal is_spent
            await slots.acquire()
            trial = None if is_spent else await trial_of(case)
            # A run that the shared cap stops names the batch; one past its own budget does not.
            if trial and self._batch.batch_id in (trial.run.error or ""):
                is_spent, trial = True, None
            slots.release()  # Not after an error, such as a bad key, that every row would meet.
            return trial

        async def trial_of(case: Case) -> Trial:
            record = new_run(runnable, case.input)
            record.batch_id, record.allow_effects = self._batch.batch_id, False
            engine.drive(runnable, engine.add(runnable, record), History())
            record = await engine.settled(record.run_id)
            heard = self._events.pop(record.run_id, [])
            return judge.trial(case, record, run_of(record, engine.journal), heard)

        jobs = (try_row(case) for case in cases if not is_spent)
        async with aclosing(in_order(jobs, concurrency * _LOOK_AHEAD)) as ended:
            async for trial in ended:
                is_cut = is_cut or trial is None
                if trial and not is_cut:
                    trials.append(trial)
                    on_row(trial)
        self.is_capped |= is_cut
        return trials

    def _hear(self, event: events.Event) -> None:
        payload = decode(event)
        if isinstance(payload, events.CallEnded) and payload.used:
            self.nanos += payload.used.nanos
        elif isinstance(
            payload, events.StepEnded | events.EffectPerformed | events.ModelCallStarted
        ):
            self._events[event.run_id].append(event)


class _Judge:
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
            is_unanswered = key_of(answer) == "null" and _blame(trial, self._givers[each])
            if is_unanswered or not self._leaves[each].same(expected, answer):
                trial.wrong.append(each)
        if not trial.answers and trial.ending == "answered":
            names = ", ".join(f"`{name_of(each)}`" for each in trial.unknown)
            trial.ending, trial.error = "failed", f"{names} comes from a call that is not made here"
        return trial

    def _without_answer(self, trial: Trial, field: Field, cause: object) -> None:
        corrected = [cause.corrects] if isinstance(cause, Human) and cause.corrects else []
        if not _blame(trial, [*self._givers[field], *corrected]):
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


def _blame(trial: Trial, steps: list[str]) -> bool:
    """Ends the trial as these steps did, if none of them had an answer."""
    ended = {step: trial.steps[step].outcome for step in steps if step in trial.steps}
    if not ended or any(each.ending == "ok" for each in ended.values()):
        return False
    step, outcome = ended.popitem()
    trial.ending = "unsure" if outcome.ending == "unsure" else "failed"
    trial.error = f"{outcome.code} at `{step}`: {outcome.message}"
    return True


def _part_of(output: terms.Term, field: Field) -> tuple[Expression, Field]:
    """The least of the output that holds the field, since other parts may not be known."""
    while field and isinstance(output, terms.Record) and field[0] in output.names:
        output, field = output.items[output.names.index(field[0])], field[1:]
    return Expression(text=name_of(field), term=output), field
