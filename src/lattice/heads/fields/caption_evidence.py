"""The evidence of a candidate's caption: how far it says what the field's name does."""

from collections.abc import Iterator

from lattice.heads.fields.candidates import Candidate
from lattice.heads.fields.captions import Caption
from lattice.text.field_roles import DOCUMENTS, HEADS, WHOLE, Target
from lattice.text.glossary import Meaning, meaning_of, words_of

WEIGHTS = {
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
    "same word": 1.5,
    "loosely named": -5.0,
    "reference": 6.0,
}

HEAD_OF = {"amount": "amount", "date": "date", "code": "number", "phrase": "name"}
"""The concept by which a caption announces each kind of value."""
OTHER_DATES = frozenset(
    {*DOCUMENTS[1:], "due", "period", "previous", "next", "birth", "paid", "fee"}
)
"""The concepts by which a caption gives a date to something other than the document."""

_EXCLUSIVE = frozenset({"net", "gross", "tax", "due", "order", "delivery", "customer", "seller"})
"""A description may mention these in passing, so only a field's name allows them."""
_BROAD = frozenset({"other", "period", "paid", "fee", "bank", "registration", "previous"})
"""Each of these covers several things, such as both ends of a period."""


def is_total(meaning: Meaning) -> bool:
    """Say whether a caption names the total of a whole document."""
    concepts = set(meaning.concepts)
    is_named = bool(concepts & WHOLE) or concepts >= {"invoice", "amount"}
    rest = concepts - WHOLE - HEADS - {"invoice", "document", "price", "order"}
    return is_named and (not rest or (rest == {"rounding"} and meaning.has("total")))


def caption_evidence(candidate: Candidate, target: Target) -> Iterator[str]:
    caption, head = candidate.caption, HEAD_OF[target.kind]
    meaning = caption.meaning
    said = set(meaning.concepts) - HEADS
    has_head = meaning.has(head) or (head == "date" and meaning.has("dated"))
    if head == "date" and (target.role == "own" or "due" in target.qualifiers):
        # These dates stand among other things, as in "Total amount due by".
        said &= {*OTHER_DATES, *target.qualifiers, "invoice", "document", "other"}
        has_head |= "due" in said & target.qualifiers
    if target.role == "total":
        found, allowed = _as_total(meaning, said, has_head)
    elif target.role == "own":
        found, allowed = _as_own(meaning, said, has_head, target)
        if "named" in found and has_head and target.qualifiers and _has_its_words(caption, target):
            found += ["same word"] * 2  # "Invoice no." is then better than "Receipt no.".
    else:
        found, allowed = _as_named(caption, said, has_head, target)
    yield from found
    if has_head and said:
        yield "kind named"
    if head != "amount" and not has_head and meaning.has("number", "date", "amount", "time"):
        yield "other kind"
    is_count = "quantity" in target.qualifiers or target.role == "own" or not target.is_known
    if head == "amount" and meaning.has("number", "date") and not is_count:
        yield from () if meaning.has("amount", *WHOLE) else ("other kind",)
    allowed |= target.qualifiers | (target.described - _EXCLUSIVE)
    yield from ["contradicted"] * min(2, len(said - allowed))
    strange = set(meaning.unknown) - target.qualifiers
    yield from ["described"] * min(2, len(strange & target.described))
    strange -= target.described
    if meaning.concepts or head != "date":  # A date that is not understood may be any date.
        yield from ["unknown word"] * min(4, len(strange))
    if head == "number" and len(strange) > 1:  # It numbers something else.
        yield "qualified"
    if head == "name" and strange and not caption.text.endswith(":"):  # It may be no caption.
        yield from ("qualified", "qualified")
    if caption.skipped:
        yield "beyond another value"
    if caption.is_in_items:
        yield "among items"
    if meaning.is_translated:
        yield "translated"


def _as_total(meaning: Meaning, said: set[str], has_head: bool) -> tuple[list[str], set[str]]:
    """Return the evidence for a total, and the concepts that do not contradict it."""
    allowed = {*WHOLE, "invoice", "document", "price", "order"}
    allowed |= {"rounding"} if meaning.has("total") else set()
    if is_total(meaning):
        return ["named"], allowed
    if said <= allowed and (has_head or "invoice" in said):
        return ["partly named"] * (1 if meaning.unknown else 3), allowed
    is_payment = said - allowed == {"paid"} and (has_head or "total" in said)
    return ["partly named"] * (4 * is_payment), allowed


def _as_own(
    meaning: Meaning, said: set[str], has_head: bool, target: Target
) -> tuple[list[str], set[str]]:
    """Return the same for a document's own number or date."""
    allowed = {"document", target.document or "invoice"}
    if target.kind == "date" and "invoice" in said:  # As in "Invoice and delivery date".
        allowed.add("delivery")
    if target.kind == "code" and "invoice" in said and has_head:  # As in "Cash invoice no.".
        allowed.add("paid")
    if target.kind == "code" and "invoice" in said and not meaning.unknown:
        allowed.add("reference")
    if target.kind == "amount":
        has_head = meaning.has("number")
    if said and said <= allowed:
        is_title = not (meaning.has(*HEADS) or len(meaning.unknown) > ("invoice" in said))
        return ["named" if has_head or is_title else "partly named"], allowed
    if has_head and not said:
        is_qualified = bool(set(meaning.unknown) - target.described)
        return ["kind alone", *["qualified"] * is_qualified], allowed
    return ["reference"] * (target.kind == "code" and said == {"reference"}), allowed


def _has_its_words(caption: Caption, target: Target) -> bool:
    """Say whether a caption has the very words of the field's name, but for "number" or "date"."""
    meanings = {word: meaning_of(word) for word in words_of(target.spec.name)}
    own = {word for word, meaning in meanings.items() if meaning and not meaning.has(*HEADS)}
    return own <= set(words_of(caption.text))


def _as_named(
    caption: Caption, said: set[str], has_head: bool, target: Target
) -> tuple[list[str], set[str]]:
    """Return the same for any other field."""
    allowed = {"total", "reference"} if target.kind != "date" else set()
    allowed |= {"paid"} if "due" in target.qualifiers else set()
    wanted = target.qualifiers - {"total", "invoice", "document"} or target.qualifiers
    if not (shared := wanted & {*said, *caption.meaning.unknown}):
        return ["kind alone"] * (has_head and not wanted), allowed
    found = ["named" if shared == wanted else "partly named"]
    if _has_its_words(caption, target):
        found.append("same word")
    elif shared <= _BROAD and not caption.meaning.is_translated:
        found.append("loosely named")
    return found, allowed | {"invoice", "document"}
