"""The listener through which `eval` and `tune` report progress and warnings."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from lattice.lir.diagnostics import Diagnostic
from lattice.lir.errors import LatticeError
from lattice.service import Run


class Progress:
    """A listener that ignores everything. An interface overrides the methods for what it shows."""

    def note(self, text: str) -> None:
        """Report what is being done."""

    def warn(self, text: str) -> None:
        """Report a warning about a file."""

    def finding(self, finding: Diagnostic) -> None:
        """Report a warning from the workflow's check."""

    def bad_rows(self, problems: Sequence[LatticeError]) -> None:
        """Report the rows that are left out, before any other is run."""

    def counting(self, total: int) -> AbstractContextManager[Callable[[Run], None]]:
        """Open a progress count of `total` rows, and yield the function to call after each."""
        return nullcontext(lambda _: None)
