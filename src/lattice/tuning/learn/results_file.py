"""Finds a person's corrections in an edited results file.

The file is full of the workflow's own answers, and a head that is taught those only grows surer
of its mistakes. So a node's answer counts only where one of its cells differs from what the
journal says was written there, or where the row is marked as reviewed.
"""

from collections.abc import Iterator

from lattice.contracts.runs import RunRecord
from lattice.interpreter.scope import SKIPPED
from lattice.lir.advice import Advice, Option
from lattice.lir.errors import FileError, LatticeError
from lattice.lir.nodes import Classify
from lattice.lir.program import Program
from lattice.lir.values import Json, as_text
from lattice.runtime.people.typed_answers import OK
from lattice.service import Service
from lattice.service.past_runs import PastRun
from lattice.tables import PERSON, InputFile, Row, convert_cell, match_key, tidy
from lattice.text.notation import read_number
from lattice.tuning.data import problem_in_row, valid_input
from lattice.tuning.expected import OutputReader, unpacked
from lattice.tuning.fields import Field, Values, key_of, leaves_of, name_of, value_at
from lattice.tuning.learn.new_examples import NewExample
from lattice.tuning.learn.row_inputs import RowInputs
from lattice.tuning.targets import Target, targets_of

REVIEWED = "reviewed"
BEST_GUESS = "best_guess"
"""The column by which a sheet of `teach` is known. Every answer in one is a person's."""

_MARKS = {"ok", "okay", "done", "checked", "correct", "reviewed", "✔", "✅"}
_MOST_PREFIXES = 4


class ResultsFile:
    """A results file that a person has corrected, read against the runs that wrote it."""

    def __init__(
        self, source: InputFile, program: Program, service: Service, reviewed: bool
    ) -> None:
        self.problems: list[LatticeError] = []
        self.unreviewed = 0
        """Rows that nobody changed or marked."""
        self._source = source
        self._program = program
        self._runs, self._batches = service.runs, service.batches
        self._row_inputs = RowInputs(service)
        self._targets = targets_of(program)
        parts = dict.fromkeys([(), *(each[:1] for each in leaves_of(program.graph.output_schema))])
        names = ("status", "run_id", *map(name_of, parts))
        self._form = source.form(names)
        self._output = OutputReader(program, self._form.style)
        self._rows: list[Row] | None = None
        self._headers = self._form.columns or [*dict.fromkeys(self._keys())]
        self._status, self._run_id = self._column("status", "run_"), self._column("run_id", "run_")
        self._guess = None if self._run_id else self._column(BEST_GUESS, "")
        self._is_all_reviewed = reviewed or self._guess is not None
        self.is_ours = bool(self._run_id or self._guess)
        """False for a file of labelled rows, which is the user's own data."""
        self._mark = self._column(REVIEWED, "run_")
        self._inputs: dict[str | None, set[str]] = {}
        found = {each: self._column(name_of(each), "output_") for each in parts}
        self._columns = {each: column for each, column in found.items() if column}
        self._mark = None if self._mark in self._columns.values() else self._mark
        if len(self._columns) > 1:
            self._columns.pop((), None)
        self._require_columns([name_of(each) for each in parts if each] or ["output"])

    def new_examples(self) -> Iterator[NewExample]:
        for number, record in enumerate(self._form):
            try:
                if record.error or not isinstance(record.content, dict):
                    raise FileError(record.error or "it is not an object")
                yield from list(self._of_row(number, record.where, record.content))
            except LatticeError as error:
                self.problems.append(problem_in_row(record.where, error))

    def _keys(self) -> Iterator[str]:
        return (key for row in self._form if isinstance(row.content, dict) for key in row.content)

    def _column(self, name: str, prefix: str) -> str | None:
        """Find a result's column.

        Where the input had a column of that name, the result's own was given a prefix.
        """
        by_key = {match_key(each): each for each in reversed(self._headers)}
        keys = (match_key(prefix * times + name) for times in range(_MOST_PREFIXES, -1, -1))
        return next((by_key[key] for key in keys if key in by_key), None)

    def _require_columns(self, names: list[str]) -> None:
        if not self._targets:
            raise FileError(
                "no field of the workflow's output is an LLM node's answer as it was given, so a"
                " results file cannot correct one",
                fix="put the answer in `output`, or add a HUMAN node that `corrects` it",
            )
        if not self._columns:
            problem = f"it has no column of the output: {', '.join(f'`{e}`' for e in names)}"
            fix = "edit a file from `lattice run --out`, and keep its header"
            if self._column("request_id", ""):
                fix = "this is a sheet of the inbox: take it with `lattice answer --from` first"
            raise FileError(problem, where=self._form.name, fix=fix)
        if not (self._run_id or self._mark or self._is_all_reviewed):
            raise FileError(
                "it has no `run_id` column, so a person's answers cannot be told from the"
                " workflow's own",
                where=self._form.name,
                fix=Advice("if every row has been checked, add ", Option("reviewed")),
            )

    def _of_row(self, number: int, where: str, cells: dict[str, Json]) -> Iterator[NewExample]:
        run = self._run_of(cells)
        is_reviewed = self._is_all_reviewed or self._is_marked(cells, run)
        status = _text(cells.get(self._status or "")).lower() or (run.status if run else "")
        # The run may have gone on since the file was written, so the file's status speaks first.
        had_output = status in ("completed", "repeat") or not (status or run)
        written = (run.outcome or {}).get("value") if run and had_output else None
        if had_output and run is None and not is_reviewed:
            if _text(cells.get(self._run_id or "")):
                fix = f"mark it in a `{REVIEWED}` column; LATTICE_HOME says which journal is read"
                raise FileError("its run is not in the journal, so no change can be seen", fix=fix)
            self.unreviewed += 1
            return
        values, changed = self._read(cells | self._accepted(cells, run), written)
        taught = [
            target
            for target in self._targets
            if changed & target.places.keys()
            or (is_reviewed and had_output and _has_answer(target, values, run is not None))
        ]
        self.unreviewed += not (taught or changed or is_reviewed)
        if not taught:
            if changed:
                names = ", ".join(sorted(f"`{name_of(each)}`" for each in changed))
                problem = f"{names} was changed, but no LLM node gives that directly"
                raise FileError(problem, fix="correct the field that it is worked out from")
            return
        if run is not None:
            self._row_inputs.require_unchanged(cells, run)
        past = self._past(run, number)
        endings = {each: past.outcomes.get(each.step, SKIPPED).ending for each in taught}
        # Two branches may give one field. An answer is for the branch that was taken.
        reached = {name for each in taught if endings[each] != "skipped" for name in each.places}
        for target in taught:
            if endings[target] == "skipped" and reached & target.places.keys():
                continue
            # What stands in for an answer that was unsure, such as null, is no answer to confirm.
            if changed & target.places.keys() or endings[target] == "ok" or run is None:
                yield self._new_example(target, values, changed, past, where)

    def _run_of(self, cells: dict[str, Json]) -> RunRecord | None:
        run_id = _text(cells.get(self._run_id or "")).lower()
        run = self._runs.lookup(run_id) if run_id else None
        if run and run.workflow != self._program.name:
            raise FileError(f"its run is of `{run.workflow}`, not of `{self._program.name}`")
        return run

    def _is_marked(self, cells: dict[str, Json], run: RunRecord | None) -> bool:
        """Say whether the row is marked as reviewed.

        A column that came with the input says nothing of the output.
        """
        if (batch_id := run.batch_id if run else None) not in self._inputs:
            batch = self._batches.lookup(batch_id or "")
            self._inputs[batch_id] = set(map(match_key, batch.columns if batch else ()))
        if self._mark is None or match_key(self._mark) in self._inputs[batch_id]:
            return False
        cell = cells.get(self._mark)
        return _text(cell).lower() in _MARKS or bool(convert_cell(cell, {"type": "boolean"}))

    def _accepted(self, cells: dict[str, Json], run: RunRecord | None) -> dict[str, Json]:
        """Replace `ok` in place of a label with the node's candidate, as the inbox does."""
        accepted: dict[str, Json] = {}
        for target in self._targets:
            if not isinstance(target.node, Classify):
                continue
            for column in filter(None, map(self._columns.get, target.places)):
                is_ok = _text(cells.get(column)).lower() == OK
                if is_ok and all(each.name.lower() != OK for each in target.node.labels):
                    if run is not None:
                        outcome = self._past(run, 0).outcomes.get(target.step, SKIPPED)
                        accepted |= {column: outcome.value} if outcome.ending == "unsure" else {}
                    elif self._guess:
                        accepted[column] = cells.get(self._guess)
        return accepted

    def _read(self, cells: dict[str, Json], written: Json) -> tuple[Values, set[Field]]:
        """Return each field that has a column, and those that differ from what was written."""
        values: Values = {}
        changed: set[Field] = set()
        for part, column in self._columns.items():
            inside = [each for each in self._output.leaves if each[: len(part)] == part]
            before = {each: value_at(written, each) for each in inside}
            values |= before
            if _is_as_written(cell := cells.get(column), value_at(written, part)):
                continue
            cell = cell if _text(cell) else None
            cell = cell if part in self._output.leaves else unpacked(cell)
            typed = dict(self._output.fields_of(cell, part))
            for each in inside:
                value = self._output.checked(each, typed.get(each))
                if not self._output.leaves[each].same(value, before[each]):
                    values[each] = value
                    changed.add(each)
        return values, changed

    def _past(self, run: RunRecord | None, number: int) -> PastRun:
        if run is not None:
            return PastRun(self._program, run, self._runs.events(run.run_id))
        self._rows = self._rows or list(self._source.labelled_rows(self._program.input))
        if error := self._rows[number].error:
            raise FileError(error)
        given = valid_input(self._rows[number].value, self._program)
        return PastRun(self._program, RunRecord("", self._program.name, "", given, 0), ())

    def _new_example(
        self, target: Target, values: Values, changed: set[Field], past: PastRun, where: str
    ) -> NewExample:
        if not target.is_whole(values):
            problem = f"the file has only a part of the answer of `{target.path}`"
            raise FileError(problem, fix="an example needs every field: put them all in `output`")
        if (given := past.input_of(target.step)) is None:
            raise FileError(f"the run did not get as far as an input for `{target.path}`")
        # One answer may stand in two columns, and the one that was changed is meant.
        places = {target.places[each] for each in changed & target.places.keys()}
        meant = {
            each: value
            for each, value in values.items()
            if each in changed or target.places.get(each) not in places
        }
        return NewExample(
            target.path, given, target.answer(meant), PERSON, where, is_from_file=True
        )


def _text(cell: Json) -> str:
    return "" if cell is None else tidy(as_text(cell))


def _has_answer(target: Target, values: Values, is_of_run: bool) -> bool:
    """Say whether the row has an answer.

    Without its run, a row of empty cells may be one that has no answer yet.
    """
    wanted = target.wanted(values).values()
    return bool(wanted) and (is_of_run or any(key_of(each) != "null" for each in wanted))


def _is_as_written(cell: Json, value: Json) -> bool:
    """Say whether an output's cell is unchanged, or only respelt as a number or a truth value.

    An input's cell may differ more, but here an accent or a date's order may be the correction.
    """
    now, before = _text(cell), _text(value)
    if now == before or (before.lower() in ("true", "false") and now.lower() == before.lower()):
        return True
    numbers = read_number(before) if isinstance(value, str) and before[-1:].isdigit() else ()
    return len(numbers) == 1 and read_number(now) == numbers and before[0].isdigit()
