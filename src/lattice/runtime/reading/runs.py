"""A run as its users see it."""

from dataclasses import dataclass, replace

from lattice.contracts.codec import outcome_from, request_from
from lattice.contracts.effects import SettleDoubt
from lattice.contracts.journal import Journal
from lattice.contracts.outcomes import FORGOTTEN, Outcome
from lattice.contracts.runs import RunRecord
from lattice.interpreter.tool_op import KEY_CONFLICT, UNCLEAR_REPEAT
from lattice.lir.advice import Command, by_command
from lattice.lir.errors import UsageError
from lattice.lir.values import Json, preview, to_usd
from lattice.runtime.reading.acts import acts_of, in_words
from lattice.runtime.reading.states import RAISE_THE_BATCH_CAP, STATES, RunState, addressed
from lattice.runtime.wording import usage_of
from lattice.util.recent import Recent

INVALID_INPUT = "invalid_input"

_CAP_REACHED = "budget"
_FINAL_CODES = (INVALID_INPUT, KEY_CONFLICT, FORGOTTEN)
_ACTS = Recent[tuple[str, float], tuple[RunState, str]](1000)
"""For cancelled runs, which are final, and whose events may be many."""
_ALLOW_EFFECTS = Command(
    "To make the call, fork it again with --allow-effects.",
    "To make the call, fork it again and let it make calls that change things.",
)
_MAKE_THE_MISSING = Command(
    "To make a call that is missing: lattice fork ID --at STEP --allow-effects",
    "To make a call that is missing, fork it at that step, with calls that change things.",
)
_MEND_THE_INPUT = "Mend the input, and run it again."
_STEPS_BY_CODE: dict[str | None, Command | str] = {
    "effects_not_allowed": _ALLOW_EFFECTS,
    UNCLEAR_REPEAT: _MAKE_THE_MISSING,
    _CAP_REACHED: "",  # A callee's cap, whose message says what to do.
}


@dataclass(frozen=True)
class Run:
    """A run's status, its result or error, and what it has used so far."""

    run_id: str
    workflow: str
    status: str
    """`completed`, `repeat`, `failed`, `waiting`, `in_doubt`, `cancelled`, `running` or
    `interrupted`. A `repeat` made no call, as all that it would have made had been made before."""
    state: RunState
    """The status, told more exactly, as in `capped`, `unsure` or `cancelled_after_acting`."""
    next_step: str | None
    """What a person can do about that state, in words."""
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
    is_cost_bound: bool
    """The cost is only an upper bound, as it counts some call at what was reserved for it."""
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
        if self.error_code == FORGOTTEN:
            return False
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


def usage_in_words(run: Run) -> str:
    return usage_of(run.model_calls, run.total_cost_usd, is_bound=run.is_cost_bound)


def got_by_key(run: Run, *, is_fed: bool) -> Run:
    """Return a run as it is shown to a later request that got it by the workflow's key."""
    if is_fed and run.status == "completed":
        run = replace(run, status="repeat", state="repeat", next_step=None)
    return replace(run, repeat_of=run.run_id)


def reached_cap(run: RunRecord) -> bool:
    return run.status == "failed" and (run.outcome or {}).get("code") == _CAP_REACHED


def can_reopen(run: RunRecord) -> bool:
    """Tell whether a run failed in a step, which can be tried again, and not for its input."""
    outcome = run.outcome or {}
    was_refused = outcome.get("code") in _FINAL_CODES and "step" not in outcome
    return run.status == "failed" and not was_refused


def refuse_forgotten(run: RunRecord) -> None:
    if (run.outcome or {}).get("code") == FORGOTTEN:
        problem = f"run {run.run_id} has been erased, so nothing can be run from it"
        raise UsageError(problem, fix="start a new run", code=FORGOTTEN)


def is_live(journal: Journal, run_id: str) -> bool:
    """Tell whether a process is driving the run, or it is queued for a worker."""
    return journal.runs.is_owned(run_id) or (
        journal.outbox is not None and bool(journal.runs.running([run_id]))
    )


def run_of(record: RunRecord, journal: Journal, *, is_queued: bool = False) -> Run:
    """Build the public view of a stored run. `is_queued` says that the caller will drive it."""
    outcome = outcome_from(record.outcome) if record.outcome else Outcome.ok(None)
    if record.status == "in_doubt":
        outcome = _in_doubt_error(record, journal) or outcome
    totals, is_ok = record.totals, outcome.ending == "ok"
    error = None if is_ok else _error_text(outcome)
    state: RunState = record.status
    if record.status == "running":
        is_queued |= journal.outbox is not None and record.outcome is None
        state = "running" if is_queued or journal.runs.is_owned(record.run_id) else "interrupted"
    elif record.status == "waiting" and not any(journal.requests.open(run_id=record.run_id)):
        has_event = journal.requests.awaits_event(record.run_id)
        state = "waiting_for_event" if has_event else "waiting_for_time"
    elif record.status == "failed":
        state = kind_of_failure(record)
    elif record.status == "cancelled":
        state, acts = _acts_before_cancel(record, journal)
        error = f"cancelled, but {acts}" if acts else error
    return Run(
        run_id=record.run_id,
        workflow=record.workflow,
        status="interrupted" if state == "interrupted" else record.status,
        state=state,
        next_step=_next_step(record, state, outcome.code) or None,
        output=outcome.value if is_ok else None,
        error=error,
        error_code=None if is_ok else outcome.code,
        error_step=outcome.step or None,
        candidate=None if is_ok else outcome.value,
        is_unsure=state == "unsure",
        total_cost_usd=None if totals.unpriced_calls else to_usd(totals.nanos),
        is_cost_bound=totals.unreported_calls > 0,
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
        fix = by_command("`lattice runs` lists its runs, and `lattice export` writes its results")
        raise UsageError(f"`{run_id}` is a batch, not a run", fix=fix, code="unknown_run")
    matches = journal.runs.starting_with(run_id, 2) if run_id else []
    if len(matches) == 1 and (record := journal.runs.get(matches[0])):
        return record
    problem = f"several runs begin with `{run_id}`" if matches else f"there is no run `{run_id}`"
    fix = by_command(
        "`lattice runs` lists them; run it in the project's folder, or give --config",
        "look for it in the list of runs",
    )
    raise UsageError(problem, fix=fix, code="unknown_run")


def kind_of_failure(record: RunRecord) -> RunState:
    """Return the state of a run whose status is `failed`."""
    outcome = outcome_from(record.outcome) if record.outcome else Outcome.ok(None)
    # A MAP, LOOP or CALL fails where a step inside it is unsure, and keeps that step's code.
    if "unsure" in (outcome.ending, outcome.code):
        return "unsure"
    if outcome.code != _CAP_REACHED:
        return "failed"
    whole = record.batch_id or record.run_id
    capped = (record.outcome or {}).get("details", {}).get("capped", whole)
    return "capped" if capped == whole else "over_budget" if capped == record.run_id else "failed"


def _acts_before_cancel(record: RunRecord, journal: Journal) -> tuple[RunState, str]:
    key = record.run_id, record.started_at  # An idempotency key gives a pruned run's id again.
    if (found := _ACTS.get(key)) is None:
        acts = acts_of(journal, record)
        state: RunState = "cancelled_after_acting" if acts else "cancelled"
        is_in_doubt = not all(act.is_certain for act in acts)
        _ACTS.put(key, found := ("cancelled_in_doubt" if is_in_doubt else state, in_words(acts)))
    return found


def _next_step(record: RunRecord, state: RunState, code: str | None) -> str:
    step, target = STATES[state].run_step, record.run_id
    if code == FORGOTTEN:
        step = ""
    elif state == "failed":
        step = _STEPS_BY_CODE.get(code, step) if can_reopen(record) else _MEND_THE_INPUT
    elif state == "capped" and record.batch_id:
        step, target = RAISE_THE_BATCH_CAP, record.batch_id
    return addressed(step, target)


def _in_doubt_error(record: RunRecord, journal: Journal) -> Outcome | None:
    for request in journal.requests.doubts(record.run_id):
        asked: SettleDoubt = request_from(request.asked)
        call = f"{asked.call.name}({preview(asked.call.args, 200)})"
        message = f"{call} may have acted: {asked.reason}"
        return Outcome("failed", None, "in_doubt", message, step=request.step)
    return None


def _error_text(outcome: Outcome) -> str:
    kind = outcome.code
    if outcome.ending == "unsure" and kind != "unsure":
        kind = f"unsure ({kind})"
    place = f" at `{outcome.step}`" if outcome.step else ""
    last = "" if outcome.value is None else f"; last candidate: {preview(outcome.value, 400)}"
    return f"{kind}{place}: {without_command(outcome.message or '')}{last}"


def without_command(message: str) -> str:
    """Drop the command that earlier versions stored with a cap's message. It is in `next_step`."""
    return message.partition(". To go on: lattice resume ")[0]
