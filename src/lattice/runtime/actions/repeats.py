"""Keeps one batch from repeating what another did for the same rows, whichever began first."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain

from lattice.contracts.effects import CallTool
from lattice.contracts.journal import UNFINISHED, BatchRecord, RowRecord, RunRecord
from lattice.lir.advice import Advice, Option
from lattice.lir.errors import UsageError
from lattice.lir.expressions.functions import EvaluationError
from lattice.lir.nodes import AgentCall, ToolCall
from lattice.lir.program import Program
from lattice.lir.schema import with_defaults
from lattice.lir.values import digest
from lattice.runtime.actions.reread import CONTENT_HASH, EarlierDocuments, batches_of
from lattice.runtime.actions.starting import key_of
from lattice.runtime.driving.engine import Engine
from lattice.runtime.reading.history import History

_RECENT_RUNS = 100
_MANY_COPIES = 16

_Calls = dict[str, set[str | None]]
"""The tools that change something, each with the `key` expressions that it is called with."""


@dataclass
class Repeats:
    """What the rows of this batch would do again."""

    engine: Engine
    program: Program
    batch: BatchRecord

    def __post_init__(self) -> None:
        self._journal = self.engine.journal
        self._planned = _possible_calls(self.program)
        self._program_of = cache(self.engine.program)
        self._common: dict[str, str | None] = {}
        """`run_instead_of` for rows with many copies, which would else take quadratic time."""

    def refuse(self, rows: Iterable[RowRecord]) -> None:
        """Raises if any of these rows, which are about to join the batch, would repeat a call."""
        if not self._planned:
            return
        read_otherwise = [self._by_cells(each) for each in self._recent_batches_of_the_file()]
        for row in rows:
            runs = self._runs_of(row.fingerprint)
            if any(map(self._is_kept_by_key, runs)):
                continue
            same_cells = (run for find in read_otherwise if (run := find(row)))
            twins = chain(same_cells, self._runs_of_the_document(row))
            for run in runs or (run for run in twins if not self._has_same_key(run, row)):
                if run.batch_id != self.batch.batch_id and (tool := self._repeated_tool(run)):
                    raise self._refusal(row, run, tool)

    def run_instead_of(self, row: RowRecord) -> str | None:
        """The run that a row gets in place of a new one: by the key, or from a later batch."""
        if row.fingerprint in self._common or not (self._planned or self.program.key):
            return self._common.get(row.fingerprint)
        runs, since = self._runs_of(row.fingerprint), self.batch.started_at
        fit = (r.run_id for r in runs if self._is_kept_by_key(r) or self._has_overtaken(r, since))
        run_id = next(fit, None)
        if len(runs) > _MANY_COPIES:
            self._common[row.fingerprint] = run_id
        return run_id

    def successor_of(self, failed: RunRecord) -> RunRecord | None:
        """The run of another batch that has since made the calls of this one's row."""
        if not self._planned:
            return None
        runs = self._runs_of(digest(failed.input))
        if all(run.run_id != failed.run_id for run in runs):  # Its input was given defaults.
            rows = self._journal.batches.rows(self.batch.batch_id)
            runs = self._runs_of(next(r.fingerprint for r in rows if r.run_id == failed.run_id))
        return next((run for run in runs if self._has_overtaken(run, failed.started_at)), None)

    def _runs_of(self, fingerprint: str) -> list[RunRecord]:
        return self._journal.batches.earlier_runs(fingerprint, self.program.name, self.batch.source)

    def _runs_of_the_document(self, row: RowRecord) -> Iterator[RunRecord]:
        if row.cells.get(CONTENT_HASH):
            yield from filter(None, map(self._journal.runs.get, self._documents.run_ids(row)))

    @cached_property
    def _documents(self) -> EarlierDocuments:
        batches = batches_of(self._journal, self.program.name)
        return EarlierDocuments(self._journal, batches, self._recent_batch_ids)

    @cached_property
    def _recent_batch_ids(self) -> set[str | None]:
        recent = self._journal.runs.latest(_RECENT_RUNS, self.program.name)
        return {run.batch_id for run in recent} - {None, self.batch.batch_id}

    def _recent_batches_of_the_file(self) -> Iterator[BatchRecord]:
        ours = set(self.batch.columns)
        for batch_id in self._recent_batch_ids:
            other = self._journal.batches.get(str(batch_id))
            if other and other.source == self.batch.source:
                theirs = set(other.columns)
                if ours <= theirs or theirs <= ours:
                    yield other

    def _by_cells(self, other: BatchRecord) -> Callable[[RowRecord], RunRecord | None]:
        """A new column or input field changes every row's input, though they are the same rows."""
        shared = [name for name in other.columns if name in self.batch.columns]

        def cells_of(row: RowRecord) -> str:
            return digest([row.cells.get(name) for name in shared])

        run_ids = {cells_of(row): row.run_id for row in self._journal.batches.rows(other.batch_id)}
        return lambda row: self._journal.runs.get(run_ids.get(cells_of(row)) or "")

    def _is_kept_by_key(self, run: RunRecord) -> bool:
        """A workflow that has a key never redoes a row, even one that it ran without that key."""
        is_keyed = self.program.key is not None and run.workflow == self.program.name
        return is_keyed and run.status != "failed" and bool(run.key or run.status != "cancelled")

    def _has_same_key(self, run: RunRecord, row: RowRecord) -> bool:
        """Tell whether the key will give the row this run, though its input has changed."""
        was, now = self._program_of(run.program).key, self.program.key
        if not (was and now and was.text == now.text and self._is_kept_by_key(run)):
            return False
        if row.error:  # It will fail without a call.
            return True
        try:
            as_now = replace(run, input=with_defaults(row.input, self.program.input))
            return key_of(as_now, self.program) == run.key
        except EvaluationError:
            return True

    def _has_overtaken(self, run: RunRecord, since: float) -> bool:
        is_later = run.batch_id != self.batch.batch_id and run.started_at > since
        return is_later and self._repeated_tool(run) is not None

    def _repeated_tool(self, run: RunRecord) -> str | None:
        """One that the run called or may still call, unless the same keys guard it in both."""
        earlier = _possible_calls(self._program_of(run.program))
        called = earlier if run.status in UNFINISHED else self._tools_called(run)
        for tool in sorted(self._planned.keys() & called):
            if None in earlier[tool] or not self._planned[tool] <= earlier[tool]:
                return tool
        return None

    def _tools_called(self, run: RunRecord) -> set[str]:
        effects = History(self._journal.runs.events(run.run_id)).effects.values()
        acted = (each.request for each in effects if each.may_have_acted)
        return {call.name for call in acted if isinstance(call, CallTool)}

    def _refusal(self, row: RowRecord, run: RunRecord, tool: str) -> UsageError:
        did = "may still call" if run.status in UNFINISHED else "called"
        skip = ""
        if run.status == "failed":
            skip = f"finish that run with `lattice resume {run.run_id} --failed`; or "
        elif self.program.key is None:
            skip = "give the workflow a `key`, so that rows which are done are skipped; or "
        return UsageError(
            f"the workflow or the file has changed, and a new batch would repeat a call:"
            f" {run.run_id} {did} `{tool}` for this same row",
            where=row.where,
            fix=Advice(
                f"{skip}leave those rows out; or pass ", Option("again"), " to repeat the calls"
            ),
            code="would_repeat",
        )


def _possible_calls(program: Program) -> _Calls:
    calls: _Calls = {}
    for _, node in program.graph.walk():
        if isinstance(node, ToolCall | AgentCall) and program.signature_of(node).effect != "read":
            name, key = (node.tool, node.key) if isinstance(node, ToolCall) else (node.agent, None)
            calls.setdefault(name, set()).add(key.text if key else None)
    return calls
