"""Effects as the journal keeps them: only what was asked, with no time-out or training set.

A model call and a question to a head each have a class for that. Any other effect stands for
itself, and reads back with defaults in the fields that are not stored.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from lattice.contracts import effects
from lattice.contracts.heads import Guess
from lattice.contracts.models import BoundProfile, ModelReply
from lattice.lir.schema import Schema


@dataclass(slots=True)
class Prompt:
    """What is kept of a `CallModel`."""

    model: str
    """The model's class."""
    purpose: effects.Purpose
    messages: Sequence[Sequence[str]]
    """Each is a role and its content."""
    schema: Schema | None
    max_tokens: int

    @classmethod
    def of(cls, call: effects.CallModel) -> "Prompt":
        request = call.request
        messages = [[message.role, message.content] for message in request.messages]
        return cls(call.model, call.purpose, messages, request.schema, request.max_tokens)


@dataclass(slots=True)
class HeadQuery:
    """What is kept of an `AskHead`."""

    training_set: str
    """The key of the examples that the head was trained on."""
    text: str
    options: Sequence[Sequence[str]] = ()

    @classmethod
    def of(cls, ask: effects.AskHead) -> "HeadQuery":
        return cls(ask.lesson.examples_key, ask.query.text, [*map(list, ask.query.options or ())])


InstantRequest: TypeAlias = (
    HeadQuery | effects.FindModel | effects.Route | effects.ValidateType | effects.Pause
)
"""Those that cost nothing and change nothing, and so are recorded only once they are done."""
Result: TypeAlias = effects.Returned | effects.Failure | ModelReply | BoundProfile | Guess | None
Request: TypeAlias = effects.CallTool | Prompt | effects.Suspension | InstantRequest
