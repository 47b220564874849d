"""The evidence for an amount, beyond its caption: its part in the sums, and the other totals."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property

from lattice.heads.fields.arithmetic import Sums, size_of
from lattice.heads.fields.candidates import Candidate, Document
from lattice.heads.fields.caption_evidence import is_total
from lattice.text.field_roles import Target
from lattice.text.notation.currencies import codes_of

WEIGHTS = {
    "says gross": 2.0,
    "gross alone": -4.5,
    "says final": 2.5,
    "says due": 1.0,
    "due as asked": 6.0,
    "not what is due": -4.0,
    "balance": -1.5,
    "says total": 1.5,
    "part paid": -4.5,
    "added to later": -5.0,
    "net beyond gross": 15.0,
    "rounded": 6.0,
    "converted": -8.0,
    "less than a later total": -3.5,
    "not money": -5.0,
    "with its currency": -1.5,
    "part of a number": -4.0,
    "zero": -4.0,
    "largest": 1.0,
    "small": -2.5,
    "fits the sum": 3.5,
    "other part of the sum": -4.0,
    "settled": 3.0,
    "paid alike": 1.5,
    "tendered": -3.0,
    "last in row": 0.7,
}


class Amounts:
    """Gathers that evidence in one document."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self.sums = Sums(document)

    @cached_property
    def has_total(self) -> bool:
        """Whether the document plainly has a total, as a bill does."""
        captions = (each.caption.meaning for each in self.totals)
        is_named = any(each.has("total", "due", "gross") and not each.unknown for each in captions)
        return is_named or any("gross" in each for each in self.sums.parts.values())

    def evidence(self, candidate: Candidate, target: Target) -> Iterator[str]:
        sums, size, meaning = self.sums, size_of(candidate), candidate.caption.meaning
        wants_money = target.role == "total" or bool(
            target.qualifiers & {"net", "tax", "discount", "delivery", "paid", "fee", "tip"}
        )
        if candidate.end in self._spaced and self._spaced[candidate.end] < candidate.start:
            yield "part of a number"
        if self._document.is_percentage(candidate.end) != ("rate" in target.qualifiers):
            yield from ("not money", "not money") if wants_money else ("not money",)
        if "rate" in target.qualifiers or not wants_money:
            return
        if re.match(r"[^\d\s(+-]+ ", candidate.text):
            yield "with its currency"
        if self._is_converted(candidate):
            yield "converted"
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
    def _spaced(self) -> dict[int, int]:
        """The start of each number with a space in it, such as "1 654,00", by its end."""
        amounts = self._document.candidates("amount")
        return {each.end: each.start for each in amounts if re.search(r"\d \d", each.text)}

    @cached_property
    def _last_in_row(self) -> dict[int, int]:
        return {each.cell.row: each.end for each in self._document.candidates("amount")}

    def _total(self, candidate: Candidate, target: Target) -> Iterator[str]:
        sums, size, meaning = self.sums, size_of(candidate), candidate.caption.meaning
        wants_due = (
            bool(target.qualifiers & {"due", "balance"}) and "total" not in target.qualifiers
        )
        if is_total(meaning):
            yield from (f"says {each}" for each in ("gross", "final", "due") if meaning.has(each))
            if meaning.concepts == ("gross",):
                yield "gross alone"
            if wants_due and meaning.has("due", "balance"):
                yield "due as asked"
            elif wants_due and any(each.caption.meaning.has("due") for each in self.totals[-8:]):
                yield "not what is due"
            elif meaning.has("balance"):
                yield "balance"
            if not wants_due and size in self._remainders:
                yield "part paid"
            if not wants_due:
                yield from self._later_totals(candidate)
        elif meaning.has("net") and self.totals and size > max(map(size_of, self.totals[-8:])):
            # Some tills call the final amount "net", and the one before charges "gross".
            yield from ["net beyond gross"] * (candidate.start > self.totals[-1].start)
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
    def totals(self) -> list[Candidate]:
        """The amounts whose captions name a total, in order."""
        money = self.sums.money
        totals = (e for e in money if is_total(e.caption.meaning) and not e.caption.is_in_items)
        return [each for each in totals if not self._is_conditional(each)]

    def _is_conditional(self, amount: Candidate) -> bool:
        """Say whether it is in a sentence about what is due if one pays early or late."""
        text = amount.cell.text[:300]
        return len(text.split()) > 6 and self._document.meaning_of(text).has("discount", "fee")

    def _is_converted(self, amount: Candidate) -> bool:
        """Say whether its row is in another currency than that of the first total."""
        own = self._currencies.get(amount.cell.row)
        first = self._currencies.get(self.totals[0].cell.row) if self.totals else None
        return bool(own and first and own.isdisjoint(first))

    @cached_property
    def _currencies(self) -> dict[int, set[str]]:
        """The currencies that each row may be in."""
        found: dict[int, set[str]] = {}
        for each in self._document.candidates("currency"):
            found.setdefault(each.cell.row, set()).update(codes_of(each.text))
        return found

    @cached_property
    def _payments(self) -> set[Decimal]:
        return {size_of(each) for each in self.sums.money if each.caption.meaning.has("paid")}

    @cached_property
    def _remainders(self) -> set[Decimal]:
        """The amounts due that are a total less a payment, or plus an earlier balance."""
        totals = set(map(size_of, self.totals[-20:]))
        earlier = {size_of(e) for e in self.sums.money if e.caption.meaning.has("previous")}
        left = {total - paid for total in totals for paid in self._payments if paid}
        due = {size_of(e) for e in self.totals if e.caption.meaning.has("due", "balance")}
        return due & (left | {total + owed for total in totals for owed in earlier if owed})

    def _later_totals(self, candidate: Candidate) -> Iterator[str]:
        """Yield the evidence against a total that a later charge, discount or total supersedes."""
        size = size_of(candidate)
        later = [
            each
            for each in self.totals[-8:]
            if each.start > candidate.start
            and size_of(each) not in self._remainders
            and not self._is_converted(each)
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
