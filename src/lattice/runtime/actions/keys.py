"""Decides what a request gets whose workflow's key has been seen before."""

from lattice.contracts.outcomes import Outcome
from lattice.contracts.runs import RunRecord
from lattice.interpreter.tool_op import KEY_CONFLICT
from lattice.runtime.actions.continuing import is_outdated
from lattice.runtime.actions.reopening import heir_of
from lattice.runtime.driving.engine import Engine
from lattice.runtime.ledger.canonical import canonical_value
from lattice.runtime.ledger.fingerprints import row_hashes


def holder_of_key(engine: Engine, run: RunRecord) -> RunRecord | Outcome | None:
    """Return the earlier run that stands for a new one, or the conflict that fails it.

    None lets the new run start, and the ledger then holds back the calls made under its key.
    """
    if run.key is None:
        return None
    earlier = engine.journal.runs.with_key(run.workflow, run.key)
    if earlier and earlier.status == "failed":
        earlier = heir_of(engine.journal, earlier)
    if earlier and _has_same_input(earlier, run):
        # A failed run keeps its program, so only a new run can use a mended workflow.
        is_mended = earlier.status == "failed" and earlier.program != run.program
        return None if is_mended or is_outdated(engine.journal, earlier, run) else earlier
    if earlier and earlier.status not in ("failed", "cancelled"):
        return _conflict(run.key, earlier.run_id)
    # The key of a run that ended without acting is free for a corrected input.
    user, has_same_row = engine.ledger.user_of_key(run) or (None, True)
    return None if user is None or has_same_row else _conflict(run.key, user)


def _has_same_input(earlier: RunRecord, run: RunRecord) -> bool:
    if not set(row_hashes(earlier)).isdisjoint(row_hashes(run)):
        return True
    was, now = canonical_value(earlier.input), canonical_value(run.input)
    if earlier.program != run.program and isinstance(was, dict) and isinstance(now, dict):
        # An edited workflow may read more fields of the same row, or fewer.
        return was.items() <= now.items() or now.items() <= was.items()
    return bool(was == now)


def _conflict(key: str, run_id: str) -> Outcome:
    problem = (
        f"run {run_id} had the key `{key}` with another input."
        " Give this input a key of its own, or put it back as it was"
    )
    return Outcome.failed(KEY_CONFLICT, problem)
