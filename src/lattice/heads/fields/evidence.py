"""The evidence that a candidate is a field's value, which needs no examples.

Each piece of evidence has a weight in log odds. Their sum is a candidate's score, against 0 for
the field's being absent. The weights were set by hand; examples, where there are any, adjust them.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from lattice.heads.fields import amounts, caption_evidence, dates_and_codes, parties
from lattice.heads.fields.arithmetic import size_of
from lattice.heads.fields.candidates import Candidate, Document
from lattice.heads.fields.document_type import chance_of_type, titles_of
from lattice.text.field_roles import Target
from lattice.text.notation.currencies import codes_of
from lattice.text.notation.regions import is_american

WEIGHTS = {
    **caption_evidence.WEIGHTS,
    **dates_and_codes.WEIGHTS,
    **amounts.WEIGHTS,
    **parties.WEIGHTS,
    "candidate": -3.0,
    "matches pattern": 2.0,
    "matches letters": 5.0,
    # Currencies.
    "beside an amount": 6.5,
    "shared sign": -5.5,
    "beside the total": 2.5,
    # Phrases.
    "caption above": -3.0,
    "cut short": -3.0,
    "further line": -2.0,
    "is a caption": -6.0,
}

_IF_ONE_OF_SEVERAL = 0.5
_NOT_LITERAL = re.compile(r"\[.*?\]|\\[pP]\{.*?\}|\\.|\(\?\w*")


def score(evidence: list[str]) -> float:
    return sum(WEIGHTS[each] for each in evidence)


class Evidence:
    """Gathers the evidence in one document."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._parties = parties.Parties(document)
        self._dates_and_codes = dates_and_codes.DatesAndCodes(document, self._parties)

    @cached_property
    def amounts(self) -> amounts.Amounts:
        return amounts.Amounts(self._document)

    def of(self, candidate: Candidate, target: Target) -> list[str]:
        """Name each piece of evidence, for or against, that the candidate is the field's value."""
        found = ["candidate"]
        if target.role in ("party", "address"):
            return [*found, *self._parties.evidence(candidate, target)]
        if target.role == "currency":
            return [*found, *self._currency(candidate, target)]
        found += caption_evidence.caption_evidence(candidate, target)
        if target.spec.pattern or target.spec.choices:
            found.append("matches pattern")
        if any(map(str.isalpha, _NOT_LITERAL.sub("", target.spec.pattern or ""))):
            found.append("matches letters")  # As the "PO" of `^PO-\d+$`.
        if target.kind == "amount":
            found += self.amounts.evidence(candidate, target)
        elif target.kind == "date":
            found += self._dates_and_codes.date(candidate, target)
        elif target.kind == "code":
            found += self._dates_and_codes.code(candidate, target)
        else:
            found += self._phrase(candidate)
        if target.role == "own":
            found += self._dates_and_codes.own(candidate, target, "kind alone" in found)
        return found

    def chance_of_type(self, target: Target) -> float:
        """Return the chance that the document is of the type whose field this is."""
        is_own_number = target.role == "own" and target.kind == "code"
        if not (target.document or is_own_number):
            return 1.0
        return chance_of_type(self._titles, target.document or "invoice", self.amounts.has_total)

    def chance_of_whole(self, candidate: Candidate, target: Target) -> float:
        """Return the chance that a candidate is all of the field, as one of two taxes is not."""
        is_tax = target.kind == "amount" and target.qualifiers - {"total"} == {"tax"}
        parts = self.amounts.sums.parts[size_of(candidate)] if is_tax else set()
        return _IF_ONE_OF_SEVERAL if "one tax" in parts and "tax" not in parts else 1.0

    @cached_property
    def _titles(self) -> list[set[str]]:
        return titles_of(self._document)

    def _currency(self, candidate: Candidate, target: Target) -> Iterator[str]:
        if candidate.caption.meaning.has("currency"):
            yield "named"
        text, start, end = self._document.text, candidate.start, candidate.end
        is_priced = (
            re.search(r"\d", text[max(0, start - 2) : end + 2]) or not candidate.text.isalpha()
        )
        if is_priced or self._document.meaning_of(candidate.cell.text[:200]).has("amount", "total"):
            yield "beside an amount"
        if any(each.cell.row == candidate.cell.row for each in self.amounts.totals[-8:]):
            yield "beside the total"
        if len(codes := codes_of(candidate.text)) > 1 and candidate.text != "£":
            is_told = codes & self._stated_currencies  # The code is then the better answer.
            is_guess = not (target.spec.is_quoted or (candidate.text == "$" and self._is_american))
            yield from ["shared sign"] * (2 if is_told else is_guess)

    @cached_property
    def _stated_currencies(self) -> set[str]:
        return {each.text for each in self._document.candidates("currency")}

    @cached_property
    def _is_american(self) -> bool:
        return is_american(self._document.text)

    def _phrase(self, candidate: Candidate) -> Iterator[str]:
        if candidate.caption.is_above:
            yield "caption above"
        if candidate.end < candidate.last_cell.end:
            yield "cut short"
        yield from ["further line"] * (candidate.last_cell.row - candidate.cell.row)
        if ":" in candidate.text.replace("://", "") and not re.search(r"\d:\d", candidate.text):
            yield "is a caption"
