"""A run as its users see it."""

from dataclasses import dataclass, replace

from lattice.contracts.codec import outcome_from, request_from
from lattice.contracts.effects import SettleDoubt
from lattice.contracts.journal import Journal
from lattice.contracts.outcomes import Outcome
from lattice.contracts.runs import RunRecord
from lattice.lir.errors import UsageError
from lattice.lir.values import Json, preview, to_usd


@dataclass(frozen=True)
class Run:
    """A run's status, its result or error, and what it has used so far."""

    run_id: str
    workflow: str
    status: str
    """`completed`, `repeat`, `failed`, `waiting`, `in_doubt`, `cancelled`, `running` or
    `interrupted`. A `repeat` made no call, as all that it would have made had been made before."""
    output: Json
    error: str | None
    error_code: str | None
    error_step: str | None
    candidate: Json
    """The last answer of the step that failed, or was unsure."""
    is_unsure: bool
    """It failed because a step was unsure, and no edge said what to do about that."""
    total_cost_usd: float | None
    """None if it called a model whose price is unknown."""
    tokens: int
    model_calls: int
    repairs: int
    escalations: int
    started_at: float
    batch_id: str | None
    repeat_of: str | None
    """The earlier run whose call this one did not make again, or that it got by its key."""

    @property
    def has_output(self) -> bool:
        """Tell whether `output` is its result. A repeat of a pruned run may have none."""
        return self.status == "completed" or (self.status == "repeat" and self.output is not None)

    @property
    def repeat_note(self) -> str | None:
        """Say in words that it is a repeat, and of which run."""
        if self.repeat_of is None:
            return None
        if self.repeat_of == self.run_id:
            return f"a repeat of {self.repeat_of}, which had the same key"
        if self.status == "repeat":
            return f"a repeat of {self.repeat_of}: no call was made"
        return f"a call that {self.repeat_of} had made was not made again"

    def to_json(self) -> dict[str, Json]:
        """Return the run as `--json` prints it, where `total_cost_usd` is named `cost_usd`."""
        found = dict(vars(self))
        found["cost_usd"] = found.pop("total_cost_usd")
        return found


def got_by_key(run: Run, *, is_fed: bool) -> Run:
    """Return a run as it is shown to a later request that got it by the workflow's key."""
    status = "repeat" if is_fed and run.status == "completed" else run.status
    return replace(run, status=status, repeat_of=run.run_id)


def is_live(journal: Journal, run_id: str) -> bool:
    """Tell whether a process is driving the run, or it is queued for a worker."""
    return journal.runs.is_owned(run_id) or (
        journal.outbox is not None and bool(journal.runs.running([run_id]))
    )


def run_of(record: RunRecord, journal: Journal) -> Run:
    """Build the public view of a stored run."""
    status: str = record.status
    outcome = outcome_from(record.outcome) if record.outcome else Outcome.ok(None)
    is_queued = journal.outbox is not None and record.outcome is None
    if status == "running" and not is_queued and not journal.runs.is_owned(record.run_id):
        status = "interrupted"
    elif status == "in_doubt":
        outcome = _in_doubt_error(record, journal) or outcome
    totals, is_ok = record.totals, outcome.ending == "ok"
    return Run(
        run_id=record.run_id,
        workflow=record.workflow,
        status=status,
        output=outcome.value if is_ok else None,
        error=None if is_ok else _error_text(outcome),
        error_code=None if is_ok else outcome.code,
        error_step=outcome.step or None,
        candidate=None if is_ok else outcome.value,
        # A MAP, LOOP or CALL fails where a step inside it is unsure, and keeps that step's code.
        is_unsure="unsure" in (outcome.ending, outcome.code),
        total_cost_usd=None if totals.unpriced_calls else to_usd(totals.nanos),
        tokens=totals.tokens,
        model_calls=totals.model_calls,
        repairs=totals.repairs,
        escalations=totals.escalations,
        started_at=record.started_at,
        batch_id=record.batch_id,
        repeat_of=record.repeat_of,
    )


def find_run(journal: Journal, run_id: str) -> RunRecord:
    """Find a run by its id, or by any start of it that no other run shares."""
    if record := journal.runs.get(run_id):
        return record
    if run_id.startswith("batch_"):
        fix = "`lattice runs` lists its runs, and `lattice export` writes its results"
        raise UsageError(f"`{run_id}` is a batch, not a run", fix=fix, code="unknown_run")
    matches = journal.runs.starting_with(run_id, 2) if run_id else []
    if len(matches) == 1 and (record := journal.runs.get(matches[0])):
        return record
    problem = f"several runs begin with `{run_id}`" if matches else f"there is no run `{run_id}`"
    fix = "`lattice runs` lists them; run it in the project's folder, or give --config"
    raise UsageError(problem, fix=fix, code="unknown_run")


def _in_doubt_error(record: RunRecord, journal: Journal) -> Outcome | None:
    for request in journal.requests.open(run_id=record.run_id):
        if isinstance(asked := request_from(request.asked), SettleDoubt):
            message = (
                f"{asked.call.name}({preview(asked.call.args, 200)}) may have acted:"
                f" {asked.reason}. Find out, then:"
                f" lattice resolve {record.run_id} --done JSON, --retry or --fail"
            )
            return Outcome("failed", None, "in_doubt", message, step=request.step)
    return None


def _error_text(outcome: Outcome) -> str:
    kind = outcome.code
    if outcome.ending == "unsure" and kind != "unsure":
        kind = f"unsure ({kind})"
    place = f" at `{outcome.step}`" if outcome.step else ""
    last = "" if outcome.value is None else f"; last candidate: {preview(outcome.value, 400)}"
    return f"{kind}{place}: {outcome.message}{last}"
