"""A file or folder to read, with the options that say how to read it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from lattice.lir.schema import Schema
from lattice.tables.forms import Form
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

    def table(self, schema: Schema) -> Table:
        """Open it as rows whose cells are converted to the schema's fields."""
        return open_table(
            self.path,
            schema,
            mapping=self.mapping,
            locale=self.locale,
            encoding=self.encoding,
            sheet=self.sheet,
            hidden_rows=self.hidden_rows,
            mixed_currencies=self.mixed_currencies,
        )

    def labelled_rows(self, schema: Schema) -> Table:
        """Open it as rows to learn from or to score, all of them and in whatever currency."""
        return replace(self, hidden_rows="include", mixed_currencies=True).table(schema)

    def form(self, names: Iterable[str]) -> Form:
        """Open it as a sheet that people filled in. The header is found by these column names."""
        return Form(self.path, names, self.locale, self.encoding, self.sheet)
