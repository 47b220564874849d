"""Edits and checks a workflow's text that may not be saved yet."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from lattice.compiler.authoring.workflow import unsaved
from lattice.compiler.parsing.tree import Tree
from lattice.lir.advice import spell_options
from lattice.lir.diagnostics import CheckError, Diagnostic, Location, Severity
from lattice.lir.errors import UsageError
from lattice.lir.values import Json, as_text, to_usd
from lattice.server.editing import outlines, outputs
from lattice.server.editing.blocks import Edit
from lattice.server.editing.rewriting import rewritten
from lattice.server.editing.spans import ParsedText, Span, read_document
from lattice.service import Snapshot


@dataclass(frozen=True)
class Draft:
    """A workflow's text, with its data and outline."""

    text: str
    data: dict[str, Json] | None
    """Null, like `outline`, if the text must be mended before it can be shown as blocks."""
    outline: outlines.Outline | None


@dataclass(frozen=True)
class Finding:
    """One diagnostic, placed in the text."""

    severity: Severity
    code: str
    message: str
    fix: str
    node: str | None
    file: str | None
    """Set if it is in another file, such as a callee or an examples file."""
    line: int | None
    column: int | None
    at: list[int | str]
    """The address of the value that it points into."""
    verdict: Literal["proved", "refuted", "unknown"] | None
    story: list[str]
    path: dict[str, list[str]]
    """A counterexample's nodes, each with the nodes whose edges lead the run to it."""


@dataclass(frozen=True)
class WorstCase:
    """The most that one run can spend."""

    usd: float | None
    """Null if a model's price is not known."""
    tokens: int


@dataclass(frozen=True)
class Verdict:
    """The result of checking a text."""

    findings: list[Finding]
    worst_case: WorstCase | None


def edited(text: str, file: Path, edits: Sequence[Edit], following: Sequence[str] = ()) -> Draft:
    """Make edits to a text. The outputs of the graphs in `following` follow their last block."""
    try:
        document = read_document(text, file)
    except CheckError:
        document = None
    if not document or document.source.findings or not isinstance(document.source.tree.value, dict):
        if edits:
            problem = "the text cannot be read as blocks"
            raise UsageError(problem, fix="mend it in the text view", code="text_only")
        return Draft(text, None, None)
    for edit in edits:
        with outputs.following(data := document.source.tree.data, following):
            edit.apply(data)
        document = rewritten(document, data)
    return Draft(
        document.text, _shown(document.source.tree), outlines.of_source(document.source.tree)
    )


def _shown(tree: Tree, *, is_label: bool = False) -> Json:
    """Return a tree's data, keeping a label such as `1.10` as it was written."""
    if isinstance(tree.value, dict):
        has_labels = "op" in tree.value
        return {
            key: _shown(each, is_label=has_labels and key == "labels")
            for key, each in tree.value.items()
        }
    if isinstance(tree.value, list):
        return [_shown(each, is_label=is_label) for each in tree.value]
    return tree.text if is_label and tree.text != as_text(tree.value) else tree.value


def checked(text: str, file: Path, snapshot: Snapshot, root: Path) -> Verdict:
    """Check a text as if it were saved in this file, and place each finding in the text."""
    try:
        document = read_document(text, file)
        report = snapshot.check(unsaved(document.source, file))
    except CheckError as error:
        document, report = None, error.report
    order = ("error", "warning", "info")
    findings = sorted(report.findings, key=lambda each: order.index(each.severity))
    most = report.worst_case
    usd = None if most is None or most.nanos is None else to_usd(most.nanos)
    return Verdict(
        [_finding(each, file, document, root) for each in findings],
        WorstCase(usd, most.tokens) if most else None,
    )


def _finding(found: Diagnostic, file: Path, document: ParsedText | None, root: Path) -> Finding:
    at = found.at
    is_here = at is not None and at.file == str(file)
    steps = found.counterexample["path"] if found.counterexample else {}
    path: dict[str, list[str]] = {}
    for step, sources in steps.items():
        path.setdefault(re.sub(r"\[\d*\]", "", step), []).extend(sources)
    finding = Finding(
        found.severity,
        found.code,
        found.message,
        spell_options(found.fix, str, commands=False),
        found.node,
        None,
        at.line if at else None,
        at.column if at else None,
        _address(document, at) if is_here and at and document else [],
        found.verdict,
        list(found.story),
        path,
    )
    if is_here or not at:
        return finding
    return replace(finding, file=Path(os.path.relpath(at.file, root)).as_posix())


def _address(document: ParsedText, at: Location) -> list[int | str]:
    before = document.text.split("\n", at.line - 1)[-1]
    offset = len(document.text) - len(before) + at.column - 1
    address: list[int | str] = []
    span: Span | None = document.root
    while span:
        holding = ((n, e) for n, e in enumerate(span.entries) if e.start <= offset <= e.end)
        index, entry = next(holding, (0, None))
        if entry:
            address.append(entry.name if entry.key else index)
        span = entry.value if entry else None
    return address
