"""A batch's unsure rows, as questions that a person can answer with no HUMAN node.

A row's question is built from its run when it is asked for. Only an answer is stored, as a closed
request, so the first answer stands and it is pruned and copied like any other. The row then goes on
in a fork, which takes its place in the batch.
"""

import re
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, suppress
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from lattice.contracts.batches import BatchRecord
from lattice.contracts.codec import mailbox_json, outcome_from, result_json
from lattice.contracts.effects import Returned
from lattice.contracts.mailbox import RequestRecord
from lattice.contracts.runs import RunFilter, RunRecord
from lattice.interpreter.human_op import correction_question
from lattice.interpreter.scope import NotKnown
from lattice.lir.errors import UsageError
from lattice.lir.expressions.functions import EvaluationError
from lattice.lir.nodes import AnyLlmNode
from lattice.lir.values import Json, digest
from lattice.runtime.actions import batches, forking
from lattice.runtime.actions.ordering import in_order
from lattice.runtime.actions.reopening import RunIsBusy
from lattice.runtime.actions.versions import advance_batch
from lattice.runtime.driving.engine import Engine
from lattice.runtime.people import mailbox
from lattice.runtime.people.questions import Request
from lattice.runtime.reading.runs import Run
from lattice.runtime.setup.checking import Runnable
from lattice.service.inbox import Inbox
from lattice.service.past_runs import PastRun
from lattice.service.runs import Runs

_ID = re.compile(r"row-(batch_[0-9a-f]+)-([0-9]{1,12})-[0-9a-f]{8}")
_RUNS_A_PAGE = 256
_HAS_GONE_ON = "This row has gone on without you. Your answer will only be learned."


class UnsureCounts(NamedTuple):
    """How many of a batch's rows are unsure."""

    rows: int
    """The unsure rows that have no answer yet."""
    answered: int
    """The answers that people have given for such rows."""
    in_review: int
    """The rows that wait only for a HUMAN node's correction of an unsure answer."""


def is_row_question(request_id: str) -> bool:
    """Tell the id of an unsure row's question from that of a HUMAN node's."""
    return _ID.fullmatch(request_id) is not None


def unsure_step(run: RunRecord) -> str | None:
    """Return the step whose unsure answer failed the run, if one did."""
    if run.status != "failed" or not run.outcome:
        return None
    outcome = outcome_from(run.outcome)
    return outcome.step if "unsure" in (outcome.ending, outcome.code) else None


class UnsureRows:
    """Lists a batch's unsure rows, takes answers for them, and runs them again."""

    def __init__(self, engine: Engine, runs: Runs, inbox: Inbox) -> None:
        self._engine, self._runs, self._inbox = engine, runs, inbox

    def counts(self, batch_id: str) -> UnsureCounts:
        answered = self._engine.journal.requests.starting_with(f"row-{batch_id}-")
        unsure = {_id_of(batch_id, number, step) for number, _, step in self._rows(batch_id)}
        in_review = sum(bool(self._steps_in_review(run)) for run in self._waiting(batch_id))
        return UnsureCounts(len(unsure.difference(answered)), len(answered), in_review)

    def records(self, batch_id: str, after: str | None = None) -> Iterator[RequestRecord]:
        """Yield the unanswered questions in the file's order, after the one with this id."""
        last = _ID.fullmatch(after or "")
        for number, run, step in self._rows(batch_id, int(last[2]) if last else -1):
            request_id = _id_of(batch_id, number, step)
            if not self._inbox.lookup(request_id) and (found := self._ask(request_id, run, step)):
                yield found

    def questions(self, batch_id: str) -> Iterator[Request]:
        """Yield the unanswered questions of a batch, which the id of one of its runs may name."""
        batch = batches.find_batch(self._engine.journal, batch_id)
        return map(Request.of, self.records(batch.batch_id))

    def lookup(self, request_id: str) -> RequestRecord | None:
        """Return a row's question, even if the row has been run again since it was shown."""
        if not (named := _ID.fullmatch(request_id)):
            return None
        if stored := self._inbox.lookup(request_id):
            return stored
        batch_id, number = named[1], int(named[2])
        run = latest = self._run_of(batch_id, number)
        while run is not None:
            if (step := unsure_step(run)) and _id_of(batch_id, number, step) == request_id:
                has_gone_on = latest and latest.status != "running" and run is not latest
                return self._ask(request_id, run, step, _HAS_GONE_ON if has_gone_on else None)
            run = self._runs.lookup(run.forked_from or "")
        return None

    def post(self, question: RequestRecord, value: Json, by: str | None) -> None:
        """Validate an answer and store it durably. Raise if another answer came first."""
        mailbox.require_open(question)
        self._inbox.require_python_rules(question, value)
        answer = result_json(Returned(mailbox.validate_answer(question, value)))
        ours = replace(
            question, state="closed", answer=answer, answered_by=by, answered_at=time.time()
        )
        journal = self._engine.journal
        with journal.transaction(durable=True):
            journal.requests.add(ours)
        stored = mailbox.find_request(journal, question.request_id)
        if (stored.answered_at, stored.answer) != (ours.answered_at, answer):
            mailbox.require_open(stored)

    async def answer(self, request_id: str, value: Json, by: str | None) -> Run:
        """Answer a row's question, and return its run once that has ended or must wait."""
        if (question := self.lookup(request_id)) is None:
            raise UsageError(f"there is no unsure row `{request_id}`", code="unknown_request")
        self.post(question, value, by)
        return await self.continue_answered(request_id)

    async def continue_answered(self, request_id: str) -> Run:
        """Take a row on with the answer that has been posted for it."""
        named = _ID.fullmatch(request_id)
        assert named is not None
        return await self._retry(named[1], int(named[2]), None)

    def batch_for(self, batch_id: str, runnable: Runnable, seen: int | None = None) -> BatchRecord:
        """Return a batch whose rows are to be run again, and count that as an action on it.

        Raise if it is another workflow's, or is no longer at the version `seen`.
        """
        batch, name = batches.find_batch(self._engine.journal, batch_id), runnable.program.name
        if batch.workflow != name:
            problem = f"the batch is of `{batch.workflow}`, not of `{name}`"
            raise UsageError(problem, fix="give the workflow that it was run with")
        with self._engine.journal.transaction():
            advance_batch(self._engine.journal, batch, seen)
        return batch

    async def run_again(
        self, batch: BatchRecord, runnable: Runnable, warn: Callable[[str], None]
    ) -> AsyncGenerator[Run, None]:
        """Run the unsure rows again with the workflow as it is now, and yield their runs.

        So are those in review, whose questions are withdrawn. A row that this very program left
        unsure stays as it is, unless it has an answer. `warn` hears of each that cannot go on.
        """

        async def attempt(run: RunRecord, number: int | None = None) -> Run:
            try:
                if number is None:
                    return await self._retry_in_review(batch.batch_id, run.run_id, runnable)
                return await self._retry(batch.batch_id, number, runnable)
            except (UsageError, RunIsBusy) as error:
                warn(f"a row was not run again: {error.message}")
                return self._runs.view(run)

        if not self._engine.workers_for(runnable):
            rows = self._engine.journal.batches.rows(batch.batch_id)
            await runnable.load_models(each.input for each in rows)
        # Listed first, since a row that is run again may come to wait.
        in_review = [run for run in self._waiting(batch.batch_id) if self._steps_in_review(run)]
        failed = (attempt(run, number) for number, run, _ in self._rows(batch.batch_id))
        jobs = chain(failed, map(attempt, in_review))
        async with aclosing(in_order(jobs, batches.default_concurrency(runnable))) as runs:
            async for each in runs:
                yield each

    async def _retry(self, batch_id: str, number: int, edited: Runnable | None) -> Run:
        engine, tried = self._engine, set[str]()
        while run := self._run_of(batch_id, number):
            if run.status == "running":
                await engine.settled(run.run_id)
                continue
            step = unsure_step(run)
            stored = self._inbox.lookup(_id_of(batch_id, number, step)) if step else None
            is_edited = edited is not None and edited.program.hash != run.program
            if step is None or step in tried or not (stored or is_edited):
                return self._runs.view(run)
            tried.add(step)
            answers = {step: stored.answer.get("value")} if stored and stored.answer else {}
            runnable = edited or engine.runnable_for(run)
            await forking.begin_retry(engine, run, runnable, [step], answers, batch_id)
        raise UsageError(f"{batch_id} has been pruned", code="unknown_batch")

    async def _retry_in_review(self, batch_id: str, run_id: str, edited: Runnable) -> Run:
        run = self._runs.record(run_id)  # It may have been answered while it waited for its turn.
        if run.program != edited.program.hash and (steps := self._steps_in_review(run)):
            run_id = await forking.begin_retry(self._engine, run, edited, steps, {}, batch_id)
            return await self._runs.wait(run_id)
        return self._runs.view(run)

    def _waiting(self, batch_id: str) -> Iterator[RunRecord]:
        wanted = RunFilter(statuses=["waiting"], batch_id=batch_id)
        page = self._runs.search(wanted, _RUNS_A_PAGE, None)
        yield from page.items
        while page.next is not None:
            yield from (page := self._runs.search(wanted, _RUNS_A_PAGE, page.next)).items

    def _steps_in_review(self, run: RunRecord) -> list[str]:
        """Return the unsure steps whose corrections a run waits for, if it waits for no more."""
        if any(self._engine.journal.requests.waiting(run.run_id)):
            return []
        steps = []
        for each in self._inbox.records(run_id=run.run_id) if run.status == "waiting" else ():
            correction = mailbox.question_in(each).context.correction
            if correction is None or correction.code != "unsure":
                return []
            scope, slash, _ = each.step.rpartition("/")
            steps.append(scope + slash + correction.node)
        return steps

    def _rows(self, batch_id: str, after: int = -1) -> Iterator[tuple[int, RunRecord, str]]:
        for number, run_id in self._engine.journal.batches.failed_rows(batch_id, after):
            if (run := self._runs.lookup(run_id)) and (step := unsure_step(run)):
                yield number, run, step

    def _run_of(self, batch_id: str, number: int) -> RunRecord | None:
        row = next(self._engine.journal.batches.rows(batch_id, number - 1, page_size=1), None)
        return self._runs.lookup(row.run_id or "") if row and row.number == number else None

    def _ask(
        self, request_id: str, run: RunRecord, step: str, ask: str | None = None
    ) -> RequestRecord | None:
        """Build the question. There is none for a step inside an agent, which nobody wrote."""
        past = PastRun(self._engine.program(run.program), run, self._runs.events(run.run_id))
        scope, name = past.scope_of(step), step.rpartition("/")[2]
        if scope and isinstance(node := scope.graph.by_id.get(name), AnyLlmNode):
            with suppress(NotKnown, EvaluationError):
                asked = mailbox_json(correction_question(node, scope, ask))
                place = run.run_id, run.workflow, step, 0
                return RequestRecord(request_id, *place, asked, run.started_at)
        return None


def _id_of(batch_id: str, number: int, step: str) -> str:
    return f"row-{batch_id}-{number}-{digest(step)[:8]}"
