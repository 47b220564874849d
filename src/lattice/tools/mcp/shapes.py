"""Converts a server's schemas and results to the form that a workflow can use."""

from mcp import types

from lattice.lir.schema import Schema, map_subschemas, types_of
from lattice.lir.values import Json, compact
from lattice.tools.mcp.dialects import portable
from lattice.tools.replies import value_of

_OPENINGS = frozenset(
    {"additionalProperties", "patternProperties", "unevaluatedProperties", "dependentSchemas"}
    | {"$ref", "allOf", "anyOf", "oneOf", "if"}
)


def arguments_of(tool: types.Tool) -> Schema:
    """Return a tool's argument schema, closed by default, as servers ignore misspelt arguments."""
    schema = portable(tool.input_schema)
    if schema.get("properties") and not schema.keys() & _OPENINGS:
        schema["additionalProperties"] = False
    return schema


def result_of(tool: types.Tool) -> Schema:
    schema = _without_formats(portable(tool.output_schema or {}))
    if not _is_wrapper(tool):
        return schema
    shared = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    inner: Schema = schema["properties"]["result"]
    return inner | shared


def value_in(result: types.CallToolResult, tool: types.Tool, schema: Schema) -> Json:
    if (structured := result.structured_content) is not None:
        is_wrapped = _is_wrapper(tool) and isinstance(structured, dict) and "result" in structured
        return structured["result"] if is_wrapped else structured
    texts = [_text_of(block) for block in result.content]
    if types_of(schema) - {"null"} == {"array"}:  # A list often comes as a block for each item.
        if len(texts) == 1 and isinstance(whole := value_of(texts[0], schema), list):
            return whole
        items = schema.get("items")
        return [value_of(text, items if isinstance(items, dict) else {}) for text in texts]
    if len(texts) > 1 and not schema:
        values = [value_of(text, {}) for text in texts]
        if not any(isinstance(value, str) for value in values):
            return values
    return value_of("\n".join(texts), schema) if texts else None


def text_in(result: types.CallToolResult) -> str:
    return "\n".join(map(_text_of, result.content))


def _text_of(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return str(block.uri)
    part = block.resource if isinstance(block, types.EmbeddedResource) else block
    if isinstance(part, types.TextResourceContents):
        return part.text
    return f"[{part.mime_type or 'binary'} content left out]"


def _is_wrapper(tool: types.Tool) -> bool:
    """Say whether a tool's result is the `{"result": …}` in which SDKs wrap other values."""
    schema = tool.output_schema or {}
    fields = schema.get("properties")
    return (
        isinstance(fields, dict)
        and list(fields) == schema.get("required") == ["result"]
        and isinstance(fields["result"], dict)
        and not any(ref in compact(schema) for ref in ('"#"', '"#/properties'))
    )


def _without_formats(schema: Schema) -> Schema:
    """Drop `format`, which servers do not keep to: a `date-time` often has no time zone."""
    kept = {key: value for key, value in schema.items() if key != "format"}
    return map_subschemas(kept, _without_formats)
