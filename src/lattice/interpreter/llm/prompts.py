"""Micro-prompts: one node's task in words, never the workflow. The fixed part comes first."""

from collections.abc import Iterator, Sequence
from typing import Literal, TypeAlias

from lattice.contracts.models import QUOTE, Message
from lattice.interpreter.llm.question import Packet, Question, Shot
from lattice.lir.nodes import Choose, Classify, Write
from lattice.lir.schema import Schema, types_of, without_null
from lattice.lir.values import as_text, compact

Style: TypeAlias = Literal["plain", "reworded", "terse"]
"""`reworded` asks for a second opinion. `terse` drops all advice, to make room for a packet."""

_RULES = ("pattern", "format", "minimum", "maximum", "minLength", "maxLength", "maxItems")


def render(
    question: Question,
    shots: Sequence[Shot] = (),
    packet: Packet | None = None,
    style: Style = "plain",
) -> tuple[Message, ...]:
    messages = [Message("system", "\n".join(filter(None, _task(question, style))))]
    for shot in shots:
        reply = shot.reply if question.schema is None else compact(shot.reply)
        messages += [Message("user", shot.text), Message("assistant", reply)]
    ask = question.text
    if question.options:
        offered = [f"- {key}: {as_text(item)}" for key, item in question.options.items()]
        ask = "\n".join(["Options:", *_ordered(offered, style), "", "Text:", ask])
    if packet:
        ask += "\n\n" + "\n".join(_repair(packet))
    return (*messages, Message("user", ask))


def _task(question: Question, style: Style) -> Iterator[str]:
    node = question.node
    if style == "reworded":
        yield "Read the user's text closely, and decide only by what it says."
    yield question.instruction
    if style != "terse":
        yield _advice(question)
    if isinstance(node, Classify):
        labels = [f"- {each.name}: {each.description}".rstrip(": ") for each in node.labels]
        yield from _ordered(labels, style)
        yield 'Reply as {"labels": [...]}.' if node.multiple else 'Reply as {"label": ...}.'
    elif isinstance(node, Choose):
        yield 'Reply as {"id": ...}' + (", with null if none fits." if node.allow_none else ".")
    elif question.schema is not None:
        yield "Reply with a JSON object of these fields:"
        yield from _fields(question.schema, "")
    if isinstance(node, Write):
        yield f"Use at most {node.max_words} words." if node.max_words else ""
        yield f"Use at most {node.max_chars} characters." if node.max_chars else ""


def _advice(question: Question) -> str:
    match question.node:
        case Classify(multiple=multiple):
            wanted = "every label that applies" if multiple else "the one label that fits best"
            return f"Classify the user's text. Read all of it, then give {wanted}, from these:"
        case Choose():
            return "Choose the one option that best fits the user's text, and give its id alone."
        case Write():
            return "Write from the user's text. Give the result alone, with no remark around it."
    whole = "one part of a longer text" if question.is_part else "a text"
    return (
        f"The user gives {whole}. Extract the fields from it. Never guess: leave out a field "
        "that the text does not state, or give null for it."
    )


def _fields(schema: Schema, indent: str) -> Iterator[str]:
    for name, declared in schema.get("properties", {}).items():
        field = without_null(declared)
        optional = "" if name in schema.get("required", ()) else ", optional"
        about = f": {field['description']}" if "description" in field else ""
        yield f"{indent}- {name} ({_kind(field)}{optional}){about}"
        yield from _fields(without_null(field.get("items", field)), indent + "  ")


def _kind(field: Schema) -> str:
    if "enum" in field:
        return "one of " + ", ".join(map(compact, field["enum"]))
    if QUOTE in field:
        kind = f"{field[QUOTE]}, copied exactly as written"
    elif "items" in field:
        kind = f"list of {_kind(without_null(field['items']))}"
    else:
        kinds = types_of(field)
        kind = " or ".join(sorted(kinds - {"integer"} if "number" in kinds else kinds))
    return ", ".join([kind, *(f"{rule} {field[rule]}" for rule in _RULES if rule in field)])


def _repair(packet: Packet) -> Iterator[str]:
    yield "An earlier answer was rejected:"
    for field, value, rule in packet.complaints:
        subject = " = ".join(filter(None, (field, value)))
        yield f"- {subject}: {rule}" if subject else f"- {rule}"
    yield f"Give only {', '.join(packet.fields)}." if packet.fields else "Answer again."


def _ordered(lines: list[str], style: Style) -> list[str]:
    """A second opinion sees the choices backwards, so a liking for the first one shows."""
    return lines[::-1] if style == "reworded" else lines
