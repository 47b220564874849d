"""Writes the tuned file, and finds again the rows that one was tuned on."""

import json
import os
from contextlib import suppress
from pathlib import Path

from lattice.compiler import Workflow
from lattice.compiler.authoring.workflow import contents_of
from lattice.compiler.linking.tuned import (
    DataFile,
    Goal,
    Guarantee,
    TunedFile,
    TunedNode,
    basis_of,
    graph_hash,
    read_tuned,
    retuned,
    tuned_path,
)
from lattice.lir.errors import FileError, LatticeError, UsageError
from lattice.lir.nodes import AnyLlmNode
from lattice.lir.program import Program
from lattice.lir.values import digest
from lattice.service import Runnable, Service
from lattice.tables import InputFile
from lattice.tuning.data import read_data
from lattice.tuning.progress import Progress
from lattice.tuning.tune.guarantee import CONFIDENCE
from lattice.tuning.tune.tuner import Tuned
from lattice.verify import verify


def runnable_to_tune(service: Service, path: Path, progress: Progress) -> Runnable:
    """Check the workflow, first setting aside a tuned file that cannot be read."""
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
            progress.warn(f"{error.message}. It is now {kept}")
    checked = service.workflows.check(workflow)
    for finding in checked.report.findings:
        if finding.severity == "warning" and not finding.code.startswith("stale_"):
            progress.finding(finding)
    return checked.runnable()


def require_safe(tuned: Tuned, runnable: Runnable) -> None:
    """Raise if the tuned workflow would fail its check.

    A threshold on a model's confidence may add a second opinion to the worst case.
    """
    settings = {path: each.settings for path, each in tuned.choices.items()}
    program = retuned(runnable.program, lambda path, _: settings.get(path))
    for error in verify(program, runnable.bindings.catalogue(runnable.tools)).errors:
        problem = f"the tuning is not kept, as the workflow would fail its check: {error.message}"
        raise LatticeError(problem, fix=error.fix, code=error.code)


def data_file(workflow: Path, source: InputFile, limit: int | None) -> DataFile:
    return DataFile(
        path=Path(os.path.relpath(source.path.resolve(), workflow.parent.resolve())).as_posix(),
        limit=limit,
        mapping=dict(source.mapping),
        locale=source.locale,
        encoding=source.encoding,
        sheet=source.sheet,
    )


def source_of(workflow: Path, data: DataFile) -> InputFile:
    return InputFile(
        workflow.parent / data.path, data.mapping, data.locale, data.encoding, data.sheet
    )


def calibration_inputs(workflow: Path, program: Program) -> set[str]:
    """Return the digest of each row's input.

    Empty with no tuning, or if its rows cannot be read.
    """
    with suppress(LatticeError):
        if file := read_tuned(workflow):
            data = read_data(source_of(workflow, file.data), program, file.data.limit)
            return {digest(each.input) for each in data.cases}
    return set()


def file_text(tuned: Tuned, runnable: Runnable, data: DataFile, goal: Goal) -> str:
    graph, catalogue = runnable.program.graph, runnable.bindings.catalogue({})
    entries = {
        path: TunedNode(
            why=tuple(each.why), settings=each.settings, basis=basis_of(node, catalogue)
        )
        for path, node in graph.walk()
        if isinstance(node, AnyLlmNode) and (each := tuned.choices.get(path))
    }
    guarantee = None
    if (certificate := tuned.certificate) and certificate.cut and goal.max_error:
        guarantee = Guarantee(
            max_error=goal.max_error,
            confidence=CONFIDENCE,
            rows=certificate.rows,
            let_through=certificate.cut.let_through,
            wrong=certificate.cut.wrong,
            workflow=graph_hash(graph),
        )
    file = TunedFile(tuned=1, data=data, goal=goal, guarantee=guarantee, nodes=entries)
    unpinned = {"nodes": {"__all__": {"settings": {"setup"}}}}
    document = file.model_dump(mode="json", exclude=unpinned, exclude_none=True)
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"
