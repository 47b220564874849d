"""A batch's progress, and its summary."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from lattice.cli.terminal import Terminal
from lattice.runtime.reading.states import STATES, RunState
from lattice.runtime.wording import counted, dollars
from lattice.service import Run

_LOG_EVERY_SECONDS = 10


class Tally:
    """Counts a batch's rows and what they used, and estimates the time left."""

    def __init__(self, total: int) -> None:
        self.total = total
        self.rows = 0
        self.states = Counter[RunState]({"completed": 0, "unsure": 0, "failed": 0})
        self._used: Counter[str] = Counter()
        self._usd: float | None = 0.0
        self._is_bound = False
        self._began = time.time()
        self._fresh_rows = 0

    def add(self, run: Run, *, is_repeat: bool) -> None:
        """Count a row. A row that got an earlier row's run, by its key, used nothing itself."""
        self.rows += 1
        self._fresh_rows += run.started_at >= self._began
        self.states[run.state] += 1
        if not is_repeat:
            self._used.update({"model call": run.model_calls, "repair": run.repairs})
            self._used.update({"escalation": run.escalations})
            self._is_bound |= run.is_cost_bound
            is_priced = self._usd is not None and run.total_cost_usd is not None
            self._usd = (self._usd or 0) + (run.total_cost_usd or 0) if is_priced else None

    def time_left(self) -> str:
        """Estimate the time left.

        Rows that an earlier command finished take no time, so they do not set the pace.
        """
        if not self._fresh_rows or self.rows == self.total:
            return ""
        seconds = (time.time() - self._began) / self._fresh_rows * (self.total - self.rows)
        return f"about {timedelta(seconds=round(seconds))} left"

    def summary(self) -> str:
        endings = ", ".join(
            f"{count:,} {STATES[each].label}" for each, count in self.states.items()
        )
        used = [counted(self._used[noun], noun) for noun in ("model call", "repair", "escalation")]
        took = timedelta(seconds=round(time.time() - self._began))
        spent = ", ".join((*used, dollars(self._usd, is_bound=self._is_bound)))
        return f"{counted(self.rows, 'row')} in {took}: {endings}\n{spent}"


@contextmanager
def showing(tally: Tally, terminal: Terminal) -> Iterator[Callable[[], None]]:
    """Yield what to call after each row, to move a bar or now and then add a line to a log."""
    console = Console(stderr=True, soft_wrap=True)
    if console.is_terminal:
        columns = (BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"))
        with Progress(*columns, console=console, transient=True) as bar:
            task = bar.add_task("", total=tally.total)
            yield lambda: bar.update(task, completed=tally.rows, description=tally.time_left())
        return
    logged_at = time.monotonic()

    def log() -> None:
        nonlocal logged_at
        if time.monotonic() - logged_at >= _LOG_EVERY_SECONDS and (left := tally.time_left()):
            logged_at = time.monotonic()
            terminal.note(f"{tally.rows:,} of {tally.total:,} rows, {left}")

    yield log
