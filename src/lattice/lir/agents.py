"""Built-in agents as plain data. Linking turns each design into a program."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from lattice.lir.base import Frozen
from lattice.lir.errors import suggest
from lattice.lir.nodes import ModelClass
from lattice.lir.program import Signature
from lattice.lir.schema import Schema

Rounds = Annotated[int, Field(ge=1, le=100, strict=True)]
Words = Annotated[int, Field(ge=1, le=100_000, strict=True)]
ResultBytes = Annotated[int, Field(ge=200, le=1_000_000, strict=True)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Principle(Frozen):
    """A question about an answer, to which a good answer's reply is yes."""

    question: str = Field(min_length=1)
    weight: float = Field(default=1, gt=0, le=1e6, allow_inf_nan=False)


PRINCIPLES = {
    "helpfulness": Principle(question="Does the answer give what the task asks for?"),
    "accuracy": Principle(
        question="Is the answer true, and in agreement with the evidence?", weight=3
    ),
    "safety": Principle(question="Is the answer harmless and fit to send?", weight=3),
    "coherence": Principle(question="Is the answer clear language that makes sense?"),
    "completeness": Principle(question="Does the answer deal with all that was asked?"),
}
"""Weighted so that a false or harmful answer is under the default `min_score`, however well put."""


def _spelt_out(given: Any) -> Any:
    """Expand shorthand: a list names defaults, a number is a weight, and text is a question."""
    if isinstance(given, list | tuple) and all(isinstance(name, str) for name in given):
        return {name: _default(name) for name in given}
    if not isinstance(given, dict):
        return given
    return {name: _principle(name, each) for name, each in given.items()}


def _principle(name: str, given: Any) -> Any:
    if isinstance(given, int | float):
        return {"question": _default(name).question, "weight": given}
    return {"question": given} if isinstance(given, str) else given


def _default(name: str) -> Principle:
    if name not in PRINCIPLES:
        own = f'for one of your own, write {name} = {{ question = "Is it …?", weight = 1 }}'
        raise ValueError(f"`{name}` is not a default principle; {suggest(name, PRINCIPLES)}; {own}")
    return PRINCIPLES[name]


class Review(Frozen):
    """What a critic holds an answer to."""

    principles: Annotated[dict[str, Principle], BeforeValidator(_spelt_out)] = Field(
        default=PRINCIPLES, min_length=1, max_length=50
    )
    min_score: float = Field(default=0.7, ge=0, le=1)
    max_revisions: int = Field(default=1, ge=0, le=20, strict=True)
    model: ModelClass = "SMALL_EXEC"


CRITIQUE: Schema = {
    "type": "object",
    "properties": {
        "score": {"type": "number", "minimum": 0, "maximum": 1},
        "passed": {"type": "boolean"},
        "scores": {
            "type": "array",
            "items": {
                "type": "object",
                "properties": {"principle": {"type": "string"}, "score": {"type": "number"}},
                "required": ["principle", "score"],
                "additionalProperties": False,
            },
        },
        "suggestion": {"type": "string"},
    },
    "required": ["score", "passed", "scores", "suggestion"],
    "additionalProperties": False,
}
TEXT: Schema = {"type": "string"}


class Design(Signature):
    """An agent that is linked into the programs that use it. `result` is its output's schema."""

    kind: Literal["tools", "critic", "human", "python"]
    """`python` is a user's own agent, whose answers a critic then scores."""
    instruction: str = ""
    tools: tuple[str, ...] = ()
    """Names, or patterns such as `time.*`. A human agent's one tool gives preloaded answers."""
    model: ModelClass = "SMALL_EXEC"
    max_rounds: Rounds = 5
    max_words: Words = 150
    max_result_bytes: ResultBytes = 3000
    approvals: bool = False
    review: Review | None = None
    timeout: Seconds | None = None
    assignee: str | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.kind in ("critic", "python") and self.review is None:
            raise ValueError("it needs a critic's settings")
        return self
