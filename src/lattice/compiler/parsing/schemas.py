"""Makes a schema stand alone.

Guarantee: the result is valid and refers to nothing outside itself. Every `$ref` is inlined,
except those on a cycle, which point into the result's own `$defs`.
"""

from urllib.parse import unquote

from lattice.lir.errors import suggest
from lattice.lir.program import Signature
from lattice.lir.schema import Schema, SchemaError, Validator, map_subschemas, without
from lattice.lir.values import Json

MAX_PARTS = 10_000
MAX_DEPTH = 30

_ANNOTATIONS = frozenset(
    {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"}
)
_DROPPED = frozenset({"$defs", "definitions", "$schema", "$id", "$anchor", "$comment"})
KEYWORDS = (
    _ANNOTATIONS
    | _DROPPED
    | {"$ref", "type", "enum", "const", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
    | {"properties", "required", "additionalProperties", "patternProperties", "propertyNames"}
    | {"minProperties", "maxProperties", "dependentRequired", "dependentSchemas"}
    | {"items", "prefixItems", "minItems", "maxItems", "uniqueItems", "discriminator"}
    | {"contains", "minContains", "maxContains", "unevaluatedItems", "unevaluatedProperties"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
    | {"minLength", "maxLength", "pattern", "format"}
    | {"contentEncoding", "contentMediaType", "contentSchema"}
)


def standalone(schema: Schema, named: dict[str, Schema] | None = None) -> Schema:
    """Validate a schema and inline its references, or raise `SchemaError`."""
    inliner = _Inliner(schema, named or {})
    result = inliner.inline(schema, {"#": 0}, 0)
    definitions: Schema = {}
    while waiting := [ref for ref, name in inliner.recursive.items() if name not in definitions]:
        for ref in waiting:
            definitions[inliner.recursive[ref]] = inliner.inline(inliner.target(ref), {ref: 0}, 0)
    result |= {"$defs": definitions} if definitions else {}
    Validator(result)
    return result


def pinned(signature: Signature) -> Signature:
    """Return a tool's or an agent's signature with standalone schemas, as a program holds it."""
    schemas = {"arguments": standalone(signature.arguments), "result": standalone(signature.result)}
    declared = signature.model_dump(include=set(Signature.model_fields))
    return Signature.model_validate(declared | schemas)


def known_keywords(schema: Schema) -> Schema:
    """Remove the keywords of other dialects, which a server's tool may use."""
    return {word: value for word, value in schema.items() if word in KEYWORDS}


class _Inliner:
    """Replaces each `$ref` with its target, and keeps track of cycles."""

    def __init__(self, root: Schema, named: dict[str, Schema]) -> None:
        self.root, self.named = root, named
        self.recursive: dict[str, str] = {}
        self.parts = 0

    def inline(self, schema: Schema, within: dict[str, int], depth: int) -> Schema:
        """Inline a schema's refs. `within` holds those that led here, each with its depth."""
        self.parts += 1
        if self.parts > MAX_PARTS or depth > MAX_DEPTH or len(within) > MAX_DEPTH:
            raise SchemaError(
                f"it expands past the limit of {MAX_PARTS:,} parts or {MAX_DEPTH} levels",
                fix="describe less of the data: `{}` admits anything",
            )
        own = without(schema, *_DROPPED)
        ref = own.pop("$ref", None)
        if "$ref" in schema and not isinstance(ref, str):
            raise _bad_ref(ref, "`$ref` must be text", "quote it: YAML reads `#` as a comment")
        own = map_subschemas(own, lambda child: self.inline(child, within, depth + 1))
        if ref is None:
            return own
        if within.get(ref) == depth:
            raise _bad_ref(ref, f"`{ref}` refers only to itself")
        if ref in within:
            name = self.recursive.setdefault(ref, f"r{len(self.recursive)}")
            return own | {"$ref": f"#/$defs/{name}"}
        target = self.inline(self.target(ref), within | {ref: depth}, depth)
        if own.keys() <= _ANNOTATIONS or (
            own.keys() & target.keys() <= _ANNOTATIONS and "properties" not in own | target
        ):
            return target | own
        return own | {"allOf": [target, *own.get("allOf", ())]}

    def target(self, ref: str) -> Schema:
        if ref in self.named:
            return self.named[ref]
        if not ref.startswith("#") and ("/" in ref or "." in ref):
            fix = "copy that schema under the workflow's `schemas`"
            raise _bad_ref(ref, f"`{ref}` is outside the workflow, and nothing is fetched", fix)
        steps = [unquote(step).replace("~1", "/").replace("~0", "~") for step in ref.split("/")]
        own = {name: self.root.get(name) for name in ("$defs", "definitions")}
        local = {name: found for name, found in own.items() if isinstance(found, dict)}
        shared = {name: self.named | local.get(name, {}) for name in (*own, "schemas")}
        found: Json = {"#": self.root | shared if steps[1:] else self.root}
        try:
            for step in steps:
                found = found[int(step)] if isinstance(found, list) else found[step]
        except (LookupError, ValueError, TypeError):
            found = None
        if not isinstance(found, dict | bool):
            fix = suggest(steps[-1], shared["$defs"]) or "define it under the workflow's `schemas`"
            raise _bad_ref(ref, f"there is no schema `{ref}`", fix)
        return found if isinstance(found, dict) else {} if found else {"not": {}}


class BadRef(SchemaError):
    """A `$ref` cannot be resolved."""

    ref: Json


def _bad_ref(ref: Json, message: str, fix: str = "") -> BadRef:
    error = BadRef(message, fix=fix, code="bad_ref")
    error.ref = ref
    return error
