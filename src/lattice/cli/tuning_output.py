"""Prints the progress of `eval`, `tune` and `learn`, and the rows that they leave out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from lattice.cli.progress import Tally, showing
from lattice.cli.terminal import FAILED, Terminal
from lattice.lir.diagnostics import Diagnostic
from lattice.lir.errors import LatticeError
from lattice.service import Run
from lattice.tuning.progress import Progress

_PROBLEMS_SHOWN = 20


class PrintedProgress(Progress):
    """Prints tuning's progress and warnings to the terminal."""

    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal

    def note(self, text: str) -> None:
        self._terminal.note(text)

    def warn(self, text: str) -> None:
        self._terminal.warn(text)

    def finding(self, finding: Diagnostic) -> None:
        self.note(str(finding))

    def bad_rows(self, problems: Sequence[LatticeError]) -> None:
        """List the first few. A bad row fails alone: the command goes on, and exits 1."""
        for problem in problems[:_PROBLEMS_SHOWN]:
            self.note(f"error: {problem}")
            self._terminal.exit_with(FAILED)
        if (more := len(problems) - _PROBLEMS_SHOWN) > 0:
            self.note(f"and {more:,} more, from {problems[_PROBLEMS_SHOWN].where}")

    @contextmanager
    def counting(self, total: int) -> Iterator[Callable[[Run], None]]:
        tally = Tally(total)
        with showing(tally, self._terminal) as update:

            def count(run: Run) -> None:
                tally.add(run, is_repeat=False)
                update()

            yield count
