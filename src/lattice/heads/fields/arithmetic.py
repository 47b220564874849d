"""What the sums of a document show about its amounts, in any language."""

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from itertools import combinations
from typing import cast

from lattice.heads.fields.candidates import Candidate, Document

_CENTS = re.compile(r"[.,](?:\d\d|--?)\D{0,5}\Z")
_GROUPED = re.compile(r"\d\D\d{3}\Z")
_NEARBY = 9
_MOST_SUGGESTIONS = 5
_HIGHEST_RATE = Decimal("0.28")
_CENT = Decimal("0.011")


def size_of(amount: Candidate) -> Decimal:
    return abs(cast(Decimal, amount.value))


def has_cents(amount: Candidate) -> bool:
    return bool(_CENTS.search(amount.text))


def _suggested_rows(document: Document) -> set[int]:
    """Return the rows with a percentage that follow words such as "Suggested tip"."""
    rows, meaning_of = document.grid.rows, document.meaning_of
    firsts = (at for at, row in enumerate(rows) if meaning_of(row[0].text[:80]).has("suggested"))
    near = (row for first in firsts for row in rows[first : first + _MOST_SUGGESTIONS + 1])
    return {cell.row for row in near for cell in row if "%" in cell.text}


class Sums:
    """The part that each amount of money plays. `parts` has these, by an amount's size:

    net, tax, gross   of the largest sum in which a tax is added to an amount
    one tax           each of several taxes in that sum
    taxed             the result of a smaller such sum
    sum               the sum of two or three amounts near it
    tendered          what was handed over, where change was given
    settled           what was handed over less the change
    """

    def __init__(self, document: Document) -> None:
        suggested = _suggested_rows(document)
        amounts = [
            each
            for each in document.candidates("amount")
            if not document.is_percentage(each.end) and each.cell.row not in suggested
        ]
        plain = [
            e
            for e in amounts
            if has_cents(e) or _GROUPED.search(e.text) or document.has_currency(e)
        ]
        self.money = plain or [each for each in amounts if each.caption.meaning]
        self._ends = {each.end for each in self.money}
        self.sizes = sorted(set(map(size_of, self.money)), reverse=True)
        self.parts: defaultdict[Decimal, set[str]] = defaultdict(set)
        self._rates = document.rates
        taxed = []
        for whole, terms in self._sums():
            self.parts[size_of(whole)].add("sum")
            if any(each.caption.meaning.has("change") for each in terms) and len(terms) == 2:
                self.parts[size_of(whole)].add("tendered")
                paid = min(terms, key=lambda each: each.caption.meaning.has("change"))
                self.parts[size_of(paid)].add("settled")
            elif all(self._is_tax(each, terms[0]) for each in terms[1:]):
                self.parts[size_of(whole)].add("taxed")
                taxed.append((size_of(whole), -len(terms), [size_of(each) for each in terms]))
        if taxed:
            gross, _, (net, *taxes) = max(taxed)
            self.parts[gross].add("gross")
            self.parts[net].add("net")
            self.parts[sum(taxes, Decimal())].add("tax")
            for each in taxes if len(taxes) > 1 else ():
                self.parts[each].add("one tax")

    def is_money(self, amount: Candidate) -> bool:
        """Say whether a number is written as the document's amounts of money are."""
        return amount.end in self._ends

    def _sums(self) -> Iterator[tuple[Candidate, list[Candidate]]]:
        """Yield each amount that is the sum of others near it, with those, the largest first."""
        money = [each for each in self.money if each.value]
        stated = {size_of(each): each for each in money}
        for at, last in enumerate(money):
            before = money[max(0, at - _NEARBY) : at]
            for others in (*combinations(before, 1), *combinations(before[-3:], 2)):
                terms = [*others, last]
                if whole := stated.get(sum(map(size_of, terms), Decimal())):
                    yield whole, sorted(terms, key=size_of, reverse=True)

    def _is_tax(self, tax: Candidate, net: Candidate) -> bool:
        if size_of(tax) > _HIGHEST_RATE * size_of(net):
            return False
        due = (size_of(net) * rate / 100 for rate in self._rates)
        return tax.caption.meaning.has("tax") or any(abs(e - size_of(tax)) <= _CENT for e in due)
