"""What differs between the four LLM ops: the reply's schema, and how a reply is read.

A reply is decoded to a draft, which repairs amend. The draft is then converted to a result.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from typing import Generic, TypeVar

from lattice.contracts.outcomes import Outcome
from lattice.interpreter.llm import parsing, shapes
from lattice.interpreter.llm.question import Question, plain_text
from lattice.interpreter.llm.shapes import ConvertedReply
from lattice.interpreter.step import Step
from lattice.lir.errors import suggest
from lattice.lir.nodes import AnyLlmNode, Choose, Classify, Extract, Write
from lattice.lir.schema import Schema, Violation, type_of, types_of
from lattice.lir.values import Json, as_text, preview
from lattice.text.quoted_fields import mark_quotes
from lattice.text.quoting import SourceText

_Node = TypeVar("_Node", bound=AnyLlmNode)


class Form(ABC, Generic[_Node]):
    """An LLM node with its inputs evaluated: it builds the question and reads the replies."""

    key: str | None = None
    """A reply is an object, so any other answer is asked for under this key."""
    has_fields = False
    """Whether a draft has the result's shape, so that it can be repaired field by field."""

    def __init__(self, node: _Node, step: Step) -> None:
        self.node = node
        self.instruction = plain_text(step.evaluate(node.instruction)) if node.instruction else ""
        self.locale = node.locale if isinstance(node, Extract) else None
        self.source = SourceText(plain_text(step.evaluate(node.input)), self.locale)
        self.options: dict[str, Json] = {}
        self.marked: Schema = {}
        self.known_outcome: Outcome | None = None
        """The outcome, where no model is needed to know it."""

    def question(self, text: str, *, is_part: bool = False) -> Question:
        schema = self.schema(is_part)
        if schema is not None and self.key:
            closed = {"required": [self.key], "additionalProperties": False}
            schema = {"type": "object", "properties": {self.key: schema}} | closed
        return Question(
            self.node, self.instruction, text, schema, self.options, is_part, self.locale
        )

    def example_reply(self, text: str, expected: Json) -> Json:
        return {self.key: expected} if self.key else expected

    @abstractmethod
    def schema(self, is_part: bool) -> Schema | None: ...

    @abstractmethod
    def decode(self, reply: str, fixes: list[str]) -> Json:
        """Return the draft in a reply, or raise `Unreadable`."""

    @abstractmethod
    def read(self, draft: Json, source: SourceText) -> ConvertedReply: ...


class _Selection(Form[_Node]):
    """An answer from a closed list, which may come bare or wrapped."""

    names: Collection[str]

    def decode(self, reply: str, fixes: list[str]) -> Json:
        if reply.strip() in self.names:  # A label such as 1.10 or null is not JSON's.
            return reply.strip()
        try:
            draft = parsing.read_json(reply, fixes)
        except parsing.NoJson as bare:
            caption = rf"\A(?:{'|'.join(map(re.escape, self.keys()))}):\s+"
            return re.sub(caption, "", bare.text, flags=re.IGNORECASE)
        if isinstance(draft, dict):
            return next((draft[key] for key in self.keys() if key in draft), draft)
        return draft

    @abstractmethod
    def keys(self) -> tuple[str, ...]: ...

    def name(self, written: Json, reading: ConvertedReply, what: str) -> str | None:
        """Match what the model wrote to a name, forgiving case and quotes but no misspelling."""
        text = as_text(written)
        if type_of(written) in ("string", "integer", "number", "boolean"):
            if text in self.names:
                return text
            if len(alike := [each for each in self.names if _folded(each) == _folded(text)]) == 1:
                reading.fixes.append(f"took {preview(written)} for {preview(alike[0])}")
                return alike[0]
        message = f"{preview(written, 60)} is not one of the {what}"
        reading.problems.append(
            Violation((), "enum", f"{message}; {suggest(text[:99], self.names)}")
        )
        return None


def _folded(name: str) -> str:
    return re.sub(r"(?<=\w)[\s_-]+", " ", name.strip().rstrip(".").strip("\"'`*")).casefold()


class _Labels(_Selection[Classify]):
    """The form of LLM_CLASSIFY."""

    def __init__(self, node: Classify, step: Step) -> None:
        super().__init__(node, step)
        self.key = "labels" if node.multiple else "label"
        self.names = dict.fromkeys(label.name for label in node.labels)

    def keys(self) -> tuple[str, ...]:
        return "labels", "label", "category", "class", "answer", "value", "result"

    def schema(self, is_part: bool) -> Schema:
        label = {"type": "string", "enum": list(self.names)}
        if not self.node.multiple:
            return label
        return {"type": "array", "items": label, "maxItems": len(self.names), "uniqueItems": True}

    def read(self, draft: Json, source: SourceText) -> ConvertedReply:
        reading = ConvertedReply(draft)
        labels = [self.name(each, reading, "labels") for each in self._listed(draft)]
        if not reading.problems:
            reading.value = list(dict.fromkeys(labels)) if self.node.multiple else labels[0]
        return reading

    def _listed(self, draft: Json) -> list[Json]:
        if isinstance(draft, list) and (self.node.multiple or len(draft) == 1):
            return draft
        if self.node.multiple and isinstance(draft, str) and draft not in self.names:
            return re.split(r"[,\n]\s*+(?:[-*] )?", draft.removeprefix("- ").removeprefix("* "))
        return [draft]


class _Choice(_Selection[Choose]):
    """The form of LLM_CHOOSE."""

    key = "id"

    def __init__(self, node: Choose, step: Step) -> None:
        super().__init__(node, step)
        self.names = self.options
        if fault := self._offer(step.evaluate(node.options)):
            self.known_outcome = Outcome.failed("bad_options", f"`{node.options.text}` {fault}")
        elif not self.options:
            self.known_outcome = step.check_failure(node.checks, None) or Outcome.ok(None, 1.0)

    def _offer(self, items: Json) -> str | None:
        field = self.node.id_field
        if not isinstance(items, list):
            return f"is {preview(items)}, not a list to choose from"
        if not items and not self.node.allow_none:
            return "is empty, so nothing can be chosen; `allow_none: true` would give null"
        for index, item in enumerate(items):
            key = item.get(field) if isinstance(item, dict) else None
            if type_of(key) not in ("string", "integer", "number"):
                return (
                    f"has no `{field}` in item {index}; `id` names the field that tells them apart"
                )
            if as_text(key) in self.options:
                return f"has two items whose `{field}` is {preview(key)}; each needs its own"
            self.options[as_text(key)] = item
        return None

    def keys(self) -> tuple[str, ...]:
        return self.node.id_field, "id", "choice", "answer", "value", "result"

    def schema(self, is_part: bool) -> Schema:
        if self.node.allow_none:
            return {"type": ["string", "null"], "enum": [*self.options, None]}
        return {"type": "string", "enum": list(self.options)}

    def read(self, draft: Json, source: SourceText) -> ConvertedReply:
        reading = ConvertedReply(draft)
        chosen = self.name(draft, reading, "ids on offer")
        if chosen is not None:
            reading.value = self.options[chosen]
        elif self.node.allow_none and _folded(as_text(draft)) in ("null", "none"):
            return ConvertedReply(None)
        return reading

    def example_reply(self, text: str, expected: Json) -> Json:
        return super().example_reply(text, None if expected is None else as_text(expected))


class _Fields(Form[Extract | Write]):
    """The form of an op whose result is an object with fields."""

    has_fields = True

    def __init__(self, node: Extract | Write, step: Step) -> None:
        super().__init__(node, step)
        self.marked = mark_quotes(node.result, node.quote if isinstance(node, Extract) else ())
        is_untyped = "properties" in node.result and "type" not in node.result
        if is_untyped or types_of(node.result) == {"object"}:
            self.marked = self.marked | {"type": "object"}
        else:
            self.key = "value"

    def schema(self, is_part: bool) -> Schema:
        return shapes.reply_schema(self.marked, is_part=is_part)

    def decode(self, reply: str, fixes: list[str]) -> Json:
        draft = parsing.read_json(reply, fixes)
        if self.key:
            return draft[self.key] if isinstance(draft, dict) and [*draft] == [self.key] else draft
        if not isinstance(draft, dict):
            raise parsing.Unreadable("the reply is not a JSON object")
        fields = self.schema(False)
        draft = shapes.respelt(draft, fields, fixes)
        # Were its keys dropped as strays, an answer to something else would pass for "all absent".
        is_closed = fields.get("additionalProperties") is False
        names = fields.get("properties", {})
        if draft and is_closed and names and draft.keys().isdisjoint(names):
            raise parsing.Unreadable("the reply has none of the fields that were asked for")
        return draft

    def read(self, draft: Json, source: SourceText) -> ConvertedReply:
        reading = shapes.convert(draft, self.marked, source)
        if isinstance(self.node, Write):
            reading.problems += _length_violations(self.node, reading.value)
        return reading

    def example_reply(self, text: str, expected: Json) -> Json:
        reply = shapes.as_reply(expected, self.marked, SourceText(text, self.locale))
        return super().example_reply(text, reply)


class _Text(Form[Write]):
    """The form of an LLM_WRITE whose result is text."""

    def schema(self, is_part: bool) -> None:
        return None

    def decode(self, reply: str, fixes: list[str]) -> Json:
        return parsing.read_prose(reply, fixes)

    def read(self, draft: Json, source: SourceText) -> ConvertedReply:
        return ConvertedReply(draft, _length_violations(self.node, draft))

    def example_reply(self, text: str, expected: Json) -> Json:
        return as_text(expected)


def _length_violations(node: Write, value: Json) -> list[Violation]:
    texts = list(_strings(value))
    sizes = (
        ("max_words", node.max_words, sum(len(text.split()) for text in texts), "words"),
        ("max_chars", node.max_chars, sum(map(len, texts)), "characters"),
    )
    return [
        Violation((), rule, f"the text has {size} {unit}, and `{rule}` allows {limit}")
        for rule, limit, size, unit in sizes
        if limit is not None and size > limit
    ]


def _strings(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def form_of(node: AnyLlmNode, step: Step) -> Form[Json]:
    if isinstance(node, Classify):
        return _Labels(node, step)
    if isinstance(node, Choose):
        return _Choice(node, step)
    if isinstance(node, Write) and (not node.result or types_of(node.result) == {"string"}):
        return _Text(node, step)
    return _Fields(node, step)
