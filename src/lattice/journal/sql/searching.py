"""Builds the SQL conditions for a search of runs."""

import re
from collections.abc import Callable

from lattice.contracts.runs import RunFilter
from lattice.journal.sql.database import Where, marks
from lattice.lir.values import Json, compact

_EXCERPT_CHARS = 2000
_LONGEST_TEXT = 2 * _EXCERPT_CHARS
_LIKE = "LIKE ? ESCAPE '!'"
# A sealed value begins with its checksum, and one that is in pieces goes on with `@`.
_IN_A_VALUE = f"{{0}} {_LIKE} AND substr({{0}}, 9, 1) != '@'"
_HAS_TEXT = (
    f"run_id {_LIKE} OR workflow {_LIKE} OR key {_LIKE}"
    f" OR {_IN_A_VALUE.format('input')} OR {_IN_A_VALUE.format('outcome')}"
    f" OR EXISTS (SELECT 1 FROM excerpts WHERE run = runs.id AND text {_LIKE})"
)
# A fork that takes a stopped run's row leaves that run no part of its batch. A trial has no rows.
_IS_NOT_REPLACED = """status NOT IN ('failed', 'cancelled')
OR EXISTS (SELECT 1 FROM batch_rows WHERE batch_rows.run_id = runs.run_id)
OR NOT EXISTS (SELECT 1 FROM batch_rows WHERE batch_rows.batch_id = runs.batch_id)"""


def excerpt_of(value: Json) -> str:
    """Return the start of an input, to be searched, since a large one is stored compressed."""
    return compact(value)[:_EXCERPT_CHARS]


def conditions_of(wanted: RunFilter, live_owners: Callable[[], list[str]] | None) -> Where:
    """Turn a filter into SQL. With no `live_owners`, no run counts as interrupted."""
    where = Where()
    where.add_if_given("workflow = ?", wanted.workflow)
    where.add_if_given("batch_id = ?", wanted.batch_id)
    if wanted.batch_id:
        where.add(_IS_NOT_REPLACED)
    if wanted.id_prefix:
        where.add("run_id BETWEEN ? AND ?", wanted.id_prefix, wanted.id_prefix + "~")
    if wanted.statuses:
        _add_statuses(where, set(wanted.statuses), live_owners)
    if text := (wanted.text or "")[:_LONGEST_TEXT]:
        in_json = _pattern(compact(text)[1:-1])
        plain = in_json if "\0" in text else _pattern(text)  # SQLite's LIKE stops at a NUL.
        in_sealed = "_" * 8 + in_json
        where.add(_HAS_TEXT, plain, plain, plain, in_sealed, in_sealed, in_json)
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


def _pattern(text: str) -> str:
    return "%" + re.sub("[%_!]", r"!\g<0>", text) + "%"
