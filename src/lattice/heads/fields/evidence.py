"""The evidence that a candidate is a field's value, which needs no examples.

Each piece of evidence has a weight in log odds. Their sum is a candidate's score, against 0 for
the field's being absent. The weights were set by hand; examples, where there are any, adjust them.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from itertools import groupby, pairwise

from lattice.heads.fields import parties
from lattice.heads.fields.arithmetic import Sums, size_of
from lattice.heads.fields.candidates import Candidate, Document
from lattice.heads.fields.document_type import chance_of_type, titles_of
from lattice.text.field_roles import HEADS, WHOLE, Kind, Target
from lattice.text.glossary import Meaning
from lattice.text.quoting import Span

WEIGHTS = parties.WEIGHTS | {
    "candidate": -3.0,
    # What the caption says.
    "named": 8.0,
    "partly named": 2.0,
    "kind named": 1.0,
    "kind alone": 6.5,
    "qualified": -3.0,
    "described": 1.5,
    "contradicted": -4.0,
    "other kind": -4.0,
    "unknown word": -0.8,
    "translated": -1.5,
    "beyond another value": -1.0,
    "among items": -5.0,
    "matches pattern": 2.0,
    # The document's own number and date.
    "in a sentence": -1.5,
    "reference": 3.0,
    "only date": 5.5,
    "first date": 1.0,
    "dateline": 3.0,
    "with time": 2.0,
    "near number": 2.0,
    "in range": -4.0,
    "date of issue": -2.0,
    "not a code": -5.0,
    "part of a code": -3.0,
    "short code": -1.5,
    "recurs": 0.7,
    # Amounts.
    "says gross": 2.0,
    "gross alone": -3.0,
    "says final": 2.5,
    "says due": 1.0,
    "due as asked": 6.0,
    "balance": -1.5,
    "says total": 1.5,
    "part paid": -4.5,
    "added to later": -5.0,
    "rounded": 6.0,
    "less than a later total": -3.5,
    "not money": -5.0,
    "with its currency": -1.5,
    "zero": -4.0,
    "largest": 1.0,
    "small": -2.5,
    "fits the sum": 3.5,
    "other part of the sum": -4.0,
    "settled": 3.0,
    "paid alike": 1.5,
    "tendered": -3.0,
    "last in row": 0.7,
    # Currencies.
    "beside an amount": 6.5,
    "shared sign": -5.5,
    "beside the total": 2.5,
    # Phrases.
    "cut short": -3.0,
    "further line": -2.0,
    "is a caption": -6.0,
}

_HEAD_OF = {"amount": "amount", "date": "date", "code": "number", "phrase": "name"}
_RANGE = re.compile(r" ?(?:[-–]|to|bis|au|al|a|tot|t/m|do|through) ?", re.IGNORECASE)
_TIME = re.compile(r"[ ,|T-]{1,4}\d\d?[:h]\d\d")
_DATELINE = re.compile(r"(?:[^\d:,]{2,30}, (?:\w{2,4} )?)?")
"""What stands before the date at the head of a letter: nothing, or as in "Lyon, le"."""
_NO_CODE = re.compile(r"[\d., ]*[.,]\d\d|\d\d?:\d\d(?::\d\d)?")
_OWN_KINDS: tuple[Kind, ...] = ("code", "date")
_LONGEST_ENTRY = 9
_MOST_CODES = 40


def score(evidence: list[str]) -> float:
    return sum(WEIGHTS[each] for each in evidence)


class Evidence:
    """Gathers the evidence in one document."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._parties = parties.Parties(document)

    def of(self, candidate: Candidate, target: Target) -> list[str]:
        found = ["candidate"]
        if target.role in ("party", "address"):
            return [*found, *self._parties.evidence(candidate, target)]
        if target.role == "currency":
            return [*found, *self._currency(candidate, target)]
        found += _caption(candidate, target)
        if target.spec.pattern or target.spec.choices:
            found.append("matches pattern")
        by_kind = {"amount": self._amount, "date": self._date, "code": self._code}
        found += by_kind.get(target.kind, self._phrase)(candidate, target)
        if target.role == "own":
            found += self._own(candidate, target, "kind alone" in found)
        return found

    def _own(self, candidate: Candidate, target: Target, is_bare: bool) -> Iterator[str]:
        """A bare "Number" or "Date" gives way to a fuller caption, and to the party it is under."""
        if is_bare and target.kind in self._fully_named:
            yield "qualified"
        row = [each for each in self._document.grid.rows[candidate.cell.row] if each.text]
        if is_bare and target.kind == "code" and len(row) < 3 and self._parties.has_block(row[0]):
            yield "qualified"
        if len(candidate.cell.text.split()) > _LONGEST_ENTRY:
            yield "in a sentence"

    @cached_property
    def _fully_named(self) -> set[Kind]:
        return {
            kind
            for kind in _OWN_KINDS
            for each in self._document.candidates(kind)
            if set(each.caption.meaning.concepts) == {"invoice", _HEAD_OF[kind]}
        }

    @cached_property
    def sums(self) -> Sums:
        return Sums(self._document)

    def chance_of_type(self, target: Target) -> float:
        """Return the chance that the document is of the type whose field this is."""
        wanted = target.document or (
            "invoice" if target.role == "own" and target.kind == "code" else None
        )
        if wanted is None:
            return 1.0
        has_total = any(
            each.caption.meaning.has("total", "due", "gross") and not each.caption.meaning.unknown
            for each in self._totals
        )
        has_total |= any("gross" in each for each in self.sums.parts.values())
        return chance_of_type(self._titles, wanted, has_total)

    @cached_property
    def _titles(self) -> list[set[str]]:
        return titles_of(self._document)

    def _date(self, candidate: Candidate, target: Target) -> Iterator[str]:
        if candidate.start in self._ranges:
            yield "in range"
        if "due" in target.qualifiers and self._free_dates[:1] == [candidate.value]:
            yield "date of issue"
        if target.role != "own":
            return
        if self._free_dates == [candidate.value]:
            yield "only date"
        if self._free_dates[:1] == [candidate.value]:
            yield "first date"
        if _DATELINE.fullmatch(self._document.text, candidate.cell.start, candidate.start):
            is_whole = candidate.end >= candidate.cell.end - 1 and not candidate.caption.meaning.concepts
            yield from ["dateline"] * is_whole
        if _TIME.match(self._document.text, candidate.end):
            yield "with time"
        if not self._numbered_rows.isdisjoint(
            range(candidate.cell.row - 1, candidate.cell.row + 2)
        ):
            yield "near number"

    @cached_property
    def _ranges(self) -> set[int]:
        dates, text = self._document.candidates("date"), self._document.text
        pairs = pairwise(dates)
        return {e.start for a, b in pairs if _RANGE.fullmatch(text, a.end, b.start) for e in (a, b)}

    @cached_property
    def _free_dates(self) -> list[object]:
        """The dates that no caption gives to something other than the document."""
        free = (
            each.value
            for each in self._document.candidates("date")
            if set(each.caption.meaning.concepts) <= HEADS | {"invoice", "document", "other"}
            and each.start not in self._ranges
            and not each.caption.is_in_items
        )
        return list(dict.fromkeys(free))

    @cached_property
    def _numbered_rows(self) -> set[int]:
        codes = self._document.candidates("code")
        return {each.cell.row for each in codes if each.caption.meaning.has("invoice")}

    def _code(self, candidate: Candidate, target: Target) -> Iterator[str]:
        document = self._document
        if _NO_CODE.fullmatch(candidate.text) or candidate.start in self._dated:
            is_dashed = candidate.caption.meaning.has("number") and candidate.start in self._dated
            yield "short code" if is_dashed else "not a code"
        if (candidate.start, candidate.end) in self._parts_of_codes:
            yield "part of a code"
        if len(candidate.text) < 3:
            yield "short code"
        elif document.count("code", candidate.value) > 1:
            yield "recurs"

    @cached_property
    def _dated(self) -> set[int]:
        dates = self._document.candidates("date")
        return {each.start for each in dates if not each.text.isdigit()}

    @cached_property
    def _parts_of_codes(self) -> set[Span]:
        """The codes that lie within a longer one, which has a caption."""
        parts: set[Span] = set()
        for _, in_cell in groupby(self._document.candidates("code"), lambda each: each.cell):
            codes = list(in_cell)[:_MOST_CODES]
            for whole in (each for each in codes if each.caption.meaning):
                inside = (e for e in codes if whole.start <= e.start and e.end <= whole.end)
                parts.update((each.start, each.end) for each in inside if each is not whole)
        return parts

    def _amount(self, candidate: Candidate, target: Target) -> Iterator[str]:
        sums, size, meaning = self.sums, size_of(candidate), candidate.caption.meaning
        wants_money = target.role == "total" or bool(
            target.qualifiers & {"net", "tax", "discount", "delivery", "paid", "fee", "tip"}
        )
        if self._document.is_percentage(candidate.end) != ("rate" in target.qualifiers):
            yield from ("not money", "not money") if wants_money else ("not money",)
        if "rate" in target.qualifiers or not wants_money:
            return
        if re.match(r"[^\d\s(+-]+ ", candidate.text):
            yield "with its currency"
        if not sums.is_money(candidate):
            yield "not money"
        if self._last_in_row[candidate.cell.row] == candidate.end:
            yield "last in row"
        part = "gross" if target.role == "total" else min(target.qualifiers - {"total"}, default="")
        if part in ("gross", "net", "tax") and (
            plays := sums.parts[size] & {"gross", "net", "tax"}
        ):
            yield "fits the sum" if part in plays else "other part of the sum"
        if target.role == "total":
            yield from self._total(candidate, target)
        elif meaning.has("total"):
            yield "says total"

    @cached_property
    def _last_in_row(self) -> dict[int, int]:
        return {each.cell.row: each.end for each in self._document.candidates("amount")}

    def _total(self, candidate: Candidate, target: Target) -> Iterator[str]:
        sums, size, meaning = self.sums, size_of(candidate), candidate.caption.meaning
        wants_due = (
            bool(target.qualifiers & {"due", "balance"}) and "total" not in target.qualifiers
        )
        if _is_total(meaning):
            yield from (f"says {each}" for each in ("gross", "final", "due") if meaning.has(each))
            if meaning.concepts == ("gross",):
                yield "gross alone"
            if wants_due and meaning.has("due", "balance"):
                yield "due as asked"
            elif meaning.has("balance"):
                yield "balance"
            if not wants_due and size in self._remainders:
                yield "part paid"
            if not wants_due:
                yield from self._later_totals(candidate)
        if size in self._rounded:
            yield "rounded"
        elif size in self._rounded.values():
            yield "added to later"
        if self._is_conditional(candidate):
            yield "contradicted"
        if not size and not wants_due:
            yield "zero"
        if sums.sizes and not wants_due:
            rivals = [e for e in sums.sizes[:3] if "tendered" not in sums.parts[e]] or sums.sizes
            yield from ["largest"] if size == rivals[0] else ["small"] * (2 * size < rivals[0])
        yield from sums.parts[size] & {"settled", "tendered"}
        if size in self._payments:
            yield "paid alike"
        if self._document.count("amount", candidate.value) > 1:
            yield "recurs"

    @cached_property
    def _totals(self) -> list[Candidate]:
        money = self.sums.money
        totals = (e for e in money if _is_total(e.caption.meaning) and not e.caption.is_in_items)
        return [each for each in totals if not self._is_conditional(each)]

    def _is_conditional(self, amount: Candidate) -> bool:
        """Say whether it is in a sentence about what is due if one pays early or late."""
        text = amount.cell.text[:300]
        return len(text.split()) > 6 and self._document.meaning_of(text).has("discount", "fee")

    @cached_property
    def _payments(self) -> set[Decimal]:
        return {size_of(each) for each in self.sums.money if each.caption.meaning.has("paid")}

    @cached_property
    def _remainders(self) -> set[Decimal]:
        """What is left of a total after a payment, or is owed with an earlier balance."""
        totals = set(map(size_of, self._totals[-20:]))
        earlier = {size_of(e) for e in self.sums.money if e.caption.meaning.has("previous")}
        left = {total - paid for total in totals for paid in self._payments if paid}
        due = {size_of(e) for e in self._totals if e.caption.meaning.has("due", "balance")}
        return due & (left | {total + owed for total in totals for owed in earlier if owed})

    def _later_totals(self, candidate: Candidate) -> Iterator[str]:
        """A total is not the last word if a charge or a discount leads to another after it."""
        size = size_of(candidate)
        later = [
            each
            for each in self._totals[-8:]
            if each.start > candidate.start and size_of(each) not in self._remainders
        ]
        steps = [each for each in self._adjustments if each.start > candidate.start and each.value]
        if any(
            step.start < total.start and size_of(step) == abs(size_of(total) - size)
            for total in later
            for step in steps
        ):
            yield "added to later"
            return
        # What is to pay may be more than a gross total, because of an earlier debt.
        is_gross = candidate.caption.meaning.has("gross", "invoice")
        larger = (each.caption.meaning for each in later if size_of(each) > size)
        if any(not each.unknown and (each.has("total") or not is_gross) for each in larger):
            yield "less than a later total"

    @cached_property
    def _rounded(self) -> dict[Decimal, Decimal]:
        """Each amount that a line for rounding leads to, and the amount before that line."""
        money = self.sums.money
        return {
            size_of(after): size_of(before)
            for at, step in enumerate(money)
            if step.caption.meaning.has("rounding") and 0 < size_of(step) < 1
            for before in money[max(0, at - 3) : at]
            for after in money[at + 1 : at + 3]
            if abs(size_of(after) - size_of(before)) == size_of(step) < size_of(after)
        }

    @cached_property
    def _adjustments(self) -> list[Candidate]:
        changes = ("tax", "delivery", "fee", "tip", "discount", "rounding")
        return [each for each in self.sums.money if each.caption.meaning.has(*changes)][-20:]

    def _currency(self, candidate: Candidate, target: Target) -> Iterator[str]:
        if candidate.caption.meaning.has("currency"):
            yield "named"
        text = self._document.text
        around = text[max(0, candidate.start - 4) : candidate.end + 5].replace(candidate.text, "")
        is_word = candidate.text.isalpha() and candidate.text not in ("EUR", "USD", "GBP", "CHF")
        is_priced = re.search(r"\d[., ]\d|[.,]\d\d|\d{3}", around) or not is_word
        if is_priced or self._document.meaning_of(candidate.cell.text).has("amount", "total"):
            yield "beside an amount"
        if any(each.cell.row == candidate.cell.row for each in self._totals[-8:]):
            yield "beside the total"
        if candidate.text in "$¥" and self._has_other_code(candidate):
            yield from ("shared sign", "shared sign")
        elif candidate.text == "$" and not target.spec.is_quoted and not self._is_american:
            yield "shared sign"

    @cached_property
    def _is_american(self) -> bool:
        return bool(re.search(r"\bUSD?A?\b|\b[A-Z]{2} \d{5}\b|United States", self._document.text))

    def _has_other_code(self, sign: Candidate) -> bool:
        """Many countries have dollars, and their documents mostly say whose."""
        return bool(self._dollars - {sign.value})

    @cached_property
    def _dollars(self) -> set[object]:
        codes = {"CAD", "AUD", "NZD", "SGD", "HKD", "MXN", "ARS", "CLP", "COP", "TWD", "CNY"}
        return {each.value for each in self._document.candidates("currency")} & codes

    def _phrase(self, candidate: Candidate, target: Target) -> Iterator[str]:
        if candidate.end < candidate.last_cell.end:
            yield "cut short"
        yield from ["further line"] * (candidate.last_cell.row - candidate.cell.row)
        if ":" in candidate.text.replace("://", "") and not re.search(r"\d:\d", candidate.text):
            yield "is a caption"


def _is_total(meaning: Meaning) -> bool:
    concepts = set(meaning.concepts)
    is_named = bool(concepts & WHOLE) or concepts >= {"invoice", "amount"}
    rest = concepts - WHOLE - HEADS - {"invoice", "document", "price", "order"}
    return is_named and (not rest or (rest == {"rounding"} and meaning.has("total")))


def _caption(candidate: Candidate, target: Target) -> Iterator[str]:
    """Yield how far the candidate's caption says what the field's name does."""
    caption, head = candidate.caption, _HEAD_OF[target.kind]
    meaning = caption.meaning
    said = set(meaning.concepts) - HEADS
    has_head = meaning.has(head) or (head == "date" and meaning.has("dated"))
    allowed = target.qualifiers | target.described - _EXCLUSIVE | {"invoice", "document"}
    if target.role == "total":
        allowed |= WHOLE | {"price", "order"} | ({"rounding"} if meaning.has("total") else set())
        if _is_total(meaning):
            yield "named"
        elif said <= allowed and (has_head or said & {"invoice", "paid"}):
            yield from ("partly named",) * (3 if "total" in said or not meaning.unknown else 1)
        elif said - allowed == {"paid"} and (has_head or "total" in said):
            yield from ("partly named",) * 4
    elif target.role == "own":
        allowed |= {target.document or "invoice"}
        if target.document not in (None, "invoice"):
            allowed -= {"invoice"}
        if head == "date" and "invoice" in said:  # As in "Invoice and delivery date".
            allowed |= {"delivery"}
        if said & allowed and said <= allowed:
            is_title = not (meaning.has(*HEADS) or len(meaning.unknown) > ("invoice" in said))
            yield "named" if has_head or is_title else "partly named"
        elif has_head and not said:
            yield "kind alone"
            yield from ["qualified"] * bool(set(meaning.unknown) - target.described)
        elif head == "number" and said == {"reference"}:
            yield from ("reference", "reference")
    else:
        allowed |= {"total", "reference"} if head != "date" else {"paid"} & _paying(target)
        wanted = target.qualifiers - {"total", "invoice", "document"} or target.qualifiers
        shared = wanted & {*said, *meaning.unknown}
        if shared:
            yield "named" if shared == wanted else "partly named"
        elif not wanted and has_head:
            yield "kind alone"
        elif said:
            allowed -= {"invoice", "document"}
    if has_head and said:
        yield "kind named"
    if head != "amount" and not has_head and meaning.has("number", "date", "amount", "time"):
        yield "other kind"
    if head == "amount" and meaning.has("number", "date") and not meaning.has("amount", *WHOLE):
        yield from () if "quantity" in target.qualifiers else ("other kind",)
    yield from ["contradicted"] * min(2, len(said - allowed))
    strange = set(meaning.unknown) - target.qualifiers
    yield from ["described"] * min(2, len(strange & target.described))
    if meaning.concepts or head != "date":  # A date that is not understood may be any date.
        yield from ["unknown word"] * min(4, len(strange - target.described))
    if caption.skipped:
        yield "beyond another value"
    if caption.is_in_items:
        yield "among items"
    if meaning.is_translated:
        yield "translated"


def _paying(target: Target) -> set[str]:
    return {"paid"} if "due" in target.qualifiers else set()


_EXCLUSIVE = frozenset({"net", "gross", "tax", "due", "order", "delivery", "customer", "seller"})
