"""Words the rule of a JSON Schema that a value broke, for somebody who has never seen a schema."""

from lattice.lir.schema import Schema, schema_at, types_of
from lattice.lir.values import Json, Path, as_text

_MOST_LISTED = 8
_OTHERWISE = "is not in the form that is needed"
_FIXED = {
    "required": "must be filled in",
    "dependentRequired": "needs another field to be filled in",
    "additionalProperties": "is not asked for, so remove it",
    "uniqueItems": "must not hold the same thing twice",
    "json": "holds something that cannot be stored",
}
_LIMITS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be more than {}",
    "exclusiveMaximum": "must be less than {}",
    "multipleOf": "must be in steps of {}",
    "minLength": "must have at least {} character{s}",
    "maxLength": "must have at most {} character{s}",
    "minItems": "must have at least {} item{s}",
    "maxItems": "must have at most {} item{s}",
    "const": "must be {}",
}
_FORMATS = {
    "date": "a date, such as 2025-03-31",
    "date-time": "a date with a time",
    "time": "a time, such as 14:30:00Z",
    "email": "an email address",
    "uri": "a web address",
}
_TYPES = {
    "number": "a number",
    "integer": "a whole number",
    "string": "text",
    "boolean": "yes or no",
    "array": "a list",
    "object": "filled in",
}
_OTHER_KEYWORDS = {
    *("type", "enum", "format", "pattern", "anyOf", "oneOf", "not", "false", "contains"),
    *("minContains", "maxContains", "minProperties", "maxProperties", "propertyNames", "items"),
    *("unevaluatedItems", "unevaluatedProperties"),
}


def broken_rule(keyword: str, path: Path, schema: Schema) -> str | None:
    """Return the words that follow a field's name, or None if the rule is not a schema's."""
    if keyword in _FIXED:
        return _FIXED[keyword]
    if keyword not in _LIMITS and keyword not in _OTHER_KEYWORDS:
        return None
    field = schema_at(schema, path)
    stated = field.get(keyword)
    if keyword in _LIMITS and stated is not None:
        return _LIMITS[keyword].format(as_text(stated), s="" if stated == 1 else "s")
    if keyword == "enum":
        return f"must be one of {_listed(stated)}"
    if keyword == "type" and stated:
        kinds = types_of(field) - ({"integer"} if "number" in types_of(field) else set())
        return f"must be {' or '.join(_TYPES[each] for each in _TYPES if each in kinds) or 'empty'}"
    if field.get("format") in _FORMATS and keyword != "pattern":
        return f"must be {_FORMATS[field['format']]}"
    examples = field.get("examples")
    return f"{_OTHERWISE}, such as “{as_text(examples[0])}”" if examples else _OTHERWISE


def _listed(choices: list[Json] | None) -> str:
    if not choices or len(choices) > _MOST_LISTED:
        return "the choices offered"
    return ", ".join(f"“{as_text(each)}”" for each in choices)
