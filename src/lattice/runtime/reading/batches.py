"""A batch as its users see it: how many rows are in each state, and what to do about them."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from lattice.contracts.batches import BatchRecord, RowGroup, Spent
from lattice.contracts.journal import Journal
from lattice.lir.advice import Advice
from lattice.runtime.reading.runs import is_live, run_of
from lattice.runtime.reading.states import (
    READ_THE_REST,
    RUN_THE_REST,
    STATES,
    RunState,
    addressed,
)
from lattice.util.recent import Recent

_ROW_STATES = Recent[tuple[str, int], RunState](200_000)
"""By run and version. A batch is polled, and few of its stopped rows change between two looks."""
_BATCH_LABELS: dict[RunState, str] = {
    "completed": "finished",
    "repeat": "finished",
    "failed": "finished, some failed",
    "unsure": "finished, some unsure",
}


class Finding(NamedTuple):
    """The rows of a batch that are in one state, with the cause and the next step, if any."""

    state: RunState
    label: str
    rows: int
    cause: str
    next_step: str


@dataclass(frozen=True)
class BatchAccount:
    """Where a batch stands."""

    batch: BatchRecord
    state: RunState
    """`running` while any process works on it, and otherwise its rows' most pressing state."""
    counts: Counter[RunState]
    runs: Mapping[RunState, list[str]]
    """The ids of the runs in each state that their status alone does not tell."""
    spent: Spent

    @property
    def label(self) -> str:
        """Say in a few words where the whole batch stands."""
        return _BATCH_LABELS.get(self.state, STATES[self.state].label)

    @property
    def findings(self) -> list[Finding]:
        batch_id = self.batch.batch_id
        found = findings_of(self.counts, batch_id)
        if self.state != "interrupted":
            return found
        if not self.counts["interrupted"]:  # It stopped between two rows.
            (why,) = findings_of({"interrupted": 1}, batch_id)
            found = [
                x._replace(cause=why.cause, next_step=why.next_step)
                if x.state == "not_started"
                else x
                for x in found
            ]
        if (unread := self.batch.wanted - self.batch.stored) > 0:
            cause, step = "The file was not read to its end.", Advice(READ_THE_REST)
            found.insert(0, Finding("not_started", "not read", unread, cause, step))
        return found


def account_of(journal: Journal, batch: BatchRecord, *, is_queued: bool = False) -> BatchAccount:
    """Count a batch's rows by state. `is_queued` says that the caller is about to run them."""
    counts, runs = Counter[RunState](), defaultdict[RunState, list[str]](list)
    for group in journal.batches.row_groups(batch.batch_id):
        counts[state := _state_of(journal, group)] += group.rows
        if group.run_id:
            runs[state].append(group.run_id)
    if is_queued or counts["running"]:  # The rows that nobody owns are waiting for their turn.
        counts["running"] += counts.pop("interrupted", 0)
        runs["running"] += runs.pop("interrupted", [])
        state = "running"
    elif counts["not_started"] or counts["interrupted"] or batch.stored < batch.wanted:
        state = "interrupted"
    else:
        state = next((each for each in STATES if counts[each]), "completed")
    return BatchAccount(batch, state, +counts, runs, journal.batches.spent(batch.batch_id))


def findings_of(counts: Mapping[RunState, int], batch_id: str) -> list[Finding]:
    """Word the counts of a batch's rows, the most pressing first."""
    present = [state for state in STATES if counts.get(state)]
    cancelled = [state for state in present if STATES[state].status == "cancelled"]
    found = []
    for state in present:
        meaning = STATES[state]
        step = addressed(meaning.batch_step, batch_id)
        if cancelled and state == cancelled[-1]:
            step = Advice(step, " " if step else "", addressed(RUN_THE_REST, batch_id))
        found.append(Finding(state, meaning.label, counts[state], meaning.cause, step))
    return found


def _state_of(journal: Journal, group: RowGroup) -> RunState:
    if group.run_id is None:
        return group.status or "not_started"
    if group.status == "running":
        return "running" if is_live(journal, group.run_id) else "interrupted"
    if (state := _ROW_STATES.get((group.run_id, group.version))) is None:
        record = journal.runs.get(group.run_id)
        if record is None:  # It was pruned just now.
            return "not_started"
        state = run_of(record, journal).state
        if record.status != "running":
            _ROW_STATES.put((record.run_id, record.version), state)
    return state
