"""Reads what openpyxl's streaming skips: hidden rows, merged cells and Strict Open XML."""

import re
import shutil
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from openpyxl.utils import column_index_from_string

from lattice.tables.grid import HEADER_SEARCH_ROWS
from lattice.tables.source import MB

_TAG = re.compile(rb"<(?:\w+:)?(?P<name>row|mergeCell)\b(?P<attributes>[^<>]*)>")
_ROW_NUMBER = re.compile(rb"""\br=["'](\d{1,9})""")
_HIDDEN = re.compile(rb"""\b(?:hidden=["'](?:1|true)|ht=["']0)["']""")
_ACROSS = re.compile(rb"""ref=["']([A-Z]{1,3})(\d{1,9}):([A-Z]{1,3})\2["']""")
_LAST_HEADER_ROW = 10 * HEADER_SEARCH_ROWS

_STRICT = b"http://purl.oclc.org/ooxml/"
_STRICT_NAMESPACE = re.compile(re.escape(_STRICT) + rb"(\w+)/")
_TRANSITIONAL_NAMESPACE = rb"http://schemas.openxmlformats.org/\1/2006/"


@dataclass(slots=True)
class SheetLayout:
    """How a sheet is shown, apart from its values."""

    hidden_rows: set[int] = field(default_factory=set)
    merged: dict[int, list[range]] = field(default_factory=dict)
    """For the rows near the top, the indexes of each run of cells that are merged across."""


def read_outline(sheet: IO[bytes]) -> SheetLayout:
    """Read a sheet's XML for its hidden rows and merged cells, a piece at a time."""
    outline, number, rest = SheetLayout(), 0, b""
    while piece := sheet.read(MB):
        whole, _, rest = (rest[-MB:] + piece).rpartition(b">")
        for name, attributes in _TAG.findall(whole + b">"):
            if name == b"row":
                number = int(given[1]) if (given := _ROW_NUMBER.search(attributes)) else number + 1
                if _HIDDEN.search(attributes):
                    outline.hidden_rows.add(number)
            elif (found := _ACROSS.search(attributes)) and int(found[2]) <= _LAST_HEADER_ROW:
                first, last = (column_index_from_string(found[at].decode()) for at in (1, 3))
                outline.merged.setdefault(int(found[2]), []).append(range(first - 1, last))
    return outline


def is_strict(archive: zipfile.ZipFile) -> bool:
    if "_rels/.rels" not in archive.namelist():
        return False
    with archive.open("_rels/.rels") as relationships:
        return _STRICT in relationships.read(MB)


def write_transitional(path: Path, target: IO[bytes]) -> None:
    """Copy a Strict workbook under the usual namespaces, which each part declares at its start."""
    with (
        zipfile.ZipFile(path) as strict,
        zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy,
    ):
        for name in strict.namelist():
            with strict.open(name) as old, copy.open(name, "w") as new:
                new.write(_STRICT_NAMESPACE.sub(_TRANSITIONAL_NAMESPACE, old.read(MB)))
                shutil.copyfileobj(old, new)
