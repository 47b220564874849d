"""Decides which calls a restored journal puts in doubt instead of making."""

from datetime import UTC, datetime

from lattice.contracts.effects import RESTORED, CallTool, Failure
from lattice.contracts.holds import EVERYTHING, Holds
from lattice.contracts.runs import RunRecord


def held_call(holds: Holds, run: RunRecord, call: CallTool) -> Failure | None:
    """Return what a call gets instead of being made, if it may have been made since the backup."""
    if call.effect == "read" or call.name == "memory.set":
        return None
    since = holds.since([EVERYTHING, run.run_id, *filter(None, [run.batch_id])])
    if since is None:
        return None
    if call.effect == "idempotent" and (call.key is not None or run.started_at <= since):
        return None  # It is sent with the idempotency key that it would have had before.
    taken = f"{datetime.fromtimestamp(since, UTC):%Y-%m-%d %H:%M:%S} UTC"
    problem = f"the journal was restored, and this call may have been made after {taken}"
    return Failure(RESTORED, problem)
