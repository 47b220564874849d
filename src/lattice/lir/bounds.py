"""Computes the most that an LLM op can spend.

The bound is sound because it is enforced: the ladder sends no request past these limits. The
sizes that they derive from only decide how generous they are. No tokenizer makes more than one
token of a byte, so requests are measured in bytes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from lattice.lir.expressions import Expression, terms
from lattice.lir.ladder import calls_per_part, reachable_models
from lattice.lir.nodes import AnyLlmNode, Choose, Classify, Extract, ModelClass, Write
from lattice.lir.program import Program
from lattice.lir.schema import Schema, types_of, without_null
from lattice.lir.values import Json, compact

WORDING_BYTES = 2_000
"""For a prompt's own words, and the chat template around them."""
PACKET_BYTES = 1_500
EXAMPLES_BYTES = 12_000
PART_BYTES = 4_000

# What is allowed where a schema sets no limit.
OPEN_INPUT_BYTES = 64_000
OPEN_SPLIT_BYTES = 400_000
OPEN_HOLE_BYTES = 4_000
OPEN_STRING_TOKENS = 512
OPEN_REPLY_TOKENS = 4_096

CHARACTER_BYTES = 4
"""The most that UTF-8 takes for one."""
_SCALAR_BYTES = 32
_ENTRY_BYTES = 12
"""Punctuation and indentation around one field, item or label."""
_MARKING_BYTES = 64
"""What a field's schema may gain as a reply's schema, or as a line of a prompt."""
_REPLY_SLACK_TOKENS = 128
_WORD_TOKENS = 5
_SPARE_PARTS = 8


@dataclass(frozen=True, slots=True)
class CallBound:
    """At most `calls` calls to this class, each within these tokens."""

    model: ModelClass
    calls: int
    input_tokens: int
    output_tokens: int


def worst_case(node: AnyLlmNode, program: Program) -> tuple[CallBound, ...]:
    """Return one bound for each model class that the node can reach. The bounds add up."""
    calls = max_parts(node) * calls_per_part(node)
    tokens = max_input_tokens(node, program), max_output_tokens(node)
    return tuple(CallBound(model, calls, *tokens) for model in reachable_models(node))


def is_split(node: AnyLlmNode) -> bool:
    return isinstance(node, Extract) and node.split


def max_parts(node: AnyLlmNode) -> int:
    """Return how many parts of its input one model may be asked about."""
    if not is_split(node):
        return 1
    part = PART_BYTES
    if node.max_input_tokens is not None:
        part = min(part, max(1, node.max_input_tokens // 4))
    # Parts end at line breaks, so they may be only half full.
    return 2 * math.ceil(_input_bytes(node.input_schema, OPEN_SPLIT_BYTES) / part) + _SPARE_PARTS


def max_input_tokens(node: AnyLlmNode, program: Program) -> int:
    """Return the limit on a whole request: wording, examples, input, repair and schema."""
    if node.max_input_tokens is not None:
        return node.max_input_tokens
    text = PART_BYTES if is_split(node) else _input_bytes(node.input_schema, OPEN_INPUT_BYTES)
    examples = EXAMPLES_BYTES if program.examples.get(node.examples or "") else 0
    packet = PACKET_BYTES if node.repairs else 0
    task = _instruction_bytes(node.instruction) + _task_bytes(node)
    return WORDING_BYTES + task + examples + text + packet


def max_output_tokens(node: AnyLlmNode) -> int:
    if node.max_output_tokens is not None:
        return node.max_output_tokens
    if isinstance(node, Classify):
        sizes = [json_bytes(label.name) + _ENTRY_BYTES for label in node.labels]
        size: float = sum(sizes) if node.multiple else max(sizes, default=0)
    elif isinstance(node, Choose):
        size = 2 * _SCALAR_BYTES
    elif isinstance(node, Write) and (node.max_words or node.max_chars):
        by_words = (node.max_words or math.inf) * _WORD_TOKENS
        by_characters = (node.max_chars or math.inf) * CHARACTER_BYTES / 2
        return int(min(by_words, by_characters)) + _field_bytes(node.result) + _REPLY_SLACK_TOKENS
    else:
        open_string = math.inf if isinstance(node, Write) else OPEN_STRING_TOKENS
        size = _largest(node.result, open_string, lambda schema: "properties" in schema)
    return int(min(size + _REPLY_SLACK_TOKENS, OPEN_REPLY_TOKENS))


def _task_bytes(node: AnyLlmNode) -> int:
    """Count the bytes of the labels, options or fields, which are sent as words and as a schema."""
    if isinstance(node, Classify):
        return sum(
            2 * json_bytes(label.name) + json_bytes(label.description) + _ENTRY_BYTES
            for label in node.labels
        )
    if isinstance(node, Choose):
        return _input_bytes(node.options_schema, OPEN_INPUT_BYTES) * 3 // 2
    return 2 * json_bytes(node.result) + _field_bytes(node.result)


def _field_bytes(schema: Schema | bool) -> int:
    schema = without_null(schema)
    inner = [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]
    return sum(_MARKING_BYTES + _field_bytes(each) for each in inner)


def _instruction_bytes(instruction: Expression | None) -> int:
    if instruction is None:
        return 0
    term = instruction.term
    pieces = term.items if isinstance(term, terms.Template) else (term,)
    return sum(
        json_bytes(each.value) if isinstance(each, terms.Const) else OPEN_HOLE_BYTES
        for each in pieces
    )


def _input_bytes(schema: Schema, if_open: int) -> int:
    size = _largest(schema, math.inf, lambda each: each.get("additionalProperties") is False)
    if size < math.inf:
        return int(size)
    # An open schema still admits the limits that it does state.
    return max(if_open, int(_largest(schema, 0, lambda each: True, open_size=0)))


def _largest(
    schema: Schema | bool,
    open_string: float,
    is_closed: Callable[[Schema], bool],
    open_size: float = math.inf,
) -> float:
    """Return the size in bytes of the largest value that a schema admits."""

    def inner(each: Schema | bool) -> float:
        return _largest(each, open_string, is_closed, open_size) + _ENTRY_BYTES

    kinds, schema = types_of(schema), without_null(schema)
    if "const" in schema or "enum" in schema:
        return max(map(json_bytes, schema.get("enum", [schema.get("const")])), default=0)
    if "type" not in schema and (options := schema.get("anyOf") or schema.get("oneOf")):
        return max(map(inner, options))
    sizes: list[float] = [_SCALAR_BYTES]
    if "string" in kinds and schema.get("format") != "date":
        length = schema.get("maxLength")
        sizes.append(open_string if length is None else length * CHARACTER_BYTES)
    if "array" in kinds and (count := schema.get("maxItems")) != 0:
        if count is None or "items" not in schema:
            sizes.append(open_size)
        else:
            sizes.append(count * max(map(inner, [*schema.get("prefixItems", ()), schema["items"]])))
    if "object" in kinds:
        fields = schema.get("properties", {}).items()
        known = sum(json_bytes(name) + inner(field) for name, field in fields)
        sizes.append(known if is_closed(schema) else open_size)
    return max(sizes)


def json_bytes(value: Json) -> int:
    return len(compact(value).encode())
