"""Effects: all that could differ between two runs. The interpreter asks; a driver performs."""

from dataclasses import dataclass, field
from typing import Final, Literal, NamedTuple, TypeAlias

from lattice.contracts.heads import Query, TrainingSet
from lattice.contracts.models import ModelRequest
from lattice.lir.nodes import ModelClass
from lattice.lir.program import EffectKind
from lattice.lir.schema import Schema
from lattice.lir.values import Json

Purpose: TypeAlias = Literal["answer", "repair", "escalation", "confidence"]

RESTORED = "restored"
"""The code of the `Failure` of a call that was not made, as it may have been since a backup."""

REPEAT = "repeat"
"""The code of the `Failure` that answers a repeat which has no earlier result to take."""


class Cost(NamedTuple):
    """What a call reserves or uses. Money is in billionths of a dollar."""

    nanos: int = 0
    tokens: int = 0


class Address(NamedTuple):
    """Identifies an effect by where it stands in the run, never by when it was asked for."""

    step: str
    """The node, after each scope around it: `lines[3]/check`."""
    attempt: int
    """Counts the step's effects from 0."""

    def __str__(self) -> str:
        return f"{self.step}#{self.attempt}"


@dataclass(frozen=True, slots=True)
class Failure:
    """What any call may be answered with, in place of its result."""

    code: str
    message: str
    retry_after: float | None = None
    nothing_done: bool = False
    """The callee certainly did not act."""


@dataclass(slots=True)  # Most steps make one, and `frozen` would triple the cost.
class Returned:
    """The value that a tool, a person or the router gave."""

    value: Final[Json]


@dataclass(frozen=True, slots=True)
class FindModel:
    """Looks up the model that a class is bound to. The result is its `BoundProfile`."""

    model: ModelClass


@dataclass(frozen=True, slots=True)
class AskHead:
    """Asks the learned tier. The result is a `Guess`, or None where something stands in for it."""

    model: ModelClass
    """The node's own."""
    lesson: TrainingSet
    query: Query


@dataclass(frozen=True, slots=True)
class CallModel:
    """Calls a model. The result is a `ModelReply`, or a `Failure` whose code is its cause."""

    model: ModelClass
    request: ModelRequest
    purpose: Purpose
    max_input_tokens: int
    """No tokenizer makes more of the request than this. Budgets reserve by it."""
    timeout: float | None = None


@dataclass(slots=True)  # Most steps make one, and `frozen` would triple the cost.
class CallTool:
    """Calls a tool, or an agent written in Python. The result is `Returned` or a `Failure`."""

    name: Final[str]
    args: Final[dict[str, Json]]
    effect: Final[EffectKind]
    key: Final[str | None] = None
    timeout: Final[float | None] = None
    agent: Final[bool] = False


@dataclass(frozen=True, slots=True)
class Route:
    """Asks the router to choose an agent. The result is `Returned`, with an `agent` in its value.

    How the step then ends is the router's reward, with its confidence as the critic's score.
    """

    task: str
    agents: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ValidateType:
    """Tests a value against a Python type's rules.

    The result is `Returned`, with a list of the broken ones: each a path, a rule and a message.
    """

    name: str
    value: Json


@dataclass(frozen=True, slots=True)
class Pause:
    """Waits between half and all of `seconds`, and no less than `at_least`. The result is None."""

    seconds: float
    at_least: float = 0.0


@dataclass(frozen=True, slots=True)
class Correction:
    """The node whose answer a person is asked to correct, and how that node ended."""

    node: str
    reason: str | None
    """Its outcome's message."""
    candidate: Json = None
    has_candidate: bool = False
    """False if the node came up with nothing. A candidate may itself be null."""
    options: list[Json] | None = None
    """What an LLM_CHOOSE was offered."""
    id_field: str = "id"
    max_words: int | None = None
    code: str | None = None
    details: dict[str, Json] | None = None
    """With `code`, the facts behind `reason`. The mailbox stores them, and events do not."""
    field_confidences: dict[str, float] | None = None
    instruction: str | None = None
    """What the model was told to do. It too is stored only in the mailbox."""


@dataclass(frozen=True, slots=True)
class QuestionContext:
    """What is shown beside a question."""

    permits: list[dict[str, Json]] = field(default_factory=list)
    """The calls that an approval allows, each as its `tool` and `args`."""
    input: Json = None
    has_input: bool = False
    """Whether `input` holds what the corrected node, or the body around the step, was given."""
    correction: Correction | None = None


class GatedCalls(NamedTuple):
    """The calls that change something and that would follow a yes."""

    known: dict[str, CallTool]
    """By step, those whose arguments can be worked out already."""
    has_others: bool


@dataclass(frozen=True, slots=True)
class Assignment:
    """Who may answer a question."""

    assignee: str
    """A person or a group."""
    among: tuple[str, ...] = ()
    """Groups that they must be in as well, even after the question is reassigned."""
    approvals: int = 1
    """How many different people must say yes."""


@dataclass(frozen=True, slots=True)
class AskPerson:
    """Asks a person. The result is `Returned`, already valid, or a `Failure` if time runs out."""

    ask: str
    schema: Schema
    checks: list[Json]
    """Expressions that read only `$out`, so an answer can be judged without the run."""
    timeout: float | None = None
    context: QuestionContext = field(default_factory=QuestionContext)
    gates: GatedCalls | None = field(default=None, compare=False)
    """For an approval. It is not stored."""
    assignment: Assignment | None = None
    remind: float | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class SettleDoubt:
    """Asks a person what became of a `once` call.

    Answered with `Returned` (it was done), or a `Failure` (with `nothing_done`: call it again).
    """

    call: CallTool
    reason: str
    schema: Schema
    checks: list[Json]

    @property
    def timeout(self) -> None:
        """Return None, since a call in doubt stays open until a person settles it."""


@dataclass(frozen=True, slots=True)
class AwaitTime:
    """Waits for `timeout` seconds, or `until` a time. The result is `Returned`, with null."""

    timeout: float | None = None
    until: float | None = None
    """In seconds since 1970."""


@dataclass(frozen=True, slots=True)
class AwaitEvent:
    """Waits for a signal. The result is `Returned`, already valid, or a time-out's `Failure`."""

    event: str
    key: str
    schema: Schema
    checks: list[Json]
    """As in `AskPerson`."""
    timeout: float | None = None


Wait: TypeAlias = AwaitTime | AwaitEvent
Suspension: TypeAlias = AskPerson | SettleDoubt | Wait
"""An effect that holds no task and no process. The driver stores it as an open request, with a
deadline if it has a `timeout`, and its result comes through the journal's mailbox."""
Performed: TypeAlias = FindModel | AskHead | CallModel | CallTool | Route | ValidateType | Pause
"""An effect that the driver carries out itself, in a task."""
Effect: TypeAlias = Performed | Suspension
