"""Prints for every command: results to standard output, and the rest to standard error."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING

import typer

from lattice.lir.errors import JournalError, LatticeError, UsageError
from lattice.lir.values import Json

if TYPE_CHECKING:
    from lattice.lir.diagnostics import Report

FAILED, BAD_USAGE, WAITING, INTERRUPTED = 1, 2, 3, 130

# Users' and models' text must not be able to move the cursor or retitle the window,
# nor to break a line of JSON in two.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def escape_controls(text: str) -> str:
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


class Terminal:
    """Prints a command's results and notes, and keeps its exit status."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.status = 0
        self._results = sys.stdout

    def say(self, text: str) -> None:
        """Print a result for people, unless JSON was asked for."""
        if not self.as_json:
            self._print(text)

    def result(self, record: Json, text: str | None) -> None:
        """Print a result, as JSON or as text, whichever was asked for."""
        if self.as_json:
            self._print(json.dumps(record, ensure_ascii=False))
        elif text is not None:
            self._print(text)

    def write(self, document: str) -> None:
        """Print a result that is the same with or without `--json`."""
        self._print(document)

    def note(self, text: str) -> None:
        """Print anything that is not a result, to standard error."""
        print(escape_controls(text), file=sys.stderr, flush=True)

    def warn(self, text: str) -> None:
        self.note(f"warning: {text}")

    def warn_of(self, report: "Report") -> None:
        for finding in report.findings:
            if finding.severity == "warning":
                self.note(str(finding))

    def error(self, error: LatticeError) -> None:
        self.note(str(error) if error.code == "check" else f"error: {error}")
        self.exit_with(BAD_USAGE if isinstance(error, UsageError | JournalError) else FAILED)

    def exit_with(self, status: int) -> None:
        """Make this the command's exit status, unless it has a worse one."""
        self.status = max(self.status, status, key=(0, WAITING, FAILED, BAD_USAGE).index)

    def _print(self, text: str) -> None:
        # On a terminal both streams are one screen, and a progress bar makes room for stderr.
        shared = self._results.isatty() and sys.stderr.isatty()
        print(escape_controls(text), file=sys.stderr if shared else self._results, flush=True)


@contextmanager
def command(as_json: bool = False) -> Iterator[Terminal]:
    """Turn errors into messages and an exit status. What tools print goes to standard error."""
    terminal = Terminal(as_json)
    try:
        with redirect_stdout(sys.stderr):
            yield terminal
    except LatticeError as error:
        terminal.error(error)
    except KeyboardInterrupt:
        terminal.note("Interrupted. Nothing is lost: `lattice resume` carries on.")
        raise typer.Exit(INTERRUPTED) from None
    raise typer.Exit(terminal.status)
