"""Micro-prompts: one node's task in words, never the workflow. The fixed part comes first.

A small model follows what it is shown far better than what it is told. So a node's examples are
earlier turns of the chat, and a node without any gets `demonstrations` of other tasks instead.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, TypeAlias

from lattice.contracts.models import Message
from lattice.interpreter.llm import demonstrations
from lattice.interpreter.llm.question import Question, RepairPacket, Shot
from lattice.lir.nodes import Choose, Classify, Extract, Write
from lattice.lir.schema import QUOTE, Schema, types_of, without_null
from lattice.lir.values import Json, as_text

Style: TypeAlias = Literal["plain", "reworded", "terse"]
"""`reworded` asks for a second opinion. `terse` drops all advice, to make room."""

_DESCRIBED_BYTES = 1_400
_TURN_BYTES = 16
_RULES = ("pattern", "format", "minimum", "maximum", "minLength", "maxLength", "maxItems")


def render(
    question: Question,
    shots: Sequence[Shot] = (),
    packet: RepairPacket | None = None,
    style: Style = "plain",
) -> tuple[Message, ...]:
    system, task = list(_advice(question, style)), list(_task(question, style))
    shown = () if shots or style == "terse" else _demonstrations(question)
    # After demonstrations of other tasks, the real one is set as they were: beside its text.
    ask = task if shown else []
    system += [] if shown else task
    if isinstance(question.node, Choose):
        ask += ["Options:", *_ordered(_options(question, question.node), style)]
    ask.append(f"Text: {question.text}" if ask else question.text)
    if packet:
        ask += ["", *_repair(packet)]
    if isinstance(question.node, Classify) and not shots and style != "terse":
        shots = _described(question.node)
    turns = [*shown, *((shot.text, as_text(_in_reading_order(shot))) for shot in shots)]
    messages = [Message("system", "\n".join(system))]
    for text, reply in turns:
        messages += [Message("user", text), Message("assistant", reply)]
    return (*messages, Message("user", "\n".join(ask)))


def _advice(question: Question, style: Style) -> Iterator[str]:
    if style == "reworded":
        yield "Read the user's text closely, and decide only by what it says."
    if style == "terse":
        yield "Reply in JSON." if question.schema else "Give the result alone."
        return
    match question.node:
        case Classify(multiple=multiple):
            wanted = "every label that applies" if multiple else "the one label that fits best"
            yield f"You classify texts. Read all of the user's text, then give {wanted}."
        case Choose():
            yield "You choose the one option that best fits the user's text, and give its id."
        case Write():
            yield "You write from the user's text. Give the result alone, with no remark around it."
        case Extract():
            whole = "one part of a longer text" if question.is_part else "a text"
            yield (
                f"You extract fields from {whole}, as one line of JSON. Use only what the text "
                "says. Leave out the fields that it does not give."
            )
            if _quotes(question.schema or {}):
                yield "Copy values exactly as they are written."


def _demonstrations(question: Question) -> Sequence[tuple[str, str]]:
    match question.node:
        case Extract():
            schema = question.schema or {}
            if not _quotes(schema):
                return demonstrations.FILLING
            if _has_rows(schema):
                return (*demonstrations.QUOTING[1:], *demonstrations.TABULATING)
            return demonstrations.QUOTING
        case Choose(allow_none=True):
            return demonstrations.DECLINING
    return ()


def _described(node: Classify) -> list[Shot]:
    """Use each label's description as an example, or else one label takes most answers."""
    shots = [Shot(each.description, {"label": each.name}) for each in node.labels]
    size = sum(len(f"{text}{reply}".encode()) + _TURN_BYTES for text, reply, _ in shots)
    suits = not node.multiple and all(shot.text for shot in shots) and size <= _DESCRIBED_BYTES
    return shots if suits else []


def _task(question: Question, style: Style) -> Iterator[str]:
    node = question.node
    if question.instruction:
        yield question.instruction
    if isinstance(node, Classify):
        yield "Labels:"
        yield from _ordered([_bullet(each.name, each.description) for each in node.labels], style)
        yield 'Reply as {"labels": [...]}.' if node.multiple else 'Reply as {"label": "..."}.'
    elif isinstance(node, Choose):
        yield 'Reply as {"id": "..."}' + (", with null if none fits." if node.allow_none else ".")
    elif question.schema is not None:
        yield "Fields:" if isinstance(node, Extract) else "Reply in JSON, with these fields:"
        yield from _fields(question.schema, "")
    if isinstance(node, Write) and node.max_words:
        yield f"Use at most {node.max_words} words."
    if isinstance(node, Write) and node.max_chars:
        yield f"Use at most {node.max_chars} characters."


def _options(question: Question, node: Choose) -> list[str]:
    def about(item: dict[str, Json]) -> Iterator[str]:
        for name, value in item.items():
            if isinstance(value, dict) and value.get("type") == "object" and "properties" in value:
                yield f"{name}: {', '.join(value['properties'])}"  # A tool's schema, in brief.
            elif name != node.id_field:
                yield as_text(value) if name == "description" else f"{name}: {as_text(value)}"

    return [_bullet(key, "; ".join(about(item))) for key, item in question.options.items()]


def _fields(schema: Schema, indent: str) -> Iterator[str]:
    required = schema.get("required", ())
    for name, declared in schema.get("properties", {}).items():
        field = without_null(declared)
        notes = [each for each in _kind(field) if each != "text"]
        notes += ["optional"] if required and name not in required else []
        head = f"{name} ({', '.join(notes)})" if notes else name
        yield indent + _bullet(head, field.get("description", ""))
        yield from _fields(without_null(field.get("items", field)), indent + "  ")


def _kind(field: Schema) -> Iterator[str]:
    if "enum" in field:
        yield "one of " + ", ".join(map(as_text, field["enum"]))
    elif QUOTE in field:
        yield field[QUOTE]
    elif "items" in field:
        yield f"list of {', '.join(_kind(without_null(field['items'])))}"
    else:
        kinds = types_of(field)
        yield " or ".join(sorted(kinds - {"integer"} if "number" in kinds else kinds))
    yield from (f"{rule} {field[rule]}" for rule in _RULES if rule in field)


def _quotes(schema: Schema) -> bool:
    inner = [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]
    return QUOTE in schema or any(_quotes(without_null(each)) for each in inner)


def _has_rows(schema: Schema) -> bool:
    fields = map(without_null, schema.get("properties", {}).values())
    return any("properties" in without_null(each.get("items", {})) for each in fields)


def _in_reading_order(shot: Shot) -> Json:
    """Order an example's fields as its text does, so that a model learns to read on."""
    if not isinstance(shot.reply, dict):
        return shot.reply

    def place(entry: tuple[str, Json]) -> int:
        at = shot.text.find(as_text(entry[1]))
        return at if at >= 0 else len(shot.text)

    return dict(sorted(shot.reply.items(), key=place))


def _repair(packet: RepairPacket) -> Iterator[str]:
    yield "An earlier answer was rejected:"
    for field, value, rule in packet.complaints:
        subject = " = ".join(filter(None, (field, value)))
        yield f"- {subject}: {rule}" if subject else f"- {rule}"
    yield f"Give only {', '.join(packet.fields)}." if packet.fields else "Answer again."


def _bullet(name: str, description: str) -> str:
    return f"- {name}: {description}" if description else f"- {name}"


def _ordered(lines: list[str], style: Style) -> list[str]:
    """Reverse the choices for a second opinion, so that a liking for the first one shows."""
    return lines[::-1] if style == "reworded" else lines
