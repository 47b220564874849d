"""Carries out `lattice run` or `lattice resume`, printing as it goes."""

from contextlib import AbstractContextManager, aclosing, nullcontext
from dataclasses import dataclass
from pathlib import Path

from lattice.cli.hosting import exit_status, line_of, report
from lattice.cli.progress import Tally, showing
from lattice.cli.terminal import Terminal
from lattice.contracts.event_codec import decode
from lattice.contracts.events import WouldCall
from lattice.contracts.journal import FINISHED, BatchRecord, RowRecord, RunRecord
from lattice.lir.errors import LatticeError
from lattice.lir.values import Json
from lattice.runtime.actions import batches, drift, recovery
from lattice.runtime.actions.results import WriteResult, results_file
from lattice.runtime.actions.starting import Caps, admit, new_run, set_going
from lattice.runtime.driving.engine import Engine
from lattice.runtime.reading.runs import Run, run_of
from lattice.runtime.setup.checking import Runnable
from lattice.runtime.wording import call_text

_TROUBLES_SHOWN = 20
_WAS_DRY = "This was a dry run: no call that changes anything was made."
_RETRY = "To try the failed rows again: lattice resume {batch} --failed"
_ADVICE = {
    "waiting": "To see what the waiting rows ask: lattice inbox",
    **dict.fromkeys(("unavailable", "timeout", "tool_error", "nothing_done"), _RETRY),
}


@dataclass
class Job:
    terminal: Terminal
    engine: Engine
    runnable: Runnable
    out: Path | None = None
    dry_run: bool = False
    _troubles: int = 0

    async def run_one(
        self, given: Json, caps: Caps, where: str = "", problem: str | None = None
    ) -> None:
        engine, runnable = self.engine, self.runnable
        self._check_caps(caps)
        cells = given if isinstance(given, dict) else {}
        with self._results(list(cells), None) as write:
            admitted = admit(engine, runnable, new_run(runnable, given, caps), where, problem)
            if isinstance(admitted, str):
                self.terminal.note(f"This input's key was seen before, in run {admitted}.")
            record = await engine.settled(set_going(engine, runnable, admitted))
            run = run_of(record, engine.journal)
            if self.dry_run:
                self._report_rehearsal(run, "")
            else:
                report(self.terminal, engine, record)
            write(cells, run)
        if self.dry_run:
            self.terminal.note(_WAS_DRY)

    async def run_file(
        self,
        source: batches.BatchInput,
        caps: Caps,
        limit: int | None,
        concurrency: int | None,
        again: bool,
    ) -> None:
        table = source.open(self.runnable.program)
        if table.single:
            (row,) = table
            return await self.run_one(row.value, caps, row.where, row.error)
        self._check_caps(caps)
        with self._results(table.columns, source.path) as write:
            batch, is_continued = batches.open_batch(
                self.engine, self.runnable, source, table, limit=limit, caps=caps, again=again
            )
            for warning in table.warnings:
                self._warn(warning)
            if is_continued:
                self.terminal.note(f"Continuing {batch.batch_id}. --again starts a new batch.")
            await self.run_batch(batch, write, limit=limit, concurrency=concurrency)
        if self.out is not None:
            self.terminal.note(f"Results are in {self.out}")
        return None

    async def run_batch(
        self,
        batch: BatchRecord,
        write: WriteResult,
        *,
        limit: int | None = None,
        concurrency: int | None = None,
        failed: bool = False,
    ) -> None:
        if self.engine.workers_for(self.runnable):
            self.terminal.note(f"The workers have {batch.batch_id}, and go on if you leave.")
        await batches.load_models(self.engine, batch)
        tally = Tally(batch.stored if limit is None else min(limit, batch.stored))
        rows = batches.run_batch(
            self.engine, batch, limit=limit, concurrency=concurrency, failed=failed
        )
        program = self.engine.stored(batch.program, batch.config).program
        rows = drift.watched(self.engine, program, rows, self._warn)
        keyed: set[str] = set()
        advice: set[str] = set()
        with showing(tally, self.terminal) as update:
            async with aclosing(rows):
                async for row, record in rows:
                    run = run_of(record, self.engine.journal)
                    tally.add(run, is_repeat=run.batch_id != batch.batch_id or run.run_id in keyed)
                    if record.key is not None:
                        keyed.add(run.run_id)
                    if next_step := _ADVICE.get(run.error_code or run.status):
                        advice.add(next_step)
                    self._report_row(row, run)
                    write(row.cells, run)
                    update()
        self.terminal.note(tally.summary())
        if self.dry_run:
            self.terminal.note(_WAS_DRY)
        elif advice:
            export = f"lattice export {batch.batch_id} --out {self.out or 'results.csv'}"
            self.terminal.note("\n".join(sorted(advice)).format(batch=batch.batch_id))
            self.terminal.note(f"To write the results afterwards: {export}")

    def _warn(self, message: str) -> None:
        self.terminal.note(f"warning: {message}")

    def _report_row(self, row: RowRecord, run: Run) -> None:
        if self.dry_run:
            return self._report_rehearsal(run, f"{row.where}: ")
        self.terminal.exit_with(exit_status(run))
        line = f"{row.where}  {line_of(run)}"
        self.terminal.result(run.to_json() | {"row": row.where}, None if self.out else line)
        if self.out and run.error and not self.terminal.as_json:
            self._troubles += 1
            if self._troubles <= _TROUBLES_SHOWN:
                self.terminal.note(line)
            elif self._troubles == _TROUBLES_SHOWN + 1:
                self.terminal.note("Further errors are in the results file's `error` column.")
        return None

    def _report_rehearsal(self, run: Run, prefix: str) -> None:
        self.terminal.exit_with(exit_status(run))
        events = self.engine.journal.runs.events(run.run_id)
        calls = [
            {"node": each.step, "tool": call.tool, "args": call.args, "certain": call.is_certain}
            for each in events
            if isinstance(call := decode(each), WouldCall)
        ]
        lines = [_rehearsed(call) for call in calls] + ([run.error] if run.error else [])
        text = "\n".join(prefix + line for line in lines or ["would change nothing"])
        self.terminal.result(run.to_json() | {"dry_run": True, "would_call": calls}, text)

    def _results(
        self, columns: list[str], source: Path | None
    ) -> AbstractContextManager[WriteResult]:
        if self.out is None:
            return nullcontext(lambda cells, run: None)
        return results_file(self.out, columns, self.runnable.program, source, self.dry_run)

    def _check_caps(self, caps: Caps) -> None:
        caps.require_prices(self.runnable)
        bindings = self.runnable.bindings
        profiles = [bindings.model(name).profile for name in self.runnable.model_classes()]
        is_free = profiles and not any(any(each.usd_per_mtok or ()) for each in profiles)
        if caps.nanos is not None and is_free:
            self.terminal.note("warning: these models are free, so --max-usd does not limit them")


async def resume_everything(terminal: Terminal, engine: Engine, failed: bool) -> None:
    told: set[str] = set()

    def tell(error: LatticeError, _: RunRecord | None) -> None:
        if isinstance(error, recovery.RunIsBusy):  # Nothing is wrong with it.
            terminal.note(error.message)
        elif error.message not in told:
            told.add(error.message)
            terminal.error(error)

    statuses, batch_ids = set(), set()
    async for record in batches.resume_everything(engine, failed, tell):
        statuses.add(report(terminal, engine, record, alone=False).status)
        if record.batch_id and record.status in FINISHED:
            batch_ids.add(record.batch_id)
    if not statuses:
        terminal.note("Nothing is unfinished.")
    if "waiting" in statuses:
        terminal.note("Only an answer moves a waiting run on: lattice inbox")
    for batch_id in sorted(batch_ids):
        terminal.note(f"To write the results: lattice export {batch_id} --out results.csv")


def _rehearsed(call: dict[str, Json]) -> str:
    verb = "would call" if call["certain"] else "might call"
    if call["args"] is None:
        return f"{verb} {call['tool']}, with arguments that depend on an earlier call or answer"
    return f"{verb} {call_text(call['tool'], call['args'])}"
