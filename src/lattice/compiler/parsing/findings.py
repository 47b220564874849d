"""Collects diagnostics, so that one pass over a workflow reports all of its mistakes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from lattice.lir.diagnostics import CheckError, Diagnostic, Location, Report

MAX_FINDINGS = 100


class Findings:
    """The diagnostics of one compilation, with no duplicates."""

    def __init__(self) -> None:
        self.node: str | None = None
        """The path of the node that is being compiled."""
        self.errors = 0
        self.is_muted = False
        self._warns = True
        self._found: dict[tuple[object, ...], Diagnostic] = {}

    def error(
        self, code: str, message: str, at: Location | None, fix: str = "", **details: object
    ) -> None:
        self.extend([Diagnostic("error", code, message, fix, self.node, at, details=details)])

    def warning(
        self, code: str, message: str, at: Location | None, fix: str = "", **details: object
    ) -> None:
        if self._warns:
            self.extend([Diagnostic("warning", code, message, fix, self.node, at, details=details)])

    def extend(self, found: Iterable[Diagnostic]) -> None:
        """Add diagnostics. One in a shared schema, policy or callee is kept only once."""
        for each in () if self.is_muted else found:
            self.errors += each.severity == "error"
            self._found.setdefault((each.code, each.message, each.at or each.node), each)

    @property
    def failed(self) -> bool:
        return self.errors > 0

    @property
    def is_full(self) -> bool:
        """Say whether the limit on diagnostics is reached, so that suggesting a fix is wasted."""
        return self.is_muted or len(self._found) >= MAX_FINDINGS

    @contextmanager
    def about(self, node: str | None) -> Iterator[None]:
        outer, self.node = self.node, node
        try:
            yield
        finally:
            self.node = outer

    @contextmanager
    def muted(self) -> Iterator[None]:
        """Discard diagnostics during a trial pass, which is made only to learn a type."""
        outer, self.is_muted = self.is_muted, True
        try:
            yield
        finally:
            self.is_muted = outer

    @contextmanager
    def only_errors(self) -> Iterator[None]:
        """Discard warnings while compiling source that Lattice wrote."""
        outer, self._warns = self._warns, False
        try:
            yield
        finally:
            self._warns = outer

    def in_order(self) -> tuple[Diagnostic, ...]:
        found = sorted(self._found.values(), key=lambda each: each.severity != "error")
        shown = sorted(found[:MAX_FINDINGS], key=_position)
        if hidden := len(found) - len(shown):
            shown.append(Diagnostic("info", "more", f"{hidden:,} more findings are not shown"))
        return tuple(shown)


def refusal(code: str, message: str, at: Location | None, fix: str = "") -> CheckError:
    """Make the error for a mistake after which compilation cannot go on."""
    return CheckError(Report((Diagnostic("error", code, message, fix, at=at),)))


def _position(finding: Diagnostic) -> tuple[str, int, int]:
    return (finding.at.file, finding.at.line, finding.at.column) if finding.at else ("", 0, 0)
