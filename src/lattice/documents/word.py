"""Reads the text of a Word file (.docx) as it stands once its tracked changes are accepted."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from io import BytesIO
from xml.etree.ElementTree import Element

from lattice.documents.context import ReadContext
from lattice.documents.document import BETWEEN_CELLS, Document
from lattice.documents.html import html_text
from lattice.documents.markup_tables import MAX_SPAN, Cell, table_lines
from lattice.documents.safe_xml import parse_xml
from lattice.lir.errors import FileError
from lattice.text.decoding import tidy

# A drawing is stored twice, and `Fallback` is the copy for old programs.
_UNSEEN = {"del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "rt"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# By their codes in the fonts Symbol and Wingdings.
_SYMBOLS = {"F02D": "−", "F0A0": "€", "F0FE": "☒", "F0FD": "☒", "F0A8": "☐", "F06F": "☐"}


def is_word(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04") and b"word/document" in data


def read_word(data: bytes, reading: ReadContext) -> Document:
    """Read the headers, the body, the notes and the footers, in that order."""
    with zipfile.ZipFile(BytesIO(data)) as archive:
        package = _Package(archive, reading)
        main = package.related("", "officeDocument")[0]
        names = [
            *package.related(main, "header"),
            main,
            *package.related(main, "footnotes"),
            *package.related(main, "endnotes"),
            *package.related(main, "footer"),
        ]
        texts = ["\n".join(_lines(parse_xml(package.read(name)))).strip("\n") for name in names]
        # Programs that make Word files from web pages store the page whole.
        pages = [name for name in package.related(main, "aFChunk") if ".htm" in name]
        texts += (html_text(package.read(name)) for name in pages)
    text = tidy(re.sub(r"\n{3,}", "\n\n", "\n\n".join(dict.fromkeys(texts))))
    if not text:
        raise FileError("the Word file has no text", fix="if it holds a scan, save it as a PDF")
    return Document(reading.name, text)


class _Package:
    """The parts of a Word file, which are unpacked in memory."""

    def __init__(self, archive: zipfile.ZipFile, reading: ReadContext) -> None:
        self._archive = archive
        self._unpacked = reading.allowance.unpacked_bytes

    def read(self, name: str) -> bytes:
        size = self._archive.getinfo(name).file_size
        self._unpacked.take(size)
        with self._archive.open(name) as part:
            return part.read(size)

    def related(self, source: str, kind: str) -> list[str]:
        """Return the names of the parts of one kind that `source` refers to."""
        folder, name = posixpath.split(source)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        if listing not in self._archive.namelist():
            return []
        return sorted(
            posixpath.normpath(posixpath.join(folder, each.get("Target", ""))).lstrip("/")
            for each in parse_xml(self.read(listing))
            if each.get("Type", "").endswith(f"/{kind}") and each.get("TargetMode") != "External"
        )


def _lines(parent: Element) -> Iterator[str]:
    for block in _outermost(parent, "p", "tbl"):
        if block.tag == "tbl":
            rows = (row for row in _outermost(block, "tr") if row.find("trPr/del") is None)
            yield from table_lines([_cells(row) for row in rows])
            continue
        runs = list(_outermost(block, "r"))
        for line in "".join(map(_run_text, runs)).split("\n"):
            yield BETWEEN_CELLS.join(filter(None, map(str.strip, line.split("\t"))))
        for box in (box for run in runs for box in _outermost(run, "txbxContent")):
            yield from _lines(box)


def _outermost(parent: Element, *tags: str) -> Iterator[Element]:
    """Yield the elements with these tags, through wrappers such as links and content controls."""
    for child in parent:
        if child.tag in tags:
            yield child
        elif child.tag not in _UNSEEN:
            yield from _outermost(child, *tags)


def _run_text(run: Element) -> str:
    if any(_is_on(run.find(f"rPr/{style}")) for style in ("vanish", "strike", "dstrike")):
        return ""
    text = "".join(map(_characters, run))
    # A footnote's mark or raised cents must not join the number before them.
    is_raised = run.find("rPr/vertAlign[@val='superscript']") is not None
    return f" {text}" if is_raised and text[:1].isdigit() else text


def _characters(part: Element) -> str:
    if part.tag == "sym":
        return _SYMBOLS.get(part.get("char", "").upper(), " ")
    return (part.text or "") if part.tag == "t" else _CHARACTERS.get(part.tag, "")


def _is_on(switch: Element | None) -> bool:
    return switch is not None and switch.get("val") not in ("0", "false", "off")


def _cells(row: Element) -> list[Cell]:
    cells: list[Cell] = [[] for _ in range(_columns(row.find("trPr/gridBefore"), 0))]
    for cell in _outermost(row, "tc"):
        cells.append(list(_lines(cell)))
        cells += ([] for _ in range(1, _columns(cell.find("tcPr/gridSpan"), 1)))
    return cells


def _columns(setting: Element | None, default: int) -> int:
    return default if setting is None else min(int(setting.get("val", default)), MAX_SPAN)
