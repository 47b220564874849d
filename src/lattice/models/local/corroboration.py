"""Measures how far a text bears out a value that the model quoted for a field.

A small model is as sure of a value that merely has the right type as of the right one: asked for
an amount, it takes the 3 of "3 days late" with a probability of 0.98. So its confidence in a quote
is scaled by evidence that does not come from it, namely the words around the quote.
"""

import re

from lattice.lir.schema import Schema
from lattice.text.cells import is_document
from lattice.text.field_roles import HEADS, MONEY, Target, specs_of, target_of
from lattice.text.glossary import Meaning, meaning_of
from lattice.text.notation import find_dates
from lattice.text.quoting import Span, number_spans

_NAMED, _ONLY_ONE, _ONE_OF_SEVERAL, _UNLIKELY = 1.0, 0.95, 0.75, 0.5
"""The words around it name the field; or they do not, and it has no rivals, or has; or they, or
its form, suggest another field."""
_WORDS_BEFORE, _WORDS_AFTER, _CONTEXT = 5, 2, 100
_LONGEST_TEXT = 5000
_CLAUSE_END = re.compile(r"(?<=\w{4})[.!?] |[;,] ")
_PRICE = re.compile(r"[.,]\d\d(?!\d)|[$€£¥₹]|\b(?:[A-Z]{3}|euros?|dollars?|pounds?)\b")
_OTHER_CODES = ("customer", "phone", "account", "order", "invoice", "tax", "other")


def corroboration(name: str, schema: Schema, span: Span, text: str, locale: str | None) -> float:
    """Return the factor for the model's confidence in this span as the field's value."""
    spec = next(specs_of(schema, name))
    if spec.pattern or spec.choices:
        return _NAMED
    target, around = target_of(spec, ""), _words_around(text, span)
    if _names(around, target):
        return _NAMED
    if is_document(text):  # There a value has a caption.
        return _UNLIKELY
    is_an_invoices = "invoice" in target.qualifiers | target.described
    if is_an_invoices and not meaning_of(text[:_LONGEST_TEXT]).has("invoice"):
        return _UNLIKELY
    if target.kind == "date":
        return _by_rivals(find_dates(text, locale), text)
    if target.kind == "code":
        return _UNLIKELY if around.has(*_OTHER_CODES) else _ONE_OF_SEVERAL
    if target.kind != "amount":
        return _ONLY_ONE
    numbers = number_spans(text, locale)
    if not meaning_of(spec.name).has(*MONEY):
        return _by_rivals(numbers, text)
    prices = [(a, b) for a, b in numbers if _PRICE.search(text, max(0, a - 2), b + 8)]
    is_price = span in prices or around.has(*MONEY)
    return _by_rivals([*prices, span], text) if is_price else _UNLIKELY


def _words_around(text: str, span: Span) -> Meaning:
    before = _CLAUSE_END.split(text[max(0, span[0] - _CONTEXT) : span[0]])[-1]
    after = re.split(r"[.!?;,\n|]", text[span[1] : span[1] + _CONTEXT])[0]
    return meaning_of(" ".join(before.split()[-_WORDS_BEFORE:] + after.split()[:_WORDS_AFTER]))


def _names(around: Meaning, target: Target) -> bool:
    said = {*around.concepts, *around.unknown}
    if target.role == "total":
        return around.has("total", "due", "gross")
    if target.role == "own":
        return around.has("invoice", "document", "dated", *target.qualifiers)
    return bool(said & (target.qualifiers | set(meaning_of(target.spec.name).concepts) - HEADS))


def _by_rivals(spans: list[Span], text: str) -> float:
    return _ONLY_ONE if len({text[start:end] for start, end in spans}) < 2 else _ONE_OF_SEVERAL
