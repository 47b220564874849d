"""Builds the SQL conditions for a search of runs."""

from collections.abc import Callable

from lattice.contracts.runs import RunFilter
from lattice.journal.sql.database import Where, marks

# A fork that takes a stopped run's row leaves that run no part of its batch. A trial has no rows.
_IS_NOT_REPLACED = """status NOT IN ('failed', 'cancelled')
OR EXISTS (SELECT 1 FROM batch_rows WHERE batch_rows.run_id = runs.run_id)
OR NOT EXISTS (SELECT 1 FROM batch_rows WHERE batch_rows.batch_id = runs.batch_id)"""


def conditions_of(wanted: RunFilter, live_owners: Callable[[], list[str]] | None) -> Where:
    """Turn a filter, but for its text, into SQL. With no `live_owners`, none is interrupted."""
    where = Where()
    where.add_if_given("workflow = ?", wanted.workflow)
    where.add_if_given("batch_id = ?", wanted.batch_id)
    if wanted.batch_id:
        where.add(_IS_NOT_REPLACED)
    if wanted.id_prefix:
        where.add("run_id BETWEEN ? AND ?", wanted.id_prefix, wanted.id_prefix + "~")
    if wanted.statuses:
        _add_statuses(where, set(wanted.statuses), live_owners)
    return where


def _add_statuses(
    where: Where, statuses: set[str], live_owners: Callable[[], list[str]] | None
) -> None:
    if live_owners and ("running" in statuses) != ("interrupted" in statuses):
        owners = ["no owner", *live_owners()]
        test = "IN" if "running" in statuses else "NOT IN"
        where.add(f"status != 'running' OR coalesce(owner, '') {test} ({marks(owners)})", *owners)
        statuses.add("running")
    stored = sorted(statuses - {"interrupted"})
    where.add(f"status IN ({marks(stored)})", *stored)
