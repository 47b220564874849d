"""Prints a batch as it runs: a line for each row, a progress bar, a summary and what to do next."""

from collections.abc import Iterable
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path

from lattice.cli.progress import Tally, showing
from lattice.cli.run_output import (
    WAS_DRY,
    exit_status,
    line_of,
    print_dry_run,
    print_line,
)
from lattice.cli.terminal import Terminal
from lattice.contracts.runs import FINISHED
from lattice.lir.errors import LatticeError
from lattice.runtime.reading.batches import Finding, findings_of
from lattice.runtime.reading.states import STATES
from lattice.service import DryRun, Service
from lattice.service.batches import BatchPass, RowResult
from lattice.service.recovery import RunIsBusy

_ERRORS_SHOWN = 20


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
        tally = Tally(rows.total)
        with showing(tally, terminal) as update:
            async with aclosing(ended):
                async for row in ended:
                    tally.add(row.run, is_repeat=row.is_repeat)
                    self._print_row(row)
                    update()
        terminal.note(tally.summary())
        file = str(self.out or "results.xlsx")
        if self.dry_run:
            terminal.note(WAS_DRY)
        elif print_findings(terminal, findings_of(tally.states, batch_id), file):
            export = f"lattice export {batch_id} --out {file}"
            terminal.note(f"To write the results afterwards: {export}")

    def _print_row(self, row: RowResult) -> None:
        terminal, run = self.terminal, row.run
        if isinstance(run, DryRun):
            print_dry_run(terminal, run, f"{row.where}: ")
            return
        terminal.exit_with(exit_status(run))
        if self.out and not (run.error or terminal.as_json):
            return
        line = f"{row.where}  {line_of(run)}"
        terminal.result(run.to_json() | {"row": row.where}, None if self.out else line)
        if self.out and run.error and not terminal.as_json:
            self._errors += 1
            if self._errors <= _ERRORS_SHOWN:
                terminal.note(line)
            elif self._errors == _ERRORS_SHOWN + 1:
                terminal.note("Further errors are in the results file's `error` column.")


def print_findings(terminal: Terminal, findings: Iterable[Finding], file: str = "FILE") -> bool:
    """Print the states of a batch's rows that have a next step, and say whether any has."""
    told = [each for each in findings if each.next_step]
    for each in told:
        step = str(each.next_step).replace("--from FILE", f"--from {file}")
        terminal.note(f"{each.rows:,} {each.label}. {each.cause}\n  {step}")
    return bool(told)


async def resume_all(terminal: Terminal, service: Service, failed: bool) -> None:
    """Resume all that is unfinished, printing each run, and each distinct error once."""
    told: set[str] = set()

    def tell(error: LatticeError, _: str | None) -> None:
        if isinstance(error, RunIsBusy):  # Nothing is wrong with it.
            terminal.note(error.message)
        elif error.message not in told:
            told.add(error.message)
            terminal.error(error)

    states, batch_ids = set(), set()
    async for run in service.recovery.resume_all(failed, tell, terminal.warn):
        print_line(terminal, run)
        states.add(run.state)
        if run.batch_id and run.status in FINISHED:
            batch_ids.add(run.batch_id)
    if not states:
        terminal.note("Nothing is unfinished.")
    for state, meaning in STATES.items():
        if state in states and meaning.status == "waiting":
            terminal.note(str(meaning.run_step))
    for batch_id in sorted(batch_ids):
        terminal.note(f"To write the results: lattice export {batch_id} --out results.csv")
