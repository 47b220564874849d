"""The evidence for the name or address of a document's seller or customer, which often has no
caption: a legal form, a place in the letterhead, a street and a postcode."""

import re
from collections.abc import Iterator
from functools import cached_property

from lattice.heads.fields.candidates import LEGAL_FORM, Candidate, Document, squeezed
from lattice.text.cells import Cell
from lattice.text.field_roles import Target
from lattice.text.glossary import words_of

WEIGHTS = {
    "under the party": 7.5,
    "in the party's block": 1.5,
    "in the other's block": -6.0,
    "legal form": 3.0,
    "first company": 2.5,
    "letterhead": 3.5,
    "before an address": 1.5,
    "in a web address": 2.5,
    "not a name": -5.0,
    "unremarkable": -3.5,
    "second line": -4.0,
    "part of a name": -3.5,
    "whole address": 7.0,
    "part of an address": 1.0,
    "line after the postcode": -1.0,
    "first address": 2.5,
    "not an address": -4.0,
}

_DOMAIN = re.compile(r"(?:@|www\.|://)([\w-]+)\.", re.IGNORECASE)
_POSTCODE = re.compile(
    r"(?<![\w/.-])(?:[A-Z]{1,2}-?)?(?:\d{4,6}|\d\d-\d{3}|\d{3} \d\d|\d{4}-\d{3})(?![\w/.-]?\d)"
    r"|\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}\b|\b[A-Z]\d[A-Z] \d[A-Z]\d\b"
)
STREET = re.compile(
    r"\b(?:street|st|road|rd|avenue|ave|lane|drive|way|suite|floor|unit|lot|rue|bd|boulevard|chemin"
    r"|calle|avda|avenida|plaza|via|viale|piazza|corso|rua|ul|al|jalan|jln)\b"
    r"|(?:stra(?:ss|ß)e|str\.|weg|platz|allee|gasse|straat|laan|gracht|gatan|vej|katu)(?!\w)",
    re.IGNORECASE,
)
_CONTACTS = (
    "phone",
    "fax",
    "tax",
    "registration",
    "bank",
    "invoice",
    "date",
    "total",
    "page",
    "customer",
)
_FROM, _TO = ("from", "von", "de", "van"), ("to", "an", "aan", "ship to", "deliver to")
_BLOCK_ROWS = 5


class Parties:
    """Gathers that evidence in one document."""

    def __init__(self, document: Document) -> None:
        self._document = document

    def evidence(self, candidate: Candidate, target: Target) -> Iterator[str]:
        wanted = "customer" if "customer" in target.qualifiers else "seller"
        party, distance = self._blocks.get(candidate.cell, (None, 0))
        if party and party != wanted:
            yield "in the other's block"
        if target.role == "address":
            yield from self._address(candidate, wanted == "seller" and not party)
            yield from ["in the party's block"] * (2 if party == wanted else 0)
            yield from ["not an address"] * (party is None and wanted == "customer")
            return
        if party == wanted:
            yield "under the party" if distance == 0 else "in the party's block"
        found = [
            *self._name(candidate),
            *(self._letterhead(candidate) if wanted == "seller" else ()),
        ]
        yield from found
        if party is None and (wanted == "customer" or all(WEIGHTS[each] < 0 for each in found)):
            yield "unremarkable"

    def has_block(self, cell: Cell) -> bool:
        """Say whether a cell is among the details of the seller or the customer."""
        return cell in self._blocks

    @cached_property
    def _blocks(self) -> dict[Cell, tuple[str, int]]:
        """The cells beside and under a caption such as "Bill to", with their distance from it."""
        document, blocks = self._document, {}
        for cell in document.grid.cells():
            caption, _, rest = cell.text.partition(":")
            if opening := document.party_caption(cell):
                caption, rest = opening, cell.text[len(opening) :]
            if not (party := self._party_of(caption)):
                continue
            row = document.grid.rows[cell.row]
            beside = next((each for each in row[cell.column + 1 :] if each.text), None)
            is_pair = beside and not document.meaning_of(beside.text).has(
                *_CONTACTS, "number", "seller"
            )
            is_pair = is_pair and beside and not self._party_of(beside.text.partition(":")[0])
            first = cell if rest.strip() else beside if is_pair and len(row) == 2 else None
            rows = range(cell.row + 1, min(cell.row + _BLOCK_ROWS, len(document.grid.rows)))
            under = [document.grid.in_column(first or cell, at) for at in rows]
            filled = [each for each in (first, *under) if each and each.text]
            names = [name for each in filled if (name := self._name_beside(each))]
            blocks.update({each: (party, at + len(names)) for at, each in enumerate(filled)})
            blocks.update(dict.fromkeys(names[:1], (party, 0)))
        return blocks

    def _name_beside(self, cell: Cell) -> Cell | None:
        """Return the cell that holds the name, if this one says "Name"."""
        meaning = self._document.meaning_of(cell.text.partition(":")[0][:80])
        if (
            meaning.unknown
            or not meaning.concepts
            or not {"name", "company"} >= {*meaning.concepts}
        ):
            return None
        beside = (e for e in self._document.grid.rows[cell.row][cell.column + 1 :] if e.text)
        return cell if cell.text.partition(":")[2].strip() else next(beside, None)

    def _party_of(self, caption: str) -> str | None:
        if re.search(r"\d", caption):
            return None
        meaning = self._document.meaning_of(caption[:80])
        words = " ".join(words_of(caption[:80]))
        if words in _FROM:
            return "seller"
        if words in _TO:
            return "customer"
        concepts = set(meaning.concepts) - {"name", "address", "company", "description", "invoice"}
        concepts -= {"delivery"}
        is_plain = len(meaning.unknown) < 2 and not LEGAL_FORM.search(caption)
        if is_plain and concepts in ({"seller"}, {"customer"}):
            return concepts.pop()
        return None

    def _name(self, candidate: Candidate) -> Iterator[str]:
        text, cell = candidate.text, candidate.cell
        if candidate.last_cell.row - cell.row > 1:
            yield from ("not a name", "not a name", "not a name")
            return
        forms = list(LEGAL_FORM.finditer(text))
        is_company = _is_company(text)
        meaning = self._document.meaning_of(text[:200])
        if is_company:
            yield "legal form"
        opening = self._document.party_caption(cell)
        if opening and candidate.start == cell.start:
            yield "part of a name"
        is_caption = (
            ":" in text
            or bool(self._name_beside(cell) not in (None, cell))
            or self._party_of(text) is not None
        )
        is_worded = not is_company and (meaning.has(*_CONTACTS) or not meaning.unknown)
        has_figures = len(re.findall(r"\d", text)) > 2 or "@" in text or "www." in text.lower()
        is_street = not is_company and STREET.search(text) and re.search(r"\d", text)
        faults = (is_caption, is_worded, has_figures, is_street, len(text.split()) > 8)
        yield from ["not a name"] * min(2, sum(map(bool, faults)) + meaning.has("bank"))
        if candidate.last_cell is not cell and not _is_wrapped(text):
            yield "second line"
        before = self._document.text[cell.start + len(opening) : candidate.start].rstrip()
        after = self._document.text[candidate.end : candidate.last_cell.end]
        is_cut = not is_company and after and not re.match(r"\s+[-–·•]|\s*\(.*\d", after)
        has_tail = forms and not is_company
        if is_cut or has_tail or LEGAL_FORM.search(after[:12]) or before[-1:] not in ":-–·•":
            yield "part of a name"
        if re.search(r"\s[-–·•]\s", text):
            yield "part of a name"
        under = self._document.grid.in_column(cell, cell.row + 1)
        if any(STREET.search(each) for each in (after, under.text if under else "")):
            yield "before an address"

    def _letterhead(self, candidate: Candidate) -> Iterator[str]:
        if candidate.cell is self._first_name and candidate.start == candidate.cell.start:
            yield "letterhead"
        if candidate.cell is self._first_company and _is_company(candidate.text):
            yield "first company"
        name = "".join(words_of(LEGAL_FORM.sub("", candidate.text)))
        if len(name) > 2 and any(name.startswith(e) or e.startswith(name) for e in self._domains):
            yield "in a web address"

    @cached_property
    def _first_name(self) -> Cell | None:
        """The first cell that is no title, if it is at the top."""
        for cell in self._document.grid.cells():
            if cell.row > 2:
                break
            meaning = self._document.meaning_of(cell.text[:200])
            is_name = meaning.unknown and not meaning.has("invoice", "date", "page")
            if is_name or LEGAL_FORM.search(cell.text):
                return cell
        return None

    @cached_property
    def _first_company(self) -> Cell | None:
        cells = self._document.grid.cells()
        free = (each for each in cells if self._blocks.get(each, ("",))[0] != "customer")
        return next((each for each in free if LEGAL_FORM.search(each.text, 2)), None)

    @cached_property
    def _domains(self) -> set[str]:
        found = {squeezed(each).replace("-", "") for each in _DOMAIN.findall(self._document.text)}
        return {each for each in found if len(each) > 3}

    def _address(self, candidate: Candidate, may_be_first: bool) -> Iterator[str]:
        lines = candidate.text.splitlines()
        strangers = sum(not self._may_be_address(line) for line in lines)
        yield from ["not an address"] * min(2, strangers)
        if not (_POSTCODE.search(candidate.text) or STREET.search(candidate.text)):
            return
        if strangers:
            return
        grid, first, last = self._document.grid, candidate.cell, candidate.last_cell
        above, under = grid.in_column(first, first.row - 1), grid.in_column(last, last.row + 1)
        before = self._document.text[first.start : candidate.start]
        is_cut = candidate.end < last.end or (before and self._may_be_address(before))
        starts = re.search(r"\d", lines[0]) or STREET.search(lines[0])
        runs_in = above and self._may_be_address(above.text) and STREET.search(above.text)
        runs_on = under and self._may_be_address(under.text) and lines[-1].endswith(",")
        ends = any(map(_has_postcode, lines[-2:]))
        is_whole = starts and ends and not (is_cut or runs_in or runs_on)
        yield "whole address" if is_whole else "part of an address"
        if is_whole and not _has_postcode(lines[-1]):
            yield "line after the postcode"
        if may_be_first and first.row <= self._first_postcode <= last.row:
            yield "first address"

    def _may_be_address(self, line: str) -> bool:
        has_words = re.search(r"[^\W\d]{3}", line) and not re.search(
            r"[@:]|www\.|\d{7}|\d{6}-", line
        )
        is_contact = self._document.meaning_of(line).has(*_CONTACTS)
        return bool(has_words) and not is_contact and not LEGAL_FORM.search(line, 2)

    @cached_property
    def _first_postcode(self) -> int:
        cells = (each for each in self._document.grid.cells() if _has_postcode(each.text))
        return next((each.row for each in cells if self._may_be_address(each.text)), -1)


def _has_postcode(line: str) -> bool:
    """Say whether a line has a postcode. A number before or just after a street is a house's."""
    street = STREET.search(line)
    found = _POSTCODE.search(line, street.end() + 4 if street else 0)
    return bool(found) and not (street and found and STREET.search(line, found.end()))


def _is_wrapped(name: str) -> bool:
    """Say whether the second of two lines cannot be a name without the first."""
    first, _, second = name.partition("\n")
    is_tail = LEGAL_FORM.search(second) and not _is_company(second)
    return bool(is_tail or first.endswith("&"))


def _is_company(text: str) -> bool:
    """Say whether a name ends or begins with a legal form."""
    forms = list(LEGAL_FORM.finditer(text))
    has_name = len(re.sub(r"\(.*?\)", "", LEGAL_FORM.sub("", text)).strip()) > 1
    return has_name and any(each.end() == len(text) or each.start() == 0 for each in forms)
