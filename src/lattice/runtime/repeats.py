"""Keeps a new batch from repeating what an earlier one did for the same rows."""

from collections.abc import Iterable
from functools import cache

from lattice.contracts.effects import Failure
from lattice.contracts.journal import UNFINISHED, Journal, RowRecord, RunRecord
from lattice.interpreter.tool_op import signature_of
from lattice.lir.errors import UsageError
from lattice.lir.nodes import AgentCall, ToolCall
from lattice.lir.program import Program
from lattice.runtime.engine import Engine
from lattice.runtime.history import History

_Calls = set[tuple[str, bool]]
"""The tools that change something, each with whether its call has a key."""


def refuse_repeats(
    engine: Engine, program: Program, source: str, rows: Iterable[RowRecord], own_batch: str | None
) -> None:
    if not (planned := _possible_calls(program)):
        return
    calls_of = cache(lambda digest: _possible_calls(engine.program(digest)))
    for row in rows:
        runs = engine.journal.batches.earlier_runs(row.fingerprint, program.name, source)
        if any(_stands_for_row(run, program) for run in runs):
            continue
        for run in runs:
            if own_batch is not None and run.batch_id == own_batch:
                continue
            is_open = run.status in UNFINISHED
            earlier = calls_of(run.program) if is_open else _calls_made(engine.journal, run)
            for tool, was_keyed in sorted(earlier):
                if (tool, False) in planned or ((tool, True) in planned and not was_keyed):
                    raise _refusal(
                        row, run, f"{'may still call' if is_open else 'called'} `{tool}`"
                    )


def run_from_before_the_key(
    journal: Journal, program: Program, source: str, row: RowRecord
) -> str | None:
    """A workflow that has been given a key must not redo the rows that it ran without one."""
    if program.key is None:
        return None
    runs = journal.batches.earlier_runs(row.fingerprint, program.name, source)
    return next((run.run_id for run in runs if not run.key and _stands_for_row(run, program)), None)


def _stands_for_row(run: RunRecord, program: Program) -> bool:
    return program.key is not None and run.workflow == program.name and run.status != "failed"


def _possible_calls(program: Program) -> _Calls:
    return {
        (node.tool, node.key is not None) if isinstance(node, ToolCall) else (node.agent, False)
        for _, node in program.graph.walk()
        if isinstance(node, ToolCall | AgentCall) and signature_of(node, program).effect != "read"
    }


def _calls_made(journal: Journal, run: RunRecord) -> _Calls:
    return {
        (each.request["name"], "key" in each.request)
        for each in History(journal.runs.events(run.run_id)).effects.values()
        if each.request.get("effect", "read") != "read"
        and not (isinstance(result := each.result, Failure) and result.nothing_done)
    }


def _refusal(row: RowRecord, run: RunRecord, did: str) -> UsageError:
    return UsageError(
        f"the workflow or the file has changed, and a new batch would repeat a call:"
        f" {run.run_id} {did} for this same row",
        where=row.where,
        fix="give the workflow a `key`, so that rows which are done are skipped; or leave those"
        " rows out; or pass --again to repeat the calls",
        code="would_repeat",
    )
