"""Infers what each field of an extraction asks for, from its name, type and description."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from lattice.lir.schema import QUOTE, Schema, types_of, without_null
from lattice.lir.values import Json
from lattice.text.glossary import Meaning, meaning_of
from lattice.text.quoted_fields import EACH, steps_of
from lattice.util.patterns import lazy_pattern

Kind: TypeAlias = Literal["amount", "date", "code", "currency", "phrase"]
Role: TypeAlias = Literal["total", "own", "party", "address", "currency", "named"]
"""
total     the amount of the whole document
own       the document's own number or date
party     the name of the seller or the customer
address   the address of one of them
currency  that of the amounts
named     any other value, which only its caption can tell
"""

HEADS = frozenset({"number", "date", "dated", "amount", "name", "time", "currency", "company"})
"""The concepts that say what kind of value follows, and not which one."""
WHOLE = frozenset({"total", "gross", "due", "final", "balance"})
MONEY = WHOLE | {"amount", "net", "tax", "price", "discount", "fee", "tip", "paid"}
DOCUMENTS = ("invoice", "order", "quote", "delivery", "reminder", "contract")

_NUMBERS = frozenset({"number", "integer"})
_HUMP = lazy_pattern(r"(?<=[a-z0-9])(?=[A-Z])")
_DENIAL = lazy_pattern(r"[,;(]? *\b(?:not|never|rather than|instead of|nicht|pas|niet)\b.*", re.I)
_TELLING: dict[Kind, tuple[str, ...]] = {
    "amount": ("net", "gross", "due", "tax", "discount", "tip", "delivery"),
    "date": ("invoice", "document", "due", "delivery", "order", "birth"),
    "code": ("invoice", "order", "tax", "contract", "account", "phone", "customer"),
    "phrase": ("seller", "customer"),
    "currency": (),
}
"""The concepts by which a description says which value a plain name such as `date` means."""
_CODED = ("reference", "account", "phone", "registration", "order", "invoice")


class FieldSpec(NamedTuple):
    """What a schema says about one value."""

    path: str
    type: Literal["text", "number", "date", "other"]
    description: str = ""
    is_quoted: bool = True
    pattern: str | None = None
    choices: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """Return the field's path as words. In a list's item, that is the part after the list."""
        inner = self.path.rpartition(EACH)[2] or self.path
        return _HUMP.sub(" ", " ".join(e for e in steps_of(inner) if e != EACH)).replace("_", " ")


@dataclass(frozen=True, slots=True)
class Target:
    """A field, as what its caption should say."""

    spec: FieldSpec
    kind: Kind
    role: Role
    qualifiers: frozenset[str]
    """The concepts and unknown words that tell it from other values of its kind."""
    described: frozenset[str]
    """Those of its description, which a caption may have without contradicting it."""
    document: str | None
    """The kind of document that the node is about, where it says."""
    is_known: bool
    """The glossary has every word of its name."""


def specs_of(marked: Schema, path: str = "") -> Iterator[FieldSpec]:
    """Yield the leaves of a schema whose quoted fields are marked."""
    schema = without_null(marked)
    if schema.get("properties"):
        for name, each in schema["properties"].items():
            yield from specs_of(each, f"{path}.{name}" if path else name)
        return
    if "items" in schema:
        yield from specs_of(schema["items"], path + EACH)
        return
    kinds = types_of(schema) - {"null"}
    plain = "text" if kinds == {"string"} else "number" if kinds <= _NUMBERS else "other"
    written: Json = schema.get(QUOTE) or ("date" if schema.get("format") == "date" else plain)
    choices = tuple(each for each in schema.get("enum", ()) if isinstance(each, str))
    about = schema.get("description", "")
    yield FieldSpec(path, written, about, QUOTE in schema, schema.get("pattern"), choices)


def can_be_copied(spec: FieldSpec) -> bool:
    """Say whether a field is a value as documents state it, even if `quote` does not name it."""
    if spec.is_quoted or spec.type == "other":
        return spec.is_quoted
    target = target_of(spec, "")
    if target.kind == "currency":
        return True
    is_as_written = spec.type != "text" or target.kind != "date"
    return target.is_known and is_as_written and not spec.choices and "cent" not in spec.description


def target_of(spec: FieldSpec, instruction: str, kind: Kind | None = None) -> Target:
    """Read a field's name and description. `kind` is given where examples have shown it."""
    name, about = meaning_of(spec.name), meaning_of(_DENIAL.sub("", spec.description))
    if _says_more(about, name):
        name = Meaning(tuple(each for each in about.concepts if each != "other"))
    kind = kind or _kind(spec, name, about)
    qualifiers = set(name.concepts) - HEADS | set(name.unknown)
    if qualifiers <= {"total"}:
        telling = _TELLING[kind][:3] if qualifiers else _TELLING[kind]
        qualifiers.update([each for each in about.concepts if each in telling][:1])
    if "due" in qualifiers:
        qualifiers.discard("paid")
    named = [each for each in meaning_of(instruction).concepts if each in DOCUMENTS]
    document = "invoice" if "invoice" in (*qualifiers, *named) else next(iter(named), None)
    role = _role(kind, name, qualifiers - {"invoice", "document", document or ""})
    if role in ("party", "address") and "customer" not in qualifiers:
        qualifiers.add("seller")
    described = frozenset((*about.concepts, *about.unknown))
    is_known = bool(name.concepts) and not name.unknown and not name.has("other")
    return Target(spec, kind, role, frozenset(qualifiers), described, document, is_known)


def _says_more(about: Meaning, name: Meaning) -> bool:
    """Say whether a field is known by its description, its name being like `ref` or `f1`."""
    is_vague = name.concepts in ((), ("reference",)) and set(name.unknown).isdisjoint(about.unknown)
    is_plain = len(about.unknown) < 2 and about.has("number", "date", "total", "amount")
    return is_vague and is_plain


def _kind(spec: FieldSpec, name: Meaning, about: Meaning) -> Kind:
    if spec.type != "text":
        return "amount" if spec.type == "number" else "date"
    if name.has("currency"):
        return "currency"
    for meaning in (name, about):
        if meaning.has("date", "dated", "birth"):
            return "date"
        if meaning.has("name", "address", "company", "description"):
            return "phrase"
        if meaning.has("number"):
            return "code"
        if meaning.has(*MONEY) and meaning.concepts != ("due",) and not meaning.unknown:
            return "amount"
        if meaning.has("seller", "customer"):
            return "phrase"
        if meaning.has(*_CODED) and not meaning.unknown:
            return "code"
    return "code" if re.search(r"\\d|0-9", spec.pattern or "") else "phrase"


def _role(kind: Kind, name: Meaning, qualifiers: set[str]) -> Role:
    if kind == "currency":
        return "currency"
    if kind == "amount" and name.concepts[-1:] == ("number",):
        return "named" if qualifiers else "own"
    if kind == "amount":
        return "total" if qualifiers <= WHOLE or qualifiers == {"total", "paid"} else "named"
    if kind != "phrase":
        return "named" if qualifiers else "own"
    if name.has("address") and qualifiers <= {"address", "seller", "customer"}:
        return "address"
    is_party = name.has("company") or qualifiers
    return "party" if is_party and qualifiers <= {"seller", "customer"} else "named"
