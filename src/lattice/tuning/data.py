"""Labelled rows for a whole workflow: an input, and what some or all of the output should be."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from lattice.lir.advice import Advice, Option
from lattice.lir.errors import FileError, LatticeError, suggest
from lattice.lir.program import Program
from lattice.lir.schema import Schema, summarise, types_of, with_defaults
from lattice.lir.values import Json, preview
from lattice.tables import InputFile, Row, Style, Table, convert_json, match_key
from lattice.tuning.expected import OutputReader, unpacked
from lattice.tuning.fields import Field, Leaf, Values, leaves_of, name_of
from lattice.tuning.progress import Progress

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_LAYOUT = "give each row an `input` and an `expected`, or name the columns after the fields"


@dataclass(frozen=True, slots=True)
class Case:
    """One labelled row."""

    where: str
    input: Json
    expected: Values
    """The fields that the row is scored on."""


@dataclass
class LabelledRows:
    """A file's usable rows, and what is wrong with the others."""

    cases: list[Case] = field(default_factory=list)
    problems: list[FileError] = field(default_factory=list)
    """A row that has one is not among the cases."""
    warnings: list[str] = field(default_factory=list)


def read_data(source: InputFile, program: Program, limit: int | None = None) -> LabelledRows:
    """Read labelled rows. Raise if the file is unreadable as a whole, or has no rows."""
    reader, data = _CaseReader(source, program), LabelledRows()
    for row in islice(reader.table, limit):
        try:
            data.cases.append(reader.case(row))
        except LatticeError as error:
            data.problems.append(problem_in_row(row.where, error))
    if not data.cases and not data.problems:
        raise FileError("it has no rows", where=source.path.name, fix=_LAYOUT)
    data.warnings = [*reader.table.warnings, *_settle_omissions(data.cases, reader.leaves)]
    return data


def read_usable(
    source: InputFile, program: Program, limit: int | None, progress: Progress
) -> LabelledRows:
    """Read labelled rows and report the bad ones. Raise if none is left."""
    data = read_data(source, program, limit)
    progress.bad_rows(data.problems)
    if not data.cases:
        raise FileError("none of its rows can be used", where=source.path.name)
    return data


def problem_in_row(where: str, error: LatticeError) -> FileError:
    message = f"{error.where}: {error.message}" if error.where else error.message
    return FileError(message, fix=error.fix, where=where)


def valid_input(given: Json, program: Program) -> Json:
    """Return a row's input, with the workflow's defaults filled in."""
    given = with_defaults(given, program.input)
    if violations := program.validator.violations(given):
        raise FileError(f"its input does not fit the workflow: {summarise(violations)}")
    return given


def _settle_omissions(cases: list[Case], leaves: dict[Field, Leaf]) -> Iterator[str]:
    """Take an omitted optional field as null, and yield a warning for each other omission."""
    named = {each for case in cases for each in case.expected}
    for each in filter(named.__contains__, leaves):
        lacking = [case for case in cases if each not in case.expected]
        if leaves[each].is_optional:
            for case in lacking:
                case.expected[each] = None
        elif lacking:
            hint = "; write null where it should be empty" if leaves[each].may_be_null else ""
            yield (
                f"`{name_of(each)}` is not scored where no value is given: {len(lacking):,} of"
                f" {len(cases):,} rows, from {lacking[0].where}{hint}"
            )


class _CaseReader:
    """Reads the rows of a labelled file as cases.

    A row's input and its expected output are each in one column, or in a column for each field.
    """

    def __init__(self, source: InputFile, program: Program) -> None:
        self.leaves = leaves_of(program.graph.output_schema)
        self._program = program
        self._source = source
        self._style = Style(source.locale)
        self._is_typed = source.path.suffix.lower() in _JSON_SUFFIXES
        self._output = OutputReader(program, self._style)
        self._columns: dict[Field, str] = {}
        self.table = self._open()

    def _open(self) -> Table:
        inputs = [name_of(each) for each in leaves_of(self._program.input) if each]
        inputs += self._program.input.get("properties", ())
        outputs = {name_of(each): each for each in (*self.leaves, *self._output.ids)}
        names = dict.fromkeys(["input", "expected", *inputs, *outputs], True)
        headers = self._table({"properties": names}, {}).columns
        by_key = {match_key(each): each for each in headers}
        chosen = dict(self._source.mapping)

        def column(*names: str) -> str | None:
            given = next((chosen.pop(name) for name in names if name in chosen), None)
            spare = (by_key.get(match_key(name)) for name in names)
            return given or next((each for each in spare if each not in (None, *used)), None)

        used: list[str] = []
        mapping: dict[str, str] = {}
        self._is_input_whole = "input" not in inputs or self._is_typed
        if self._is_input_whole and (whole := column("input")):
            mapping["input"] = whole
        else:
            self._is_input_whole = False
            for name in inputs:
                if found := column(f"input.{name}", name):
                    mapping[f"input.{name}"] = found
        used += mapping.values()
        parts: Schema = {"input": True if self._is_input_whole else self._program.input}
        if whole := column("expected"):
            mapping["expected"], parts["expected"] = whole, True
        for name, each in () if whole else outputs.items():
            if found := column(f"expected.{name}", name):
                place, key = self._output.ids.get(each, each), f"expected {len(parts)}"
                self._columns[place] = key
                mapping[key], parts[key] = found, self.leaves[place].schema
        for name in chosen:
            problem: str = Advice(
                Option("map"), f" names `{name}`, which is no field of the input or the output"
            )
            raise FileError(problem, fix=suggest(name, names))
        if len(parts) == 1 and headers:
            wanted = ", ".join(f"`{name}`" for name in ["expected", *outputs][:6])
            fix = Advice(f"name one of them {wanted}, or add ", Option("map"), ' "expected=COLUMN"')
            problem = f"none of its columns holds the expected output: {preview(headers, 300)}"
            raise FileError(problem, where=self._source.path.name, fix=fix)
        self._expected_column = whole
        return self._table({"properties": parts, "required": ["input"]}, mapping)

    def _table(self, schema: Schema, mapping: dict[str, str]) -> Table:
        try:
            return replace(self._source, mapping=mapping).labelled_rows(schema)
        except FileError as error:
            error.fix = error.fix.replace('"input.', '"')
            raise

    def case(self, row: Row) -> Case:
        if row.error:
            raise FileError(row.error)
        given = valid_input(self._input(row.value.get("input")), self._program)
        if self._expected_column is None:
            stated = {each: row.value.get(key) for each, key in self._columns.items()}
        elif "expected" in row.value:
            cell = row.value["expected"]
            stated = self._output.spread(cell if self._is_typed else unpacked(cell))
        else:
            stated = self._output.spread(None) if self._is_blank_null() else {}
        expected = {
            each: self._output.checked(each, value)
            for each, value in stated.items()
            if value is not None or self.leaves[each].may_be_null or self.leaves[each].is_list
        }
        if not expected:
            raise FileError("it has no expected output", fix="fill it in, or remove the row")
        return Case(row.where, given, expected)

    def _is_blank_null(self) -> bool:
        """Say whether an empty cell means null, as it can where the output is a single value."""
        return not self._is_typed and (len(self.leaves) == 1 or () in self._output.ids)

    def _input(self, given: Json) -> Json:
        schema = self._program.input
        if not self._is_input_whole:
            return given
        given = given if self._is_typed else unpacked(given)
        names = schema.get("required") or list(schema.get("properties", ()))
        if not isinstance(given, dict) and types_of(schema) == {"object"} and len(names) == 1:
            given = {names[0]: given}
        return convert_json(given, schema, self._style)
