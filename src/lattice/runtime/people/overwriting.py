"""Decides whether results or a review sheet may be written over an existing file.

No list could name every file that matters to somebody, so the rule runs the other way. A file is
replaced only if it holds no rows, or none but those that Lattice can write again.
"""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from lattice.contracts.journal import Journal
from lattice.contracts.runs import RunRecord
from lattice.lir.errors import FileError, UsageError
from lattice.lir.nodes import Classify, LlmNode
from lattice.lir.program import Program
from lattice.lir.values import Json
from lattice.runtime.people.respelling import is_as_written
from lattice.runtime.people.review import has_new_answers, open_sheet
from lattice.runtime.people.sheet_cells import REQUEST_ID
from lattice.runtime.people.typed_answers import ANSWER
from lattice.tables import FilledSheet, InputFile, is_replaceable

_ELSE = "delete it, or choose another name"
_NOT_OURS = ("it is not a file of results, and may be an input, a workflow or examples", _ELSE)
_UNLEARNED = (
    "it may hold corrections that have not been learned",
    f"teach them with `lattice learn --from`; or {_ELSE}",
)
_UNANSWERED = (
    "it may hold answers that have not been taken yet",
    f"take them with `lattice answer --from`; or {_ELSE}",
)
_RUN_COLUMN = re.compile(r"(?:run_)*(status|run_id|error)")
_OUTPUT_PREFIX = "output_"


def refuse_to_overwrite(journal: Journal, path: Path, in_use: Iterable[Path] = ()) -> None:
    """Raise if writing to `path` would lose anything, or replace one of the files in use."""
    if not os.path.isfile(path):  # noqa: PTH113 (never raises)
        return
    objection: tuple[str, str] | None
    if any(os.path.exists(each) and path.samefile(each) for each in in_use):  # noqa: PTH110
        objection = "the results would overwrite the input or the examples", "choose another name"
    else:
        objection = None if is_replaceable(path) else _objection_to(journal, path)
    if objection:
        raise UsageError(objection[0], where=str(path), fix=objection[1], code="would_overwrite")


def examples_files(program: Program) -> Iterator[Path]:
    """Yield the files that the program's examples and unlabelled rows came from."""
    for _, node in program.graph.walk():
        if isinstance(node, LlmNode) and node.examples_file and node.at:
            yield Path(node.at.file).parent / node.examples_file
        if isinstance(node, Classify) and node.unlabelled_file and node.at:
            yield Path(node.at.file).parent / node.unlabelled_file


def _objection_to(journal: Journal, path: Path) -> tuple[str, str] | None:
    if path.resolve().suffix.lower() != path.suffix.lower():  # A link to another kind of file.
        return _NOT_OURS
    try:
        if _has_no_rows(path):
            return None
        form = InputFile(path).form(("status", "run_id", "error", REQUEST_ID))
        if (first := next(iter(form), None)) is None:
            return None
        names = [name.lower() for name in first.content] if isinstance(first.content, dict) else []
        if (
            REQUEST_ID in names
            and any(name.startswith(ANSWER) for name in names)
            and "status" not in names
        ):
            return _UNANSWERED if has_new_answers(journal, open_sheet(InputFile(path))) else None
        if "run_id" not in names:
            return _NOT_OURS
        return None if _matches_journal(journal, form) else _UNLEARNED
    except (FileError, OSError):
        return _NOT_OURS


def _has_no_rows(path: Path) -> bool:
    header_lines = int(path.suffix.lower() in (".csv", ".tsv"))
    with path.open(encoding="latin-1") as file:
        return not any(islice((line for line in file if line.strip()), header_lines, None))


def _matches_journal(journal: Journal, form: FilledSheet) -> bool:
    """Tell whether every row says what its run does, as it will if the file was only saved anew."""
    inputs: dict[str, list[str]] = {}
    for record in form:
        if record.error or not isinstance(cells := record.content, dict):
            return False
        # Where an input had the name already, the run's own column comes later, with a prefix.
        own = {found[1]: name for name in cells if (found := _RUN_COLUMN.fullmatch(name))}
        status, run_id = (cells.get(own.get(name, "")) for name in ("status", "run_id"))
        if status == "not_started":
            continue
        if (run := journal.runs.get(str(run_id))) is None:
            return False
        if run.batch_id and run.batch_id not in inputs:
            batch = journal.batches.get(run.batch_id)
            inputs[run.batch_id] = batch.columns if batch else []
        given = inputs.get(run.batch_id or "") or (run.input if isinstance(run.input, dict) else ())
        has_output = status in ("completed", "repeat")
        for name in cells.keys() - {*given, *own.values()}:
            if not is_as_written(cells[name], _output(run, name) if has_output else None):
                return False
    return not form.warnings  # One tells of a title or another sheet, which a person added.


def _output(run: RunRecord, column: str) -> Json:
    """Return what a results file has in this column for a completed run."""
    output = (run.outcome or {}).get("value")
    fields = output if isinstance(output, dict) else {}
    while column not in fields and column.startswith(_OUTPUT_PREFIX):
        column = column.removeprefix(_OUTPUT_PREFIX)
    return fields.get(column, output if column == "output" else None)
