"""A file or folder to read, with the options that say how to read it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from lattice.lir.program import Program
from lattice.lir.schema import Schema
from lattice.tables.forms import FilledSheet
from lattice.tables.table import HiddenRows, Table, open_table


@dataclass(frozen=True)
class InputFile:
    """A path and its reading options. Each interface builds one, and it arrives here unchanged."""

    path: Path
    mapping: Mapping[str, str] = field(default_factory=dict)
    """The column to read each field from, where their names differ."""
    locale: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    hidden_rows: HiddenRows | None = None
    """What to do with a workbook's hidden rows. With no choice, one that has any is refused."""
    mixed_currencies: bool = False
    """Whether to run a column of several currencies though no field carries them."""

    def inputs_of(self, program: Program) -> Table:
        """Open it as the rows of a batch."""
        calls = (*program.tools.values(), *program.agents.values())
        return self._table(program.input, all(each.effect == "read" for each in calls))

    def _table(self, schema: Schema, is_only_read: bool) -> Table:
        return open_table(
            self.path,
            schema,
            mapping=self.mapping,
            locale=self.locale,
            encoding=self.encoding,
            sheet=self.sheet,
            hidden_rows=self.hidden_rows,
            mixed_currencies=self.mixed_currencies,
            is_only_read=is_only_read,
        )

    def labelled_rows(self, schema: Schema) -> Table:
        """Open it as rows to learn from or to score, all of them and in whatever currency."""
        whole = replace(self, hidden_rows="include", mixed_currencies=True)
        return whole._table(schema, is_only_read=True)

    def records(self, schema: Schema) -> Table:
        """Open it as records to look up."""
        return self._table(schema, is_only_read=False)

    def form(self, names: Iterable[str]) -> FilledSheet:
        """Open it as a sheet that people filled in. The header is found by these column names."""
        return FilledSheet(self.path, names, self.locale, self.encoding, self.sheet)
