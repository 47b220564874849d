"""Whether a document is of the type that a node asks about.

A quotation has a number, a date and a total too, but they are not an invoice's.
"""

from collections.abc import Iterator

from lattice.heads.fields.candidates import Document
from lattice.text.field_roles import DOCUMENTS

_IF_UNTITLED, _IF_TITLED_OTHERWISE = 0.5, 0.25
_HEADING = frozenset({*DOCUMENTS, "number", "document", "dated", "date", "tax", "previous", "paid"})
_MISLEADING = frozenset({"quote", "reminder"})
"""These documents often name an invoice, so their titles count even if they do."""
_LONGEST_HEADING = 8
_TITLE_ROWS = 3


def titles_of(document: Document) -> list[set[str]]:
    """Return the types of document that each heading names, in reading order."""
    return list(_headings(document))


def _headings(document: Document) -> Iterator[set[str]]:
    for cell in document.grid.cells():
        words = cell.text.split()
        meaning = document.meaning_of(" ".join(words[:_LONGEST_HEADING]))
        named = set(meaning.concepts).intersection(DOCUMENTS)
        is_short = len(words) <= _LONGEST_HEADING and len(meaning.unknown) < 2
        is_short &= _HEADING.issuperset(meaning.concepts)
        is_short &= not (len(words) > 3 and cell.text.endswith((".", "!")))
        is_numbered = meaning.has("number", "date") or bool(document.figures[cell])
        is_alone = not is_numbered and cell is document.grid.rows[cell.row][-1]
        if named == {"delivery"} and cell.row >= _TITLE_ROWS:
            continue  # Further down, it heads an address or a charge.
        if is_short and is_alone and named:
            yield named
        elif (
            "invoice" in named and len(document.grid.rows[cell.row]) < 5 and meaning.has("number")
        ) or (is_short and "invoice" in named and len(document.grid.rows[cell.row]) < 4):
            yield {"invoice"}
        elif is_short and named and cell.row < _TITLE_ROWS and cell.column == 0:
            yield named - {"quote"} or {"order"}  # An invoice may begin by citing its quotation.


def chance_of_type(titles: list[set[str]], wanted: str, has_total: bool) -> float:
    """Return the chance that a document with these titles is of the wanted type."""
    for named in titles:
        if named & _MISLEADING - {wanted}:
            return _IF_TITLED_OTHERWISE
        if wanted in named:
            return 1.0
    if titles:
        return _IF_TITLED_OTHERWISE if wanted == "invoice" else 1.0 - _IF_TITLED_OTHERWISE / 2
    return 1.0 if has_total or wanted != "invoice" else _IF_UNTITLED
