"""Findings about a workflow: what is wrong, where, and the likely fix."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from lattice.lir.errors import LatticeError
from lattice.lir.values import Json, to_usd

Severity = Literal["error", "warning", "info"]

_EXCERPT_WIDTH = 120


@dataclass(frozen=True, slots=True)
class Location:
    """A stretch of one source line. Lines and columns count from 1."""

    file: str
    line: int
    column: int = 1
    length: int = 1
    source_line: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    def _excerpt(self) -> list[str]:
        """Return the source line, cut to a window if it is long, and carets under the place."""
        if not self.source_line:
            return []
        start = max(0, self.column - _EXCERPT_WIDTH // 2) if self.column > 80 else 0
        shown = self.source_line[start : start + _EXCERPT_WIDTH].replace("\t", " ")
        offset = self.column - 1 - start
        carets = "^" * max(1, min(self.length, len(shown) - offset))
        margin = " " * len(str(self.line))
        return [f"  {self.line} | {shown}", f"  {margin} | {' ' * offset}{carets}"]


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One finding about a workflow: what it is, where it is, and the likely fix."""

    severity: Severity
    code: str
    message: str
    fix: str = ""
    node: str | None = None
    at: Location | None = None
    story: tuple[str, ...] = ()
    """Lines that tell how a run would break the rule."""
    counterexample: Json = None
    """The same run as data."""
    verdict: Literal["proved", "refuted", "unknown"] | None = None
    details: Mapping[str, Json] = field(default_factory=dict, compare=False)
    """The facts behind the message that other code needs, such as the name of a `policy`."""

    def __str__(self) -> str:
        place = f"{self.at}: " if self.at else f"{self.node}: " if self.node else ""
        lines = [f"{place}{self.severity}[{self.code}]: {self.message}"]
        lines += self.at._excerpt() if self.at else []
        lines += [f"  {line}" for line in self.story]
        lines += [f"  fix: {self.fix}"] if self.fix else []
        return "\n".join(lines)

    def to_json(self) -> dict[str, Json]:
        found: dict[str, Json] = {
            "severity": self.severity,
            "code": self.code,
            "node": self.node,
            "message": self.message,
            "fix": self.fix or None,
        }
        if self.at:
            found |= {"file": self.at.file, "line": self.at.line, "column": self.at.column}
        if self.verdict:
            found["verdict"] = self.verdict
        if self.story:
            found["story"] = list(self.story)
        if self.counterexample is not None:
            found["counterexample"] = self.counterexample
        return found


@dataclass(frozen=True, slots=True)
class WorstCase:
    """The most that one run can spend."""

    nanos: int | None
    """In billionths of a dollar. None where a model's price is not known."""
    tokens: int

    @property
    def usd(self) -> float | None:
        return None if self.nanos is None else to_usd(self.nanos)


@dataclass(frozen=True, slots=True)
class Report:
    """Everything that checking a workflow found."""

    findings: tuple[Diagnostic, ...] = ()
    worst_case: WorstCase | None = None
    """None if checking stopped before the cost was worked out."""

    @property
    def errors(self) -> tuple[Diagnostic, ...]:
        return tuple(each for each in self.findings if each.severity == "error")

    @property
    def is_safe(self) -> bool:
        """Say whether the workflow may be run. There may still be warnings."""
        return not self.errors

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.findings))


class CheckError(LatticeError):
    """The workflow has errors, so it was not run."""

    code = "check"

    def __init__(self, report: Report) -> None:
        super().__init__("\n\n".join(map(str, report.errors)))
        self.report = report
