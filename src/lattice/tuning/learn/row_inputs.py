"""Checks that a row of a results file still shows the input of the run that it names."""

from collections.abc import Iterator

from lattice.contracts.runs import RunRecord
from lattice.lir.errors import FileError
from lattice.lir.values import Json
from lattice.runtime.people.respelling import is_as_written
from lattice.service import Service
from lattice.tables import is_blank, match_key

_Cells = dict[str, Json]


class RowInputs:
    """The cells that each run's row came with, read from the journal once for each batch."""

    def __init__(self, service: Service) -> None:
        self._batches = service.batches
        self._rows: dict[str, dict[str | None, _Cells]] = {}

    def require_unchanged(self, cells: _Cells, run: RunRecord) -> None:
        """Raise if the row's answer would be taught for an input that the row does not show."""
        shown = {match_key(column): cell for column, cell in cells.items()}
        for column, written in self._input_cells(run).items():
            if not is_as_written(shown.get(match_key(column), written), written):
                raise FileError(
                    f"its `{column}` is not what run {run.run_id} was given, so the row has been"
                    " edited, or sorted apart from its `run_id`",
                    fix="undo that, or write the file again with `lattice export`; sort whole rows",
                    code="row_mismatch",
                )

    def _input_cells(self, run: RunRecord) -> _Cells:
        """Return the row's cells that went into the input. Its others may be edited freely."""
        given = run.input if isinstance(run.input, dict) else {}
        if run.batch_id is None:
            return given
        if run.batch_id not in self._rows:
            rows = self._batches.rows(run.batch_id)
            self._rows[run.batch_id] = {}
            for row in rows:  # Rows with one key share a run, which had the first one's input.
                self._rows[run.batch_id].setdefault(row.run_id, row.cells)
        cells = self._rows[run.batch_id].get(run.run_id, {})
        fields, values = set(map(match_key, given)), list(_leaves(given))
        used = {
            column: cell
            for column, cell in cells.items()
            if match_key(column) in fields
            or (not is_blank(cell) and any(is_as_written(cell, each) for each in values))
        }
        return used or cells


def _leaves(value: Json) -> Iterator[Json]:
    if isinstance(value, dict):
        for each in value.values():
            yield from _leaves(each)
    else:
        yield value
