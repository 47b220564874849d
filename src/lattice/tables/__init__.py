"""Batches in and results out: CSV, TSV, JSON, JSON Lines, xlsx, and folders of documents.

Each format's reader gives a `Source` of records. `Table` binds its columns to the fields of a
schema, and converts each cell by its field.
"""

from lattice.tables.cells import convert_cell
from lattice.tables.examples import read_examples
from lattice.tables.json_files import read_json
from lattice.tables.results import ResultWriter
from lattice.tables.table import Row, Table, open_table

__all__ = [
    "ResultWriter",
    "Row",
    "Table",
    "convert_cell",
    "open_table",
    "read_examples",
    "read_json",
]
