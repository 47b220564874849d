"""The open questions as a reviewer is shown them."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial

from lattice.contracts.journal import Journal
from lattice.contracts.mailbox import RequestRecord
from lattice.contracts.outcomes import unsure_fields
from lattice.lir.schema import Schema
from lattice.lir.values import Json
from lattice.runtime.people.assignees import Reviewer
from lattice.runtime.people.mailbox import is_open_question, offered_options, question_in


@dataclass(frozen=True)
class Request:
    """A question that waits for a person."""

    request_id: str
    run_id: str
    workflow: str
    node: str
    step: str
    """The node, after each scope around it: `lines[3]/approve`."""
    ask: str
    schema: Schema
    opened_at: float
    deadline: float | None
    input: Json
    """What the corrected node was given; otherwise the MAP's item, or the run's input."""
    permits: list[dict[str, Json]]
    """The calls that `approved: true` allows, each as its `tool` and `args`."""
    corrects: str | None
    reason: str | None
    candidate: Json
    has_candidate: bool
    """False if the corrected node came up with nothing. A candidate may itself be null."""
    options: dict[str, Json] | None
    """What an LLM_CHOOSE was offered, by id."""
    field_confidences: dict[str, float] | None = None
    """For an extraction: the chance that each field of the candidate is right."""
    assignee: str | None = None
    approvals: int = 1
    """How many different people must say yes."""
    approved_by: list[str] = field(default_factory=list)
    """Those who have so far."""
    is_trial: bool = False
    """It is asked by a fork with effects off, so no answer pays, sends or changes anything."""

    @classmethod
    def of(cls, record: RequestRecord, run_input: Json = None) -> "Request":
        question = question_in(record)
        context, correction = question.context, question.context.correction
        return cls(
            request_id=record.request_id,
            run_id=record.run_id,
            workflow=record.workflow,
            node=record.step.rpartition("/")[2],
            step=record.step,
            ask=question.ask,
            schema=question.schema,
            opened_at=record.opened_at,
            deadline=record.deadline,
            input=context.input if context.has_input else run_input,
            permits=context.permits,
            corrects=correction.node if correction else None,
            reason=correction.reason if correction else None,
            candidate=correction.candidate if correction else None,
            has_candidate=bool(correction and correction.has_candidate),
            options=offered_options(correction),
            field_confidences=correction.field_confidences if correction else None,
            assignee=record.assignee,
            approvals=question.assignment.approvals if question.assignment else 1,
            approved_by=[each.by for each in record.approvals],
        )

    @property
    def unsure_fields(self) -> list[str]:
        """List the fields of the candidate that need a look, least sure first."""
        return unsure_fields(self.field_confidences or {}, is_unsure=self.reason is not None)


def open_questions(
    journal: Journal, reviewer: Reviewer, workflow: str | None = None
) -> Iterator[Request]:
    """Yield the questions that a reviewer can still answer, oldest first."""
    in_trial = cache(partial(is_trial, journal))
    for record in filter(is_open_question, journal.requests.open_for(reviewer.assignees, workflow)):
        if reviewer.may_answer(record):
            yield replace(with_input(journal, record), is_trial=in_trial(record.run_id))


def is_trial(journal: Journal, run_id: str) -> bool:
    """Tell whether a run is a fork that makes no call which changes anything."""
    run = journal.runs.get(run_id)
    return run is not None and not run.allow_effects


def with_input(journal: Journal, record: RequestRecord) -> Request:
    """Return a stored question with the input that it is about."""
    run = None if question_in(record).context.has_input else journal.runs.get(record.run_id)
    return Request.of(record, run.input if run else None)


def question_counts(journal: Journal, assignees: Collection[str | None]) -> dict[str, int]:
    """Count these assignees' open questions by workflow, leaving out the calls in doubt."""
    counts = Counter(journal.requests.open_counts(assignees))
    for run_id in journal.runs.unfinished({"in_doubt"}) if None in assignees else ():
        counts -= Counter(each.workflow for each in journal.requests.doubts(run_id))
    return dict(sorted(counts.items()))
