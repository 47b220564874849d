"""Writes what tuning found, for linking and for people."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from lattice.compiler import Workflow
from lattice.compiler.tuned import (
    DataFile,
    Entry,
    Goal,
    Guarantee,
    TunedFile,
    basis_of,
    graph_hash,
    read_tuned,
    retuned,
    tuned_path,
)
from lattice.compiler.workflow import contents_of
from lattice.lir.errors import FileError, LatticeError, UsageError
from lattice.lir.nodes import AnyLlmNode
from lattice.lir.program import Program
from lattice.lir.values import Json, digest
from lattice.runtime.batches import Source
from lattice.runtime.checking import Runnable
from lattice.runtime.engine import Engine
from lattice.runtime.wording import counted, usage_of
from lattice.tuning.data import read_data
from lattice.tuning.guarantee import CONFIDENCE
from lattice.tuning.tune import Certificate, Tuned
from lattice.verify import verify

ASSUMES = (
    "It assumes that future inputs are drawn like these rows, that these rows are a random sample"
    " of them, and that their labels are right."
)


def runnable_to_tune(engine: Engine, path: Path, say: Callable[[str], None]) -> Runnable:
    workflow = Workflow.load(path)
    if isinstance(contents_of(workflow), Program):
        fix = "tune the workflow's source, and compile it again"
        raise UsageError("a compiled program cannot be tuned", fix=fix, where=str(path))
    try:
        read_tuned(path)
    except FileError as error:
        kept = tuned_path(path).with_suffix(".json.old")
        with suppress(OSError):  # Checking then reports the file.
            tuned_path(path).replace(kept)
            say(f"warning: {error.message}. It is now {kept}")
    checked = engine.check(workflow)
    for finding in checked.report.findings:
        if finding.severity == "warning" and not finding.code.startswith("stale_"):
            say(str(finding))
    return checked.runnable()


def require_safe(tuned: Tuned, runnable: Runnable) -> None:
    """A threshold on a model's confidence may add a second opinion to the worst case."""
    settings = {path: each.settings for path, each in tuned.choices.items()}
    program = retuned(runnable.program, lambda path, _: settings.get(path))
    for error in verify(program, runnable.bindings.catalogue(runnable.tools)).errors:
        problem = f"the tuning is not kept, as the workflow would fail its check: {error.message}"
        raise LatticeError(problem, fix=error.fix, code=error.code)


def data_file(workflow: Path, source: Source, limit: int | None) -> DataFile:
    return DataFile(
        path=Path(os.path.relpath(source.path.resolve(), workflow.parent.resolve())).as_posix(),
        limit=limit,
        mapping=source.mapping,
        locale=source.locale,
        encoding=source.encoding,
        sheet=source.sheet,
    )


def source_of(workflow: Path, data: DataFile) -> Source:
    return Source(workflow.parent / data.path, data.mapping, data.locale, data.encoding, data.sheet)


def calibration_inputs(workflow: Path, program: Program) -> set[str]:
    """The digest of each row's input. Empty with no tuning, or if its rows cannot be read."""
    with suppress(LatticeError):
        if file := read_tuned(workflow):
            data = read_data(source_of(workflow, file.data), program, file.data.limit)
            return {digest(each.input) for each in data.cases}
    return set()


def file_text(tuned: Tuned, runnable: Runnable, data: DataFile, goal: Goal) -> str:
    graph, catalogue = runnable.program.graph, runnable.bindings.catalogue({})
    entries = {
        path: Entry(why=tuple(each.why), settings=each.settings, basis=basis_of(node, catalogue))
        for path, node in graph.walk()
        if isinstance(node, AnyLlmNode) and (each := tuned.choices.get(path))
    }
    guarantee = None
    if (certificate := tuned.certificate) and goal.max_error:
        guarantee = Guarantee(
            max_error=goal.max_error,
            confidence=CONFIDENCE,
            rows=certificate.rows,
            let_through=certificate.cut.let_through if certificate.cut else 0,
            wrong=certificate.cut.wrong if certificate.cut else 0,
            workflow=graph_hash(graph),
        )
    file = TunedFile(tuned=1, data=data, goal=goal, guarantee=guarantee, nodes=entries)
    unpinned = {"nodes": {"__all__": {"settings": {"setup"}}}}
    document = file.model_dump(mode="json", exclude=unpinned, exclude_none=True)
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"


def summary_json(tuned: Tuned, goal: Goal) -> dict[str, Json]:
    guarantee = None
    if certificate := tuned.certificate:
        cut = certificate.cut
        guarantee = {
            "max_error": goal.max_error,
            "confidence": CONFIDENCE,
            "rows": certificate.rows,
            "threshold": cut.threshold if cut else None,
            "let_through": cut.let_through if cut else 0,
            "wrong": cut.wrong if cut else 0,
            "rows_needed": certificate.rows_needed,
            "assumes": ASSUMES,
        }
    nodes = {
        path: {
            "rows": each.rows,
            "accuracy": each.accuracy,
            "escalated": each.escalated,
            "settings": each.settings.model_dump(mode="json", exclude={"usual", "setup"}),
            "why": each.why,
        }
        for path, each in tuned.choices.items()
    }
    spent = {"model_calls": tuned.model_calls, "cost_usd": tuned.usd}
    return {
        "rows": tuned.rows,
        "nodes": nodes,
        "guarantee": guarantee,
        **spent,
        "notes": tuned.notes,
    }


def summary_lines(tuned: Tuned, goal: Goal) -> Iterator[str]:
    for path, each in tuned.choices.items():
        yield f"{path}, on {counted(each.rows, 'row')}:"
        first = "the head" if each.settings.head else "its model"
        yield from (f"  {line}" for line in each.why or [f"{first} answers alone"])
    if tuned.certificate and goal.max_error:
        yield from _guarantee_lines(tuned.certificate, f"{100 * goal.max_error:g}%")
    yield f"Tuning took {usage_of(tuned.model_calls, tuned.usd)}."


def _guarantee_lines(certificate: Certificate, limit: str) -> Iterator[str]:
    rows = counted(certificate.rows, "row")
    if cut := certificate.cut:
        yield (
            f"Guarantee: with {CONFIDENCE:.0%} confidence, at most {limit} of the rows that are"
            " let through are wrong."
        )
        rule = f"Below a confidence of {cut.threshold:g} a row is unsure" if cut.threshold else ""
        yield (
            f"  {rule or 'No threshold is needed'}. Of {rows}, that lets through"
            f" {cut.let_through:,} ({cut.let_through / certificate.rows:.0%}), "
            f"{cut.wrong:,} of them wrong."
        )
        yield f"  {ASSUMES}"
        return
    yield f"No threshold keeps the error within {limit} on {rows}, so every row will be unsure."
    if certificate.rows_needed:
        yield f"  That is too few to show it: it needs about {certificate.rows_needed:,} rows."
    else:
        yield (
            "  Even the most confident answers are wrong too often, so more rows would not help."
            " Add examples, check the rows' labels, or raise --max-error."
        )
