"""What a model is asked, as plain data. `prompts` turns it into words."""

from dataclasses import dataclass
from typing import NamedTuple

from lattice.contracts.models import Message, ModelRequest
from lattice.lir.nodes import AnyLlmNode
from lattice.lir.schema import Schema
from lattice.lir.values import Json, as_text


@dataclass(frozen=True, slots=True)
class Question:
    node: AnyLlmNode
    instruction: str
    text: str
    """The node's input, or one part of it."""
    schema: Schema | None
    """The reply's shape. None asks for plain text."""
    options: dict[str, Json]
    """LLM_CHOOSE's items, by id."""
    is_part: bool = False
    locale: str | None = None

    def request(
        self, messages: tuple[Message, ...], max_tokens: int, schema: Schema | None
    ) -> ModelRequest:
        return ModelRequest(self.node.id, messages, max_tokens, schema, self.text, self.locale)


class Shot(NamedTuple):
    """An example, with its answer as a model should reply."""

    text: str
    reply: Json


class Complaint(NamedTuple):
    """One line of a repair packet. Each piece is short, and the first two may be empty."""

    field: str
    value: str
    rule: str


@dataclass(frozen=True, slots=True)
class Packet:
    fields: tuple[str, ...]
    """The fields to give again. Empty asks for the whole answer."""
    complaints: tuple[Complaint, ...]


def plain_text(value: Json, indent: str = "") -> str:
    """An input as lines. Unlike in JSON, its strings stay as written, so they can be quoted."""
    if not value or not isinstance(value, dict | list):
        return as_text(value)
    entries = (
        [(f"{key}:", item) for key, item in value.items()]
        if isinstance(value, dict)
        else [("-", item) for item in value]
    )
    lines = []
    for head, item in entries:
        gap = "\n" if item and isinstance(item, dict | list) else " "
        lines.append(f"{indent}{head}{gap}{plain_text(item, indent + '  ')}")
    return "\n".join(lines)
