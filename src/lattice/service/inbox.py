"""The questions that runs wait on: listing them, and taking their answers."""

from collections.abc import AsyncGenerator, Callable, Collection, Iterator
from pathlib import Path

from lattice.contracts.mailbox import RequestRecord
from lattice.lir.errors import ConfigError, LatticeError
from lattice.lir.schema import details_of, summarise
from lattice.lir.values import Json
from lattice.runtime.actions.ordering import in_order
from lattice.runtime.driving.engine import Engine
from lattice.runtime.people import mailbox, review, review_sheet
from lattice.runtime.people.answering import take_answer
from lattice.runtime.people.assignees import Reviewer
from lattice.runtime.people.questions import Request, is_trial, open_questions, question_counts
from lattice.runtime.people.review import Review
from lattice.runtime.reading.history import without_items
from lattice.runtime.reading.runs import Run
from lattice.service.runs import RunIsStuck, Runs
from lattice.tables import InputFile

_RUNS_AT_ONCE = 8


class Inbox:
    """Every interface reads questions and posts answers through this class."""

    def __init__(self, engine: Engine, runs: Runs) -> None:
        self._engine, self._runs = engine, runs

    def reviewer(self, name: str | None) -> Reviewer:
        """Take a caller at their word, as one who has the journal itself, and give their rights."""
        try:
            return Reviewer(name, self._engine.people())
        except ConfigError:  # A slip in lattice.toml must not stop what does not depend on it.
            if self._engine.journal.requests.assignees():
                raise
            return Reviewer(name)

    def questions(self, reviewer: Reviewer, workflow: str | None = None) -> Iterator[Request]:
        """Yield a reviewer's open questions, oldest first, each with the input that it is about."""
        return open_questions(self._engine.journal, reviewer, workflow)

    def records(self, *, run_id: str) -> Iterator[RequestRecord]:
        """Yield a run's open questions as they are stored, whoever they are assigned to."""
        return filter(mailbox.is_open_question, self._engine.journal.requests.open(run_id=run_id))

    def assigned_to(
        self, assignees: Collection[str | None], workflow: str | None, after: str | None
    ) -> Iterator[RequestRecord]:
        """Yield these assignees' open questions, oldest first, after a request's id."""
        requests = self._engine.journal.requests.open_for(assignees, workflow, after)
        return filter(mailbox.is_open_question, requests)

    def assignees(self) -> list[str]:
        """List the people and groups that have open questions."""
        return self._engine.journal.requests.assignees()

    def counts(self, assignees: Collection[str | None]) -> dict[str, int]:
        """Return the number of open questions that these assignees have in each workflow."""
        return question_counts(self._engine.journal, assignees)

    def is_trial(self, run_id: str) -> bool:
        """Tell whether a run's questions are only a trial, as its effects are off."""
        return is_trial(self._engine.journal, run_id)

    def find(self, request_id: str) -> RequestRecord:
        """Return a question by its id, or by the start of an open one's. Raise if there is none."""
        journal = self._engine.journal
        return mailbox.find_question(journal, mailbox.whole_id(journal, request_id))

    def lookup(self, whole_id: str) -> RequestRecord | None:
        """Return the question or the call in doubt that has exactly this id, if there is one."""
        return self._engine.journal.requests.get(whole_id)

    def post(
        self, question: RequestRecord, value: Json, reviewer: Reviewer, key: str | None = None
    ) -> None:
        """Validate an answer and store it durably. Its run takes it in when it is next resumed."""
        reviewer.require_assigned(question)
        mailbox.require_open(question)
        self.require_python_rules(question, value)
        take_answer(self._engine.journal, question.request_id, value, reviewer, key)

    async def answer(self, question: RequestRecord, value: Json, reviewer: Reviewer) -> Run:
        """Post an answer, and return its run once that has ended or must wait again."""
        self.post(question, value, reviewer)
        return await self._runs.continue_answered(question.run_id)

    def write_sheet(self, path: Path, workflow: str | None, reviewer: Reviewer) -> int:
        """Write a reviewer's open questions as a sheet, and return how many there are."""
        return review_sheet.write_sheet(self._engine.journal, path, workflow, reviewer)

    def post_sheet(
        self, source: InputFile, reviewer: Reviewer, warn: Callable[[str], None]
    ) -> Review:
        """Post the answers in a filled-in sheet. `continue_runs` then resumes their runs."""
        form = review.open_sheet(source)
        taken = review.post_answers(self._engine.journal, form, reviewer, self.require_python_rules)
        for warning in form.warnings:
            warn(warning)
        return taken

    def continue_runs(
        self, taken: Review, on_stuck: Callable[[LatticeError], None]
    ) -> AsyncGenerator[Run, None]:
        """Resume a sheet's runs side by side, and yield them in order. A stuck one blocks none."""

        async def attempt(run_id: str) -> Run:
            try:
                return await self._runs.continue_answered(run_id)
            except RunIsStuck as error:
                on_stuck(error)
                return self._runs.get(run_id)

        return in_order(map(attempt, taken.run_ids), _RUNS_AT_ONCE)

    def require_python_rules(self, question: RequestRecord, value: Json) -> None:
        """Refuse an answer that its node's Python type rejects, if this process has that type.

        Otherwise the run tests the answer when it is resumed, and asks again.
        """
        run = self._engine.record(question.run_id)
        runnable = self._engine.loaded(run) if run else None
        if runnable is None or not runnable.program.python_types:
            return
        node = dict(runnable.program.graph.walk())[without_items(question.step)]
        rules = runnable.python_types.get(node.python_type or "")
        if rules and (broken := rules.violations(mailbox.validate_answer(question, value))):
            raise mailbox.InvalidAnswer(summarise(broken), "", broken, details_of(broken))
