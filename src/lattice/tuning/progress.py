"""What `eval` and `tune` have to say while they work."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from lattice.lir.diagnostics import Diagnostic
from lattice.lir.errors import LatticeError
from lattice.service import Run


class Progress:
    """Ignores everything. An interface overrides the methods for what it shows."""

    def note(self, text: str) -> None:
        """Hear what is being done."""

    def warn(self, text: str) -> None:
        """Hear a warning about a file."""

    def finding(self, finding: Diagnostic) -> None:
        """Hear a warning from the workflow's check."""

    def bad_rows(self, problems: Sequence[LatticeError]) -> None:
        """Hear of the rows that are left out, before any other is run."""

    def counting(self, total: int) -> AbstractContextManager[Callable[[Run], None]]:
        """Surround the running of this many rows, and give what to call after each."""
        return nullcontext(lambda _: None)
