"""Batches in and results out: CSV, TSV, JSON, JSON Lines, xlsx, and folders of documents.

Each format's reader gives a `RecordSource` of records. `Table` binds its columns to the fields of a
schema, and converts each cell by its field.
"""

from lattice.tables.atomic_file import AtomicFile
from lattice.tables.cells import CellError, Style, convert_cell, convert_json
from lattice.tables.example_edits import EDITABLE, edited_examples
from lattice.tables.examples import MODEL, PERSON, ExampleRow, example_rows, read_examples
from lattice.tables.forms import Blank, FilledSheet
from lattice.tables.grid import is_blank
from lattice.tables.input_file import InputFile
from lattice.tables.json_files import read_json
from lattice.tables.names import match_key
from lattice.tables.replaceable import is_replaceable, mark_replaceable
from lattice.tables.results import ResultWriter
from lattice.tables.table import HiddenRows, Row, Table, open_table
from lattice.text.decoding import tidy

__all__ = [
    "EDITABLE",
    "MODEL",
    "PERSON",
    "AtomicFile",
    "Blank",
    "CellError",
    "ExampleRow",
    "FilledSheet",
    "HiddenRows",
    "InputFile",
    "ResultWriter",
    "Row",
    "Style",
    "Table",
    "convert_cell",
    "convert_json",
    "edited_examples",
    "example_rows",
    "is_blank",
    "is_replaceable",
    "mark_replaceable",
    "match_key",
    "open_table",
    "read_examples",
    "read_json",
    "tidy",
]
