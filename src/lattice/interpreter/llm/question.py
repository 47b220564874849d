"""What a model is asked, as plain data. `prompts` turns it into words."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from lattice.contracts.heads import MOST_PROBED_LABELS
from lattice.contracts.models import Message, ModelRequest
from lattice.lir.expressions import terms
from lattice.lir.nodes import AnyLlmNode, Classify, Extract, LlmNode
from lattice.lir.schema import Schema
from lattice.lir.values import Json, as_text


@dataclass(frozen=True, slots=True)
class Question:
    """One request's content, before it is worded as a prompt."""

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
    is_shortlisted: bool = False

    def among(self, names: Collection[str]) -> "Question":
        """Return this question with only these labels or ids on offer."""
        assert self.schema is not None
        ((key, answer),) = self.schema["properties"].items()
        listed = answer.get("items", answer)
        listed = listed | {"enum": [each for each in listed["enum"] if each in (*names, None)]}
        answer = answer | {"items": listed} if "items" in answer else listed
        node = self.node
        if isinstance(node, Classify):
            labels = tuple(each for each in node.labels if each.name in names)
            node = node.model_copy(update={"labels": labels})
        options = {name: item for name, item in self.options.items() if name in names}
        schema = self.schema | {"properties": {key: answer}}
        is_shorter = schema != self.schema
        return replace(self, node=node, schema=schema, options=options, is_shortlisted=is_shorter)

    def offers(self, expected: Json) -> bool:
        """Say whether an example's labels are all on offer."""
        if not isinstance(self.node, Classify):
            return True
        names = {each.name for each in self.node.labels}
        return names.issuperset(expected if isinstance(expected, list) else [expected])

    def request(
        self, messages: tuple[Message, ...], max_tokens: int, schema: Schema | None
    ) -> ModelRequest:
        return ModelRequest(self.node.id, messages, max_tokens, schema, self.text, self.locale)

    def without_examples(self, request: ModelRequest) -> ModelRequest:
        """Mark a request that shows no example, so that a model can correct its own bias."""
        node = self.node
        if isinstance(node, Extract) and not self.is_part:
            return replace(request, instruction=fixed_instruction(node))
        if not isinstance(node, Classify) or node.multiple or len(node.labels) > MOST_PROBED_LABELS:
            return request
        labels = tuple(each.name for each in node.labels)
        is_fixed = fixed_instruction(node) is not None and not self.is_shortlisted
        return replace(request, labels=labels, is_prompt_fixed=is_fixed)


class Shot(NamedTuple):
    """An example, with its answer as a model should reply."""

    text: str
    reply: Json
    is_nearest: bool = False
    """It was picked for being like this row's text, so other rows' prompts lack it."""

    def with_only(self, fields: Collection[str]) -> "Shot":
        return self._replace(
            reply={name: each for name, each in self.reply.items() if name in fields}
        )


class PacketLine(NamedTuple):
    """One line of a repair packet. Each piece is short, and the first two may be empty."""

    field: str
    value: str
    rule: str


@dataclass(frozen=True, slots=True)
class RepairPacket:
    """What a repair tells the model about its rejected answer."""

    fields: tuple[str, ...]
    """The fields to give again. Empty asks for the whole answer."""
    complaints: tuple[PacketLine, ...]


def fixed_instruction(node: LlmNode) -> str | None:
    """Return the instruction, or None if it is a template, which differs from row to row."""
    if node.instruction is None:
        return ""
    term = node.instruction.term
    return as_text(term.value) if isinstance(term, terms.Const) else None


def plain_text(value: Json, indent: str = "") -> str:
    """Render an input as lines. Unlike in JSON, strings stay as written, so they can be quoted."""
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
