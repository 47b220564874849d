"""Gives a meaning to captions that the glossary does not know, by a multilingual embedder.

A caption takes the meaning of the nearest of some English ones, among which are the fields' own
names. The others compete, so that a due date is not taken for the date merely for being like it.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from lattice.heads.arrays import Floats
from lattice.heads.encoder import Encoder
from lattice.heads.fields.candidates import Document
from lattice.heads.fields.captions import bare
from lattice.text.field_roles import Target
from lattice.text.glossary import Meaning, meaning_of

EncoderFor: TypeAlias = Callable[[str], Encoder | None]

_USUAL = """invoice, receipt, invoice number, number, date, invoice date, date of issue, due date,
pay by, delivery date, order date, order number, customer number, account number, tax number,
phone number, contract number, reference, page, total, total amount, amount, amount to pay,
total to pay, subtotal, total without tax, total with tax, tax, value added tax, discount,
shipping cost, paid, cash, previous balance, price, quantity, description, service, seller,
customer, address, bank, period, quotation, delivery note, name, time"""
_LEAST_COSINE, _LEAST_LEAD = 0.62, 0.02
_MOST_CAPTIONS = 200


class Translator:
    """Translates captions for one node's fields."""

    def __init__(self, encoder_for: EncoderFor, targets: Sequence[Target]) -> None:
        self._encoder_for = encoder_for
        self._vectors: dict[Encoder, Floats] = {}
        self._meanings = {each.strip(): meaning_of(each) for each in _USUAL.split(",")}
        for target in targets:
            names = filter(None, (target.spec.name.lower(), target.spec.description))
            if not target.is_known:
                self._meanings |= dict.fromkeys(names, meaning_of(target.spec.name))

    def for_document(self, document: Document) -> Callable[[str], Meaning]:
        """Return a reader of captions that also knows this document's."""
        if (encoder := self._encoder_for(document.text)) is None:
            return meaning_of
        if encoder not in self._vectors:
            self._vectors[encoder] = encoder.embed(list(self._meanings))[0]
        texts = (bare(each).casefold() for each in document.captions())
        unknown = [each for each in dict.fromkeys(texts) if meaning_of(each).unknown]
        unknown, meanings = unknown[:_MOST_CAPTIONS], list(self._meanings.values())
        translated, similarities = {}, encoder.embed(unknown)[0] @ self._vectors[encoder].T
        for caption, cosines in zip(unknown, similarities, strict=True):
            best = meanings[cosines.argmax()]
            rivals = [c for c, e in zip(cosines, meanings, strict=True) if not _agree(e, best)]
            is_near = cosines.max() >= max(_LEAST_COSINE, max(rivals) + _LEAST_LEAD)
            # A known word may tell the caption apart where the embedder does not.
            known = meaning_of(caption)
            if is_near and (best.unknown or not known.concepts or _adds(best, known)):
                translated[caption] = Meaning(best.concepts, best.unknown, is_translated=True)
        return lambda caption: translated.get(bare(caption).casefold()) or meaning_of(caption)


def _agree(one: Meaning, other: Meaning) -> bool:
    slight = {"invoice", "document", "amount"}
    return {*one.concepts, *one.unknown} - slight == {*other.concepts, *other.unknown} - slight


def _adds(translated: Meaning, known: Meaning) -> bool:
    return set(known.concepts) < set(translated.concepts)
