"""Links a workflow again as its examples change, which is how new ones are validated."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from lattice.compiler import Linked, Workflow, link
from lattice.compiler.typechecking.scopes import ReadExamples
from lattice.lir.diagnostics import CheckError, Report
from lattice.lir.errors import FileError
from lattice.lir.program import Program
from lattice.lir.schema import Schema
from lattice.lir.values import Json
from lattice.service import Runnable
from lattice.tables import read_examples
from lattice.tuning.learn.examples_file import Refusal
from lattice.tuning.learn.new_examples import NewExample

_Rows = Iterator[tuple[int, Json, Json, bool] | FileError]


class Relinker:
    """Links a checked workflow again, with new examples or with its files as they are now."""

    def __init__(self, workflow: Workflow, runnable: Runnable) -> None:
        self.parts: dict[Path, dict[str, Schema]] = {}
        self._workflow = workflow
        self._catalogue = runnable.bindings.catalogue(runnable.tools)

        def note(path: Path, given: Schema, expected: Schema | None) -> Iterator[FileError]:
            if expected is not None:
                self.parts.setdefault(path.resolve(), {"input": given, "expected": expected})
            return iter(())

        self._link(note)

    def refusals(self, file: Path, new_examples: Sequence[NewExample]) -> Iterator[Refusal]:
        """Yield the examples that the compiler refuses, asking again until it finds no more."""
        left = dict(enumerate(new_examples, 1))

        def read(path: Path, *_: Schema | None) -> _Rows:
            rows = left.items() if path.resolve() == file else ()
            return ((line, each.input, each.expected, False) for line, each in rows)

        while left and (found := [e for e in self._link(read).findings if e.code == "bad_example"]):
            errors = {each.at.line: each for each in found if each.at}
            for line, error in errors.items():
                yield left.pop(line), FileError(error.message, fix=error.fix)

    def without_unlabelled(self) -> Program:
        """Link with the examples as they are on disk now. Unlabelled rows are slow to read."""

        def read(path: Path, given: Schema, expected: Schema | None) -> _Rows:
            return iter(()) if expected is None else read_examples(path, given, expected)

        program, findings = self._link(read)
        if program is None:
            raise CheckError(Report(findings))
        return program

    def _link(self, read: ReadExamples) -> Linked:
        root = Path(Path.cwd().anchor)  # Its paths have passed `check` already.
        return link(self._workflow, self._catalogue, read_examples=read, root=root)
