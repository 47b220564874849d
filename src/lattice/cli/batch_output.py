"""Prints a batch as it runs: a line for each row, a progress bar, a summary and what to do next."""

from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path

from lattice.cli.progress import Tally, showing
from lattice.cli.run_output import (
    AGAIN_ADVICE,
    UNSURE_ADVICE,
    WAS_DRY,
    exit_status,
    line_of,
    print_dry_run,
    print_line,
    waiting_advice,
)
from lattice.cli.terminal import Terminal
from lattice.contracts.runs import FINISHED
from lattice.lir.errors import LatticeError
from lattice.service import DryRun, Service
from lattice.service.batches import BatchPass, RowResult
from lattice.service.recovery import RunIsBusy

_ERRORS_SHOWN = 20
_RETRY = "To try the failed rows again: lattice resume {batch} --failed"
_ADVICE = dict.fromkeys(("unavailable", "timeout", "tool_error", "nothing_done"), _RETRY)


@dataclass
class BatchPrinter:
    """With `out`, the results go to that file, and only the first errors are printed."""

    terminal: Terminal
    service: Service
    out: Path | None = None
    dry_run: bool = False
    _errors: int = 0

    async def run(self, rows: BatchPass, concurrency: int | None = None) -> None:
        terminal, batches, batch_id = self.terminal, self.service.batches, rows.batch.batch_id
        if batches.is_for_workers(rows.batch):
            terminal.note(f"The workers have {batch_id}, and go on if you leave.")
        ended = await batches.start(rows, terminal.warn, concurrency)
        tally, advice, has_held = Tally(rows.total), set(), False
        with showing(tally, terminal) as update:
            async with aclosing(ended):
                async for row in ended:
                    tally.add(row.run, is_repeat=row.is_repeat)
                    if next_step := _ADVICE.get(row.run.error_code or ""):
                        advice.add(next_step)
                    advice.update(waiting_advice(self.service, row.run))
                    has_held |= row.run.repeat_of not in (None, row.run.run_id)
                    self._print_row(row)
                    update()
        terminal.note(tally.summary())
        if has_held:
            terminal.note(AGAIN_ADVICE.format(run="RUN…") + "; or --again, for all rows")
        if tally.unsure and not self.dry_run:
            terminal.note(self._unsure_advice(batch_id))
        if self.dry_run:
            terminal.note(WAS_DRY)
        elif advice:
            export = f"lattice export {batch_id} --out {self.out or 'results.csv'}"
            terminal.note("\n".join(sorted(advice)).format(batch=batch_id))
            terminal.note(f"To write the results afterwards: {export}")

    def _unsure_advice(self, batch_id: str) -> str:
        file = self.out or "results.xlsx"
        export = "" if self.out else f" (`lattice export {batch_id} --out {file}` writes it)"
        return (
            f"Unsure rows were set aside, not guessed. Fill them in, in {file}{export}, and"
            f" `lattice learn WORKFLOW --from {file}` makes them examples.\n{UNSURE_ADVICE}"
        )

    def _print_row(self, row: RowResult) -> None:
        terminal, run = self.terminal, row.run
        if isinstance(run, DryRun):
            print_dry_run(terminal, run, f"{row.where}: ")
            return
        terminal.exit_with(exit_status(run))
        line = f"{row.where}  {line_of(run)}"
        terminal.result(run.to_json() | {"row": row.where}, None if self.out else line)
        if self.out and run.error and not terminal.as_json:
            self._errors += 1
            if self._errors <= _ERRORS_SHOWN:
                terminal.note(line)
            elif self._errors == _ERRORS_SHOWN + 1:
                terminal.note("Further errors are in the results file's `error` column.")


async def resume_all(terminal: Terminal, service: Service, failed: bool) -> None:
    """Resume all that is unfinished, printing each run, and each distinct error once."""
    told: set[str] = set()

    def tell(error: LatticeError, _: str | None) -> None:
        if isinstance(error, RunIsBusy):  # Nothing is wrong with it.
            terminal.note(error.message)
        elif error.message not in told:
            told.add(error.message)
            terminal.error(error)

    statuses, batch_ids, advice = set(), set(), set()
    async for run in service.recovery.resume_all(failed, tell, terminal.warn):
        print_line(terminal, run)
        statuses.add(run.status)
        advice.update(waiting_advice(service, run))
        if run.batch_id and run.status in FINISHED:
            batch_ids.add(run.batch_id)
    if not statuses:
        terminal.note("Nothing is unfinished.")
    for next_step in sorted(advice):
        terminal.note(next_step)
    for batch_id in sorted(batch_ids):
        terminal.note(f"To write the results: lattice export {batch_id} --out results.csv")
