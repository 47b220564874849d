"""A file of answers: the examples that teach the head, or the sample that tests it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lattice.lir.errors import FileError
from lattice.lir.schema import Schema
from lattice.lir.values import Json, digest
from lattice.tables import MODEL, PERSON, AtomicFile, ExampleRow, edited_examples, example_rows
from lattice.text.sampling import text_key

OUTPUT = "label"
"""The name of the workflow's node, and of its output's field."""

_TEXT: Schema = {"type": "string"}


def row_id(text: str) -> str:
    """Name a row by its text, so that repeats share a name and a restart changes none."""
    return digest(text_key(text))[:16]


def object_with(field: str) -> Schema:
    return {"type": "object", "required": [field], "properties": {field: {"type": "string"}}}


class Answer(NamedTuple):
    row: str
    text: str
    label: str
    source: str = PERSON


class AnswerFile:
    """Reads and edits one file. With a `field`, its rows are whole inputs and outputs.

    The caller holds the folder's lock while it edits.
    """

    def __init__(self, path: Path, field: str | None = None) -> None:
        self.path, self._field = path, field
        self._parts = {
            "input": object_with(field) if field else _TEXT,
            "expected": object_with(OUTPUT) if field else _TEXT,
        }
        self._last_read: tuple[object, list[Answer]] = None, []

    def by_row(self) -> dict[str, Answer]:
        """Return each row's answer, oldest first. A person's beats a model's, as in a run."""
        found: dict[str, Answer] = {}
        for each in self._all():
            if each.source != MODEL or found.get(each.row, each).source == MODEL:
                found[each.row] = each
        return found

    def put(self, text: str, label: str | None) -> None:
        """Give a text this answer in place of any other, or with None, no answer."""
        row = row_id(text)
        old = {place for place, each in enumerate(self._all()) if each.row == row}
        self._edit(old, [] if label is None else [Answer(row, text, label)])

    def relabel(self, old: str, new: str) -> None:
        """Move every answer from one label to another, and keep their order."""
        answers = self._all()
        moved = [each._replace(label=new) if each.label == old else each for each in answers]
        if moved != answers:
            self._edit(set(range(len(answers))), moved)

    def _all(self) -> list[Answer]:
        stamp, (known, answers) = self._stamp(), self._last_read
        if stamp != known:
            rows = example_rows(self.path, self._parts["input"], self._parts["expected"])
            answers = list(map(self._answer, rows))
            self._last_read = stamp, answers
        return answers

    def _answer(self, row: ExampleRow | FileError) -> Answer:
        if isinstance(row, FileError):
            raise row
        text, label = row.input, row.expected
        if self._field and isinstance(text, dict) and isinstance(label, dict):
            text, label = text.get(self._field), label.get(OUTPUT)
        if not (isinstance(text, str) and isinstance(label, str)):
            where, fix = f"{self.path.name}:{row.line}", "correct the line, or remove it"
            raise FileError("it needs a text and one label", where=where, fix=fix)
        return Answer(row_id(text), text, label, row.source or PERSON)

    def _row(self, answer: Answer) -> ExampleRow:
        given: Json = {self._field: answer.text} if self._field else answer.text
        expected: Json = {OUTPUT: answer.label} if self._field else answer.label
        return ExampleRow(0, given, expected, answer.source)

    def _edit(self, removed: set[int], added: Sequence[Answer]) -> None:
        stamp = self._last_read[0]
        with AtomicFile(self.path) as draft:
            rows = list(map(self._row, added))
            draft.write(edited_examples(self.path, self._parts, removed, rows))
            if self._stamp() != stamp:  # Commands and editors take no lock.
                problem = "another program changed it just now"
                raise FileError(problem, where=self.path.name, fix="try again", code="busy")
            draft.publish()

    def _stamp(self) -> object:
        try:
            status = self.path.stat()
        except OSError as error:
            raise FileError(f"it cannot be read: {error.strerror}", where=self.path.name) from None
        return status.st_ino, status.st_mtime_ns, status.st_size
