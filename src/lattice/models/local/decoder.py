"""Fill in a schema one decision at a time, so that the model can say only what it allows."""

import json
import math

from lattice.lir.schema import QUOTE, Schema, type_of
from lattice.lir.values import Json
from lattice.models.local.corroboration import corroboration
from lattice.models.local.field_candidates import IF_STRUCK_OUT, FieldCandidate, FieldCandidates
from lattice.models.local.quotes import QuoteCandidates
from lattice.models.local.scalars import write_number, write_string
from lattice.models.local.shapes import alternatives
from lattice.models.local.token_writer import TokenWriter, Unsupported
from lattice.text.quoting import overlaps

_NULL: Schema = {"const": None}
_DIGITS = [bytes([digit]) for digit in b"-0123456789"]
_OPENERS = {"string": [b'"'], "array": [b"["], "object": [b"{"]}
_ANY_OPENER = [*_DIGITS, *map(str.encode, '"[{tfn')]

_WEIGHT_OF_CLOSING = 0.15
_WEIGHT_OF_NULL_FOR_WORDS = 0.3
"""A field that is never tried is lost, while one that is tried in vain is struck out again."""
_SUPPORT_IF_OPTIONAL = 0.5
_SUPPORT_IF_REQUIRED = 0.01
"""A quote with less support than these is taken to be absent from the text."""
_WORDS_OF_PROSE, _IF_PARAPHRASE = 4, 0.95
"""A paraphrase can be right in many ways, so the chance of its very words says little."""


class Decoder:
    """Writes one reply to a schema, and measures how likely each of its fields is to be right."""

    def __init__(self, writer: TokenWriter, source: QuoteCandidates) -> None:
        self._writer = writer
        self._source = source
        self.field_confidences: dict[str, float] = {}
        """Those of the object that was finished last, which at the end is the whole reply."""

    async def value(self, schema: Schema) -> Json:
        return await self._one_of(self._forms(schema) or [_NULL])

    def _forms(self, schema: Schema | bool) -> list[Schema]:
        return [
            form
            for form in alternatives(schema)
            if not _is_quote(form) or self._source.offers(form)
        ]

    async def _one_of(self, forms: list[Schema]) -> Json:
        writer, form = self._writer, forms[0]
        if len(forms) > 1:
            start = writer.text
            words = any(each.get(QUOTE) == "text" for each in forms)
            bias = {b"null": _WEIGHT_OF_NULL_FOR_WORDS} if words else {}
            form = await writer.choose(_by_opening(forms), bias)
            writer.text = start
        match form.get("type"):
            case None:
                writer.write(_spelt(form["const"]))
                return form["const"]
            case "object":
                return await self._object(form)
            case "array":
                outer = self._source.item_start
                try:
                    return await self._array(form)
                finally:
                    self._source.item_start = outer
            case "string":
                writer.write(b'"')
                return await (self._source.quote if QUOTE in form else write_string)(writer, form)
        return await write_number(writer, integer=form["type"] == "integer")

    async def _object(self, schema: Schema) -> Json:
        """Write an object. The model takes fields in any order, and sees only the values kept."""
        writer, source = self._writer, self._source
        writer.write(b"{")
        required = schema.get("required", ())
        fields = dict.fromkeys(required, True) | schema.get("properties", {})
        if not fields and (values := self._forms(schema.get("additionalProperties", True))):
            return await self._mapping(values)
        forms = {name: found for name, field in fields.items() if (found := self._forms(field))}
        left = [name for name in forms if name in required or forms[name] != [_NULL]]
        # Text that matches a field's pattern is too telling to pass over without asking.
        due = [*required, *(name for name in left if any(map(_is_patterned, forms[name])))]
        opening, taken, claims = writer.text, source.taken, FieldCandidates()
        while True:
            entries = [_key(name) + claim.written for name, claim in claims.kept.items()]
            writer.text, source.taken = opening + b", ".join(entries), taken + claims.spans()
            again = claims.to_reconsider()
            options: dict[bytes, str | None] = {
                b", " * bool(entries) + _key(name): name for name in ([again] if again else left)
            }
            if not again and set(left).isdisjoint(due):
                options[b"}"] = None
            with writer.trial() as turn:
                name = await writer.choose(options, {b"}": _WEIGHT_OF_CLOSING})
            if name is None:
                break
            left = [each for each in left if each != name]
            if claim := await self._field(forms[name], needed=name in required):
                claims.add(name, claim)
        # Closing the object is one decision, which the fields that were never tried share.
        self.field_confidences = {
            name: turn.confidence ** (1 / len(left))
            if name in left
            else self._confidence(name, forms[name], claims)
            for name in forms
        }
        writer.confidence *= math.prod(self.field_confidences.values())
        names = [*schema.get("properties", ()), *required]
        return {name: claims.kept[name].value for name in names if name in claims.kept}

    def _confidence(self, name: str, forms: list[Schema], claims: FieldCandidates) -> float:
        confidence, claim = claims.confidence_in(name), claims.kept.get(name)
        if claim is None:
            return confidence if forms != [_NULL] else 1.0
        if claim.span and (quoted := next(filter(_is_quote, forms), None)):
            source = self._source
            return confidence * corroboration(name, quoted, claim.span, source.text, source.locale)
        is_prose = isinstance(claim.value, str) and len(claim.value.split()) >= _WORDS_OF_PROSE
        is_paraphrase = is_prose and claim.grounded and {"const": claim.value} not in forms
        return max(confidence, _IF_PARAPHRASE) if is_paraphrase and not claim.spans else confidence

    async def _field(self, forms: list[Schema], *, needed: bool) -> FieldCandidate | None:
        if not needed:
            return await self._claim([*forms, _NULL], _SUPPORT_IF_OPTIONAL, needed=False)
        floor = _SUPPORT_IF_REQUIRED if _NULL in forms else 0
        absent = FieldCandidate(
            None, b"null", [], confidence=IF_STRUCK_OUT, support=1, needed=True, grounded=True
        )
        return await self._claim(forms, floor, needed=True) or absent

    async def _claim(
        self, forms: list[Schema], floor: float, *, needed: bool
    ) -> FieldCandidate | None:
        """Have the model write a value, and note how well the source bears it out."""
        writer, source = self._writer, self._source
        start, before = len(writer.text), len(source.taken)
        quoted = any(map(_is_quote, forms))
        try:
            with writer.trial(floor if quoted else 0) as trial:
                value = await self._one_of(forms)
        except Unsupported:
            return None
        spans, grounded, confidence = source.taken[before:], True, trial.confidence
        is_scalar = type_of(value) in ("string", "integer", "number")
        if is_scalar and not quoted and {"const": value} not in forms:
            spans = source.find(value)
            grounded = bool(spans) or source.echoes(value)
            if not spans and isinstance(value, str) and source.lacks_identifier(value):
                grounded, confidence = False, 0
        written = writer.text[start:]
        return FieldCandidate(value, written, spans, confidence, trial.support, needed, grounded)

    async def _mapping(self, values: list[Schema]) -> Json:
        found: dict[str, Json] = {}
        while await self._writer.choose({b', "' if found else b'"': True, b"}": False}):
            name = await write_string(self._writer, {})
            self._writer.write(b": ")
            found[name] = await self._one_of(values)
        return found

    async def _array(self, schema: Schema) -> Json:
        writer, source = self._writer, self._source
        writer.write(b"[")
        items: list[FieldCandidate] = []
        while forms := self._item_forms(schema, [item.value for item in items]):
            needed = len(items) < schema.get("minItems", 0)
            going_on = [b","] if items else _ANY_OPENER
            if not needed and await writer.pick([*going_on, b"]"]) == ord("]"):
                break
            before, taken = writer.text, list(source.taken)
            source.item_start = len(taken)
            writer.write(b", " * bool(items))
            item = await self._claim(forms, 0 if needed else _SUPPORT_IF_OPTIONAL, needed=needed)
            if not item or (not needed and _runs_on(item, items, source)):
                writer.text, source.taken = before, taken
                break
            source.taken = taken + item.spans
            items.append(item)
        writer.write(b"]")
        writer.confidence *= min((item.chance for item in items), default=1)
        return [item.value for item in items]

    def _item_forms(self, schema: Schema, items: list[Json]) -> list[Schema]:
        if len(items) >= schema.get("maxItems", math.inf):
            return []
        coming = schema.get("prefixItems", [])[len(items) :] or [schema.get("items", True)]
        used = [{"const": item} for item in items] if schema.get("uniqueItems") else []
        return [form for form in self._forms(coming[0]) if form not in used]


def _runs_on(item: FieldCandidate, earlier: list[FieldCandidate], source: QuoteCandidates) -> bool:
    """Say whether a list that is read from the text has begun to repeat itself, or to invent."""
    if not earlier or not isinstance(item.value, str | dict):
        return False
    used = [span for each in earlier for span in each.spans]
    if source.rows.is_past_the_table(item.spans, [each.spans for each in earlier]):
        return True
    if item.spans:
        return all(overlaps(span, used) for span in item.spans)
    return item.is_made_up and all(each.spans for each in earlier)


def _by_opening(forms: list[Schema]) -> dict[bytes, Schema]:
    """Map the shortest opening that tells each form from the others to that form."""
    openings = {opener: form for form in forms if "type" in form for opener in _openers(form)}
    for form in forms:
        if "const" in form and (spelt := _spelt(form["const"]))[:1] not in openings:
            endings = [b",", b"}", b"]"] if spelt[-1:].isdigit() else [b""]  # 1 begins 12.
            openings |= {spelt + ending: form for ending in endings}
    return openings


def _openers(form: Schema) -> list[bytes]:
    """List a form's first bytes. A quoted number may open with a digit as well as a quote."""
    openers = _OPENERS.get(form["type"], _DIGITS)
    return [*openers, *_DIGITS] if form.get(QUOTE) == "number" else openers


def _is_quote(form: Schema) -> bool:
    return QUOTE in form and form["type"] == "string"


def _is_patterned(form: Schema) -> bool:
    return _is_quote(form) and "pattern" in form


def _key(name: str) -> bytes:
    return _spelt(name) + b": "


def _spelt(value: Json) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode()
