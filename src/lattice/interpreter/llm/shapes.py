"""Converts between a node's result and the reply that a model gives for it.

In a reply, a quoted number or date is a copied string, and whatever is absent may be left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from lattice.lir.expressions.functions import pattern_matcher
from lattice.lir.schema import QUOTE, Schema, Violation, type_of, types_of, without_null
from lattice.lir.values import Json, Path, as_text, exact, path_text, plain, preview
from lattice.text.quoted_fields import branches, or_null
from lattice.text.quoting import SourceText

_BLANKS = frozenset({"", "null", "none", "n/a", "unknown", "not stated", "not specified"})
_KEPT_WHEN_CONVERTED = ("title", "description")


@dataclass(slots=True)
class ConvertedReply:
    """A reply converted to a result, with its problems, ambiguities and fixes."""

    value: Json = None
    problems: list[Violation] = field(default_factory=list)
    ambiguities: list[Violation] = field(default_factory=list)
    """What the input leaves open, which no repair can settle."""
    fixes: list[str] = field(default_factory=list)


def reply_schema(marked: Schema, *, is_part: bool = False) -> Schema:
    """Return the reply's schema. A part of a text needs no field, but list items are whole."""
    if isinstance(marked, bool):
        return marked
    schema = without_null(marked)
    if schema.get(QUOTE, "text") != "text":
        kept = {key: schema[key] for key in (*_KEPT_WHEN_CONVERTED, QUOTE) if key in schema}
        schema = kept | {"type": "string"}
    elif QUOTE in schema:
        schema["type"] = "string"
    elif "properties" in schema:
        fields = schema["properties"]
        required = [
            name
            for name in schema.get("required", ())
            if not is_part and not _admits_null(fields.get(name, False))
        ]
        replies = {name: reply_schema(each, is_part=is_part) for name, each in fields.items()}
        # A model that cannot say "it is not there" would have to quote something else.
        for name in required:
            if QUOTE in without_null(replies.get(name, {})):
                replies[name] = or_null(replies[name])
        schema |= {"type": "object", "properties": replies, "required": required}
        if not _is_open(schema):
            schema["additionalProperties"] = False
    elif "items" in schema:
        schema["items"] = reply_schema(schema["items"])
        if is_part:
            schema.pop("minItems", None)
    return or_null(schema) if _admits_null(marked) else schema


def respelt(reply: Json, schema: Schema, fixes: list[str]) -> Json:
    """Rename keys such as `Order ID` to the field `order_id`, which would else seem absent."""
    schema = without_null(schema)
    if isinstance(reply, list):
        return [respelt(item, schema.get("items", {}), fixes) for item in reply]
    if not isinstance(reply, dict) or schema.get("additionalProperties") is not False:
        return reply
    fields = schema.get("properties", {})
    missing = {_letters(name): name for name in fields if name not in reply}
    renamed = {}
    for written, value in reply.items():
        name = written if written in fields else missing.pop(_letters(written), written)
        if name != written:
            fixes.append(f"took {preview(written)} for {preview(name)}")
        renamed[name] = respelt(value, fields.get(name, {}), fixes)
    return renamed


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name)).casefold()


def convert(reply: Json, marked: Schema, source: SourceText) -> ConvertedReply:
    reading = ConvertedReply()
    reading.value = _converted(reply, marked, source, (), reading)
    return reading


def _converted(
    reply: Json, marked: Schema, source: SourceText, path: Path, reading: ConvertedReply
) -> Json:
    schema = without_null(marked)
    if QUOTE in schema and reply is not None:
        return _quoted(reply, schema, source, path, reading)
    if isinstance(reply, list) and "items" in schema:
        return [
            _converted(item, schema["items"], source, (*path, index), reading)
            for index, item in enumerate(reply)
        ]
    if isinstance(reply, float) and reply.is_integer() and "number" not in types_of(schema):
        return int(reply)
    if not isinstance(reply, dict) or "properties" not in schema:
        return reply
    fields = {}
    for name, each in schema["properties"].items():
        value = _converted(reply.get(name), each, source, (*path, name), reading)
        if value is not None or (_admits_null(each) and (name in reply or each not in ({}, True))):
            fields[name] = value
    for name in reply:
        if name in schema["properties"]:
            continue
        if _is_open(schema) or name in schema.get("required", ()):
            fields[name] = reply[name]
        else:
            reading.fixes.append(f"dropped {preview(path_text((*path, name)))}, which is no field")
    return fields


def _quoted(
    reply: Json, schema: Schema, source: SourceText, path: Path, reading: ConvertedReply
) -> Json:
    values: list[Json]
    stated: Sequence[str | Decimal | date]
    if schema[QUOTE] == "number":
        stated = source.numbers(reply)
        values = [plain(each) for each in stated]
        if "number" not in types_of(schema):
            values = [each for each in values if isinstance(each, int)] or values
    elif schema[QUOTE] == "date":
        stated = days = source.dates(reply)
        values = [each.isoformat() for each in days]
    else:
        is_copy = type_of(reply) in ("string", "integer")
        spelling = source.spelling(str(reply)) if is_copy else None
        stated = [spelling] if spelling else []
        values = [reply if _dictates(schema, reply, spelling) else spelling] if spelling else []
    if len(values) > 1:
        readings = " or ".join(map(str, values))
        brief = f"{preview(reply)} may mean {readings}"
        message = f"{brief}; {_way_to_settle(reply, schema, source)}"
        reading.ambiguities.append(Violation(path, "ambiguous", message, brief=brief))
    elif values and source.is_doubted(stated[0]):
        brief = f"OCR was unsure of {preview(reply)}"
        message = f"{brief}; check it against the original, or scan that again"
        reading.ambiguities.append(Violation(path, "ambiguous", message, brief=brief))
    if values:
        return values[0]
    if isinstance(reply, str) and reply.strip().casefold() in _BLANKS:
        reading.fixes.append(f"took {preview(reply)} for an absent {path_text(path)}")
        return None
    brief = f"{preview(reply, 60)} {_fault_in(reply, schema[QUOTE], source)}"
    message = f"{brief}; `quote` wants the {schema[QUOTE]} copied in full, as written"
    reading.problems.append(Violation(path, "quote", message, brief=brief))
    return reply


def _way_to_settle(reply: Json, schema: Schema, source: SourceText) -> str:
    """Advise how to settle an ambiguous value. A locale does not settle a dash or a bracket."""
    whole = source.surroundings(as_text(reply), schema[QUOTE])
    if schema[QUOTE] == "number" and whole and whole != as_text(reply).strip():
        return f"the input has {preview(whole, 60)}"
    return "set `locale` to say which"


def _fault_in(reply: Json, kind: str, source: SourceText) -> str:
    """Say why a reply is no quote, and call it absent only if it is."""
    written = as_text(reply).strip()
    whole = source.surroundings(written, kind)
    if whole is None:
        return "is not in the input"
    if kind == "text" or len(whole) > len(written):
        return f"is only part of {preview(whole, 60)}"
    if whole.casefold() != written.casefold():
        return f"differs from the input's {preview(whole, 60)}"
    return f"is in the input, but cannot be read as a {kind} there"


def _dictates(schema: Schema, reply: Json, spelling: str) -> bool:
    """Say whether an enum or a pattern wants the reply's spelling, and not the input's."""
    if "pattern" in schema and pattern_matcher(schema["pattern"]).violations(spelling):
        return isinstance(reply, str)
    return reply in schema.get("enum", ())


def as_reply(value: Json, marked: Schema, source: SourceText) -> Json:
    """Convert a result to the reply that a model should have given: the inverse of `convert`."""
    schema = without_null(marked)
    if schema.get(QUOTE) == "number" and type_of(value) in ("integer", "number"):
        return source.written_as(exact(value)) or str(value)
    if schema.get(QUOTE) == "date" and isinstance(value, str):
        try:
            return source.written_as(date.fromisoformat(value)) or value
        except ValueError:
            return value
    if isinstance(value, list):
        return [as_reply(item, schema.get("items", {}), source) for item in value]
    if isinstance(value, dict) and "properties" in schema:
        fields = dict.fromkeys(value, True) | schema["properties"]
        names = [name for name in {**schema["properties"], **value} if value.get(name) is not None]
        return {name: as_reply(value[name], fields[name], source) for name in names}
    return value


def _admits_null(schema: Schema | bool) -> bool:
    return "null" in types_of(schema)


def _is_open(schema: Schema) -> bool:
    """Say whether the schema asks for fields beside the declared ones."""
    elsewhere = schema.keys() & {"patternProperties", "dependentSchemas", "if"} or any(
        "properties" in each for each in branches(schema)
    )
    return schema.get("additionalProperties", bool(elsewhere)) is not False
