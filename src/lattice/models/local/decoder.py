"""Fill in a schema one decision at a time, so that the model can say only what it allows."""

import json
import math

from lattice.contracts.models import QUOTE
from lattice.lir.schema import Schema
from lattice.lir.values import Json
from lattice.models.local.pen import Pen, Unsupported
from lattice.models.local.claims import Claim, Claims
from lattice.models.local.quotes import Source, overlaps
from lattice.models.local.scalars import write_number, write_string
from lattice.models.local.shapes import alternatives

X = {"order": "free", "close": 1.0, "support": 0.0, "log": []}

_DIGITS = [bytes([digit]) for digit in b"-0123456789"]
_OPENERS = {"string": [b'"'], "array": [b"["], "object": [b"{"]}


_NULL: Schema = {"const": None}


class Decoder:
    def __init__(self, pen: Pen, source: str) -> None:
        self._pen = pen
        self._source = Source(source)

    async def value(self, schema: Schema | bool) -> Json:
        pen = self._pen
        forms = self._forms(schema) or [{"const": None}]
        if len(forms) == 1 and "const" not in forms[0]:
            return await self._of_type(forms[0])
        start = pen.text
        options: dict[bytes, Schema] = {}
        for form in sorted(forms, key=lambda form: "const" not in form):
            if "const" in form:
                spelt = _spelt(form["const"])
                ends = [b",", b"}", b"]"] if spelt[-1:].isdigit() else [b""]
                options |= {spelt + end: form for end in ends}
            else:  # A whole type takes in the constants that begin as it does.
                for opener in _OPENERS.get(form["type"], _DIGITS):
                    options = {k: v for k, v in options.items() if not k.startswith(opener)}
                    options[opener] = form
        form = await pen.choose(options)
        pen.text = start
        if "const" in form:
            pen.write(_spelt(form["const"]))
            return form["const"]
        return await self._of_type(form)

    def _forms(self, schema: Schema | bool) -> list[Schema]:
        return [each for each in alternatives(schema) if QUOTE not in each or each["type"] != "string" or self._source.offers(each)]

    async def _of_type(self, form: Schema) -> Json:
        pen = self._pen
        match form["type"]:
            case "object":
                return await self._object(form)
            case "array":
                return await self._array(form)
            case "string":
                pen.write(b'"')
                if QUOTE not in form:
                    return await write_string(pen, form)
                span = await self._source.quote(pen, form)
                self._source.taken.append(span)
                return self._source.text[span[0] : span[1]]
        return await write_number(pen, integer=form["type"] == "integer")

    async def _object(self, schema: Schema) -> Json:
        """The model picks the fields in any order. A doubtful optional one is struck out again."""
        pen = self._pen
        fields = schema.get("properties", {})
        pen.write(b"{")
        if not fields and schema.get("additionalProperties") is not False:
            return await self._mapping(schema.get("additionalProperties", {}))
        forms = {name: self._forms(field) for name, field in fields.items()}
        required = schema.get("required", ())
        left = [name for name in fields if any(form != _NULL for form in forms[name])]
        needed = {name for name in left if name in required and _NULL not in forms[name]}
        opening, confidence, taken = pen.text, pen.confidence, self._source.taken
        claims = Claims()
        while True:
            pen.text = opening + b", ".join(claim.written for claim in claims.kept.values())
            self._source.taken = taken + claims.spans()
            comma = b", " if claims.kept else b""
            name, pen.confidence = claims.to_reconsider(), 1
            if name is None:
                options: dict[bytes, str | None] = {comma + _spelt(n) + b": ": n for n in left}
                if needed.isdisjoint(left):
                    options[b"}"] = None
                name = await pen.choose(options, {b"}": X["close"]})
                if name is None:
                    break
                left.remove(name)
            else:
                pen.write(comma + _spelt(name) + b": ")
            kp = pen.confidence
            claim = await self._claim(name, forms[name], needed=name in needed)
            X["log"].append((name, claim and claim.value, round(kp, 2), claim and round(claim.confidence, 2), claim and round(claim.support, 2)))
            if claim:
                claims.add(name, claim)
        pen.confidence *= confidence * math.prod(each.confidence for each in claims.kept.values())
        return {
            name: claims.kept[name].value if name in claims.kept else None
            for name in fields
            if name in claims.kept or (name in required and _NULL in forms[name])
        }

    async def _claim(self, name: str, forms: list[Schema], *, needed: bool) -> Claim | None:
        """Have the model fill one field, and note how well the source bears the value out."""
        pen, source = self._pen, self._source
        start, before = len(pen.text), len(source.taken)
        quoted = any(QUOTE in form for form in forms)
        try:
            with pen.trial(X["support"] if quoted and not needed else 0):
                value = await self.value({"anyOf": forms if needed else [*forms, _NULL]})
        except Unsupported:
            return None
        if value is None and not needed:
            return None
        spans = source.taken[before:]
        made_up = not quoted and any("type" in form for form in forms) and isinstance(value, str | int | float)
        if made_up:
            spans = source.find(value)
        return Claim(
            value,
            written=_spelt(name) + b": " + pen.text[start:],
            spans=spans,
            confidence=pen.confidence,
            support=pen.support,
            needed=needed,
            grounded=not made_up or bool(spans) or source.echoes(value),
        )

    async def _mapping(self, values: Schema | bool) -> Json:
        found: dict[str, Json] = {}
        while await self._pen.choose({b', "' if found else b'"': True, b"}": False}):
            name = await write_string(self._pen, {})
            self._pen.write(b": ")
            found[name] = await self.value(values)
        return found

    async def _array(self, schema: Schema) -> Json:
        pen = self._pen
        pen.write(b"[")
        items: list[Json] = []
        leading = schema.get("prefixItems", [])
        while len(items) < schema.get("maxItems", len(items) + 1):
            item = leading[len(items)] if len(items) < len(leading) else schema.get("items", {})
            forms = self._forms(item)
            if schema.get("uniqueItems"):
                forms = [each for each in forms if "const" not in each or each["const"] not in items]
            if not forms:
                break
            if len(items) >= schema.get("minItems", 0):
                going_on = [b","] if items else [*_DIGITS, *map(str.encode, '"[{tfn')]
                if await pen.pick([*going_on, b"]"]) == ord("]"):
                    break
            before, taken = pen.text, list(self._source.taken)
            pen.write(b", " if items else b"")
            value = await self.value({"anyOf": forms})
            quoted = self._source.taken[len(taken) :]
            if items and quoted and all(overlaps(span, taken) for span in quoted) and len(items) >= schema.get("minItems", 0):
                pen.text, self._source.taken = before, taken  # The model has begun to repeat itself.
                break
            items.append(value)
        pen.write(b"]")
        return items


def _spelt(value: Json) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode()
