"""The JSON Schemas of the two formats, for editors and other tools."""

from lattice.compiler.parsing import grammar
from lattice.lir.program import Program
from lattice.lir.schema import Schema

_DRAFT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def source_schema() -> Schema:
    node = {
        "type": "object",
        "required": ["op"],
        "properties": {"op": {"description": "What the node does.", "enum": list(grammar.OPS)}},
        "allOf": [
            {
                "if": {"required": ["op"], "properties": {"op": {"const": op}}},
                "then": {"$ref": f"#/$defs/{op}"},
            }
            for op in grammar.OPS
        ],
    }
    definitions = {"node": node} | {op: _form(form) for op, form in grammar.OPS.items()}
    return _DRAFT | {"title": "Lattice workflow", **_form(grammar.WORKFLOW), "$defs": definitions}


def lir_schema() -> Schema:
    schema = Program.model_json_schema()
    schema["properties"]["hash"] = {
        "description": "The SHA-256 of the rest of the program, as canonical JSON.",
        "type": "string",
        "pattern": "^[0-9a-f]{64}$",
    }
    schema["required"] = ["lir", *schema["required"], "hash"]
    about = {"title": "Lattice LIR", "description": "A program, as `lattice compile` prints it."}
    return _DRAFT | schema | about


def _form(form: grammar.Form) -> Schema:
    return {
        "type": "object",
        "required": [name for name, key in form.items() if key.required],
        "properties": {name: _key(key) for name, key in form.items()},
        "additionalProperties": False,
    }


def _key(key: grammar.Key) -> Schema:
    schema = _form(key.form) if key.form else key.schema
    if key is grammar.GRAPH["nodes"]:
        schema = schema | {"additionalProperties": {"$ref": "#/$defs/node"}}
    if key.many and schema:
        schema = {"anyOf": [{"type": "array", "items": schema}, schema]}
    return {"description": key.description} | schema
