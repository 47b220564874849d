"""Checks the schemas that a workflow writes, and points at each mistake in them."""

from lattice.compiler.parsing.findings import Findings
from lattice.compiler.parsing.schemas import KEYWORDS, BadRef, standalone
from lattice.compiler.parsing.tree import Tree
from lattice.lir.errors import nearest, suggest
from lattice.lir.schema import JSON_TYPES, Schema, SchemaError, Validator, map_subschemas, summarise
from lattice.lir.values import Json, Path

_TYPE_HABITS = {
    **dict.fromkeys(("str", "text"), "string"),
    **dict.fromkeys(("float", "decimal"), "number"),
    "int": "integer",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}
_BORROWED = {
    "optional": "a field is optional unless it is in its object's `required`",
    "example": "write `examples: […]`",
    **dict.fromkeys(("externalDocs", "xml", "propertyOrdering"), "remove it"),
}
"""From other dialects. They constrain nothing there, so a pasted schema may keep them."""
_KEYWORD_HABITS = {
    "nullable": 'write `type: [string, "null"]`, or leave the field out of `required`',
    "min": "did you mean `minimum`?",
    "max": "did you mean `maximum`?",
}


class Schemas:
    """The schemas of one workflow. A broken one is reported once, and then admits anything."""

    def __init__(self, named: Tree | None, findings: Findings) -> None:
        self._findings = findings
        self._refs: list[Tree] = []
        trees: dict[str, Tree] = named.value if named else {}
        self._named = {name: _rebased(self._lint(tree) or {}, name) for name, tree in trees.items()}
        for name, tree in trees.items():
            if self._resolved(self._named[name], tree) is None:
                self._named[name] = {}

    def read(self, tree: Tree) -> Schema | None:
        schema = self._lint(tree)
        return None if schema is None else self._resolved(schema, tree)

    def _resolved(self, schema: Schema, tree: Tree) -> Schema | None:
        try:
            resolved = standalone(schema, self._named)
            return self._with_sound_defaults(resolved, resolved.get("$defs", {}), tree)
        except BadRef as error:
            at = next((ref.at for ref in reversed(self._refs) if ref.data == error.ref), tree.head)
            self._findings.error(error.code, error.message, at, error.fix)
        except SchemaError as error:
            fix = error.fix
            if error.path[-1:] == ("pattern",):
                fix = "check its brackets; lookaround and backreferences are not supported"
            message = f"this schema is not valid: {error.message[:200]}"
            self._findings.error(error.code, message, tree.find(error.path).head, fix)
        return None

    def _with_sound_defaults(self, schema: Schema, definitions: Schema, tree: Tree) -> Schema:
        schema = map_subschemas(
            schema, lambda child: self._with_sound_defaults(child, definitions, tree)
        )
        if schema.get("default") is not None and (
            violations := Validator(schema | {"$defs": definitions}).violations(schema["default"])
        ):
            message = f"a `default` is ignored, since it does not fit: {summarise(violations, 1)}"
            self._findings.warning("bad_default", message, tree.head, "change or remove it")
            del schema["default"]
        return schema

    def _lint(self, tree: Tree) -> Schema | None:
        """Report what JSON Schema would let by in silence, such as a misspelt keyword."""
        if not isinstance(tree.value, dict):
            self._findings.error("bad_schema", "a schema must be a mapping", tree.head)
            return None
        schema = tree.data
        trees: dict[int, Tree] = {}
        _pair(schema, tree, trees)
        is_sound = True

        def report(part: Tree, path: Path, message: str, fix: str) -> None:
            nonlocal is_sound
            is_sound = False
            self._findings.error("bad_schema", message, part.find(path).head, fix)

        def read(part: Schema) -> Schema:
            written = trees[id(part)]
            self._refs += [written.value["$ref"]] if "$ref" in part else []
            part = _as_meant(map_subschemas(part, read), written)
            for word in part.keys() & _BORROWED.keys():
                message = f"`{word}` is not a JSON Schema keyword, and is ignored"
                at = written.find((word,)).head
                self._findings.warning("ignored_keyword", message, at, _BORROWED[word])
                del part[word]
            for path, message, fix in _slips(part):
                report(written, path, message, fix)
            return part

        schema = _with_implied_types(read(schema))
        return schema if is_sound else None


def _rebased(schema: Schema, name: str) -> Schema:
    """Rewrite a named schema's refs to its own `$defs`, so that they resolve anywhere."""
    own = [
        f"#/{key}/{each}"
        for key in ("$defs", "definitions")
        if isinstance(schema.get(key), dict)
        for each in schema[key]
    ]

    def moved(part: Schema) -> Schema:
        ref = part.get("$ref")
        return map_subschemas(part, moved) | (
            {"$ref": f"#/schemas/{name}{ref[1:]}"} if ref and ref in ("#", *own) else {}
        )

    return moved(schema)


def _pair(data: Json, tree: Tree, trees: dict[int, Tree]) -> None:
    if not tree.is_scalar:
        trees[id(data)] = tree
        for key in data if isinstance(data, dict) else range(len(data)):
            _pair(data[key], tree.value[key], trees)


def _as_meant(schema: Schema, tree: Tree) -> Schema:
    """Undo YAML's reading of `null` in a type, and of `1` in a list of strings."""
    if isinstance(kinds := schema.get("type"), list):
        schema["type"] = ["null" if kind is None else kind for kind in kinds]
    elif "type" in schema and kinds is None and tree.value["type"].written:
        schema["type"] = "null"
    for keyword in ("required", "enum") if kinds == "string" else ("required",):
        if isinstance(schema.get(keyword), list):
            listed = tree.value[keyword].value
            schema[keyword] = [each.written or each.data for each in listed]
    return schema


def _with_implied_types(schema: Schema) -> Schema:
    """Add the `type` that keywords imply: `properties` alone would admit a number too."""
    if not schema.keys() & {"type", "$ref", "allOf", "anyOf", "oneOf"}:
        kind = "object" if "properties" in schema else "array" if "items" in schema else None
        schema = schema | {"type": kind} if kind else schema
    inner: Schema = {key: schema[key] for key in ("properties", "items") if key in schema}
    return schema | map_subschemas(inner, _with_implied_types)


def _slips(schema: Schema) -> list[tuple[Path, str, str]]:
    slips: list[tuple[Path, str, str]] = []
    for word, value in schema.items():
        if word not in KEYWORDS and not word.startswith("x-"):
            meant = nearest(word, KEYWORDS)
            fix = f"did you mean `{meant}`?" if meant else "remove it, or begin it with `x-`"
            if not meant and (isinstance(value, dict) or str(value) in JSON_TYPES):
                fix = f"a field goes under `properties`: `properties: {{{word}: {{type: …}}}}`"
            fix = _KEYWORD_HABITS.get(word, fix)
            slips.append(((word,), f"`{word}` is not a JSON Schema keyword", fix))
    kinds = schema.get("type", [])
    for kind in (str(each or "") for each in (kinds if isinstance(kinds, list) else [kinds])):
        if kind not in JSON_TYPES:
            fix = suggest(_TYPE_HABITS.get(kind, kind), sorted(JSON_TYPES))
            fix = "write `type: string, format: date`" if kind == "date" else fix
            slips.append((("type",), f"`{kind}` is not a type" if kind else "`type` is empty", fix))
    properties, required = schema.get("properties"), schema.get("required", [])
    if not isinstance(required, list):
        fix = "beside the object's `properties`, write `required: [name, …]`"
        slips.append((("required",), "`required` must be a list of fields", fix))
    elif isinstance(properties, dict):
        for index, name in enumerate(map(str, required)):
            spare = (
                [each for each in properties if each not in required]
                if name not in properties
                else []
            )
            if meant := nearest(name, spare):
                message = f"`{name}` is required, but is not among the `properties`"
                slips.append((("required", index), message, f"did you mean `{meant}`?"))
    for name, child in properties.items() if isinstance(properties, dict) else ():
        if not isinstance(child, dict | bool):
            fix = f"write `{name}: {{type: {child if str(child) in JSON_TYPES else 'string'}}}`"
            slips.append((("properties", name), f"`{name}` needs a schema", fix))
    return slips
