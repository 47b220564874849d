"""The events of a run: what the journal stores, and what every consumer reads.

An `Event` is the stored and public form: a `kind` and JSON `data`. Inside Lattice, code writes and
reads its *payload*, an instance of one of the classes here, and `event_codec` converts between the
two. To add an event, give it a class here, an entry in that codec, and a row in docs/journal.md.

Nothing changes an event once it is made. The classes are not `frozen` only because every step makes
several, and that would triple their cost.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, Literal, TypeAlias, TypedDict

from lattice.contracts.effects import CallTool, Cost, Failure, Returned, Suspension
from lattice.contracts.mailbox import Approval
from lattice.contracts.models import ModelReply
from lattice.contracts.outcomes import Outcome
from lattice.contracts.requests import InstantRequest, Prompt, Result
from lattice.lir.nodes import ModelClass
from lattice.lir.values import Json

Status: TypeAlias = Literal[
    "running", "waiting", "in_doubt", "completed", "repeat", "failed", "cancelled"
]


@dataclass(slots=True)
class Event:
    """One entry in a run's journal."""

    run_id: Final[str]
    seq: Final[int]
    """Its place in the run, from 0."""
    at: Final[float]
    """Seconds since the epoch."""
    kind: Final[str]
    step: Final[str]
    """Such as `lines[3]/check`. Empty for the run itself."""
    data: Final[dict[str, Json]]


# The run as a whole


@dataclass(slots=True)
class RunStarted:
    """The run was stored. This is always its first event."""

    has_python_models: bool = False
    """Its models were passed in Python, so lattice.toml alone cannot resume it."""
    trace: str | None = None
    """Its W3C `traceparent`, where telemetry is on."""
    model_classes: Sequence[ModelClass] = ()
    """The classes that a worker must have models for."""
    in_python: bool = False
    """On a cluster, the process that started it drives it, and no worker may."""


@dataclass(slots=True)
class RunResumed:
    """A process went on with the run, after a wait or an interruption."""

    in_python: bool = False


@dataclass(slots=True)
class RunReopened:
    """The run had failed, and these steps are to be tried afresh."""

    steps: list[str]


@dataclass(slots=True)
class RunStopping:
    """A cancel or a cap stopped the run. It ends once the calls under way are back."""

    why: Outcome


@dataclass(slots=True)
class RunSettled:
    """The run ended, or began to wait."""

    status: Status


@dataclass(slots=True)
class RunForked:
    """A fork that may make calls took over from this run."""

    status: Status
    fork_id: str


@dataclass(slots=True)
class BudgetAlert:
    """The run passed the share `warn_at` of its budget."""

    message: str
    warn_at: float


@dataclass(slots=True)
class DriftDetected:
    """By this run, a batch's inputs had clearly stopped resembling those used for tuning."""

    node: str
    signal: str
    rows: int
    share: float
    usual_share: float
    message: str


# Effects. An `attempt` counts its step's effects from 0, and pairs a start with its end.


@dataclass(slots=True)
class ToolCallStarted:
    """A tool, or an agent written in Python, is about to be called."""

    attempt: int
    request: CallTool
    reserved: Cost | None = None
    """None for a free `read`, and for a call that will not really be made."""


@dataclass(slots=True)
class ModelCallStarted:
    """A model is about to be called."""

    attempt: int
    request: Prompt
    model: str
    """The model's name. The request names only its class."""
    reserved: Cost
    provider: str | None = None
    model_id: str | None = None
    is_unpriced: bool = False


@dataclass(slots=True)
class CallEnded:
    """A call to a tool or a model came back, or was found to have been interrupted."""

    attempt: int
    result: Returned | ModelReply | Failure
    used: Cost | None = None
    """None for a free `read`, and for a call that was interrupted or not made."""
    is_unpriced: bool = False
    """The model's price is unknown, so only the tokens of `used` count."""
    was_called: bool = True
    """False where it was made before, or a fork was not allowed to make it."""


@dataclass(slots=True)
class CallRepeated:
    """The step's call was not made, as the ledger has it from another run or step."""

    tool: str
    run_id: str
    step: str
    is_in_doubt: bool
    """Nobody knows yet whether that earlier call acted."""


@dataclass(slots=True)
class RequestOpened:
    """The step was suspended until a request in the mailbox is answered."""

    attempt: int
    request: Suspension
    request_id: str


@dataclass(slots=True)
class RequestAnswered:
    """The run took in the answer to a request, or its time-out."""

    attempt: int
    result: Returned | Failure
    by: str | None
    answered_at: float | None
    is_wait: bool = False
    """It ended a WAIT, so `by` is a signal's id and not a person."""
    approvals: tuple[Approval, ...] = ()
    """Those given before it, where several people had to approve."""


@dataclass(slots=True)
class EffectPerformed:
    """An effect that is free to repeat was performed. One event holds its request and result."""

    attempt: int
    request: InstantRequest
    result: Result


@dataclass(slots=True)
class EffectWithdrawn:
    """A request was closed unanswered, or a model call was given up before any work was done."""

    attempt: int
    request_type: str
    """As `codec.request_type` names it."""


# Steps


@dataclass(slots=True)
class StepEnded:
    """A node, a MAP's item, a LOOP's round or a CALL's body ended."""

    outcome: Outcome
    is_fatal: bool = False
    """No edge or `on_error` dealt with this outcome, so it fails the scope around it."""
    is_replaced: bool = False
    """Its value was given to a fork with `--set`, or known before its batch began."""
    inherited_from: str | None = None
    """In a fork, the run that it was copied from. For a known answer, the batch."""


@dataclass(slots=True)
class ScopeFailing:
    """A body or a MAP has failed, and waits for its calls under way."""

    outcome: Outcome


@dataclass(slots=True)
class AgentStarted:
    """All that now happens at this step, or inside it, is this agent's work."""

    agent: str


@dataclass(slots=True)
class AgentRewarded:
    """The router was told how well the agent that it chose had done."""

    agent: str
    reward: float
    score: float | None
    nanos: int
    seconds: float


@dataclass(slots=True)
class WouldCall:
    """A dry run listed this call instead of making it."""

    tool: str
    args: dict[str, Json] | None
    """None where they depend on an answer, or on another listed call."""
    is_certain: bool
    key: str | None = None


# The ladder


class Problem(TypedDict):
    """One thing that is wrong with an answer."""

    field: str
    rule: str
    message: str


@dataclass(slots=True)
class ReplyCorrected:
    """A reply was mended without asking again."""

    fixes: list[str]


@dataclass(slots=True)
class ReplyRejected:
    """A reply could not be read, or broke the schema or a check."""

    cause: str
    problems: list[Problem]


@dataclass(slots=True)
class RepairAsked:
    """The model is about to be told what was wrong, and asked again."""

    fields: list[str]
    """What is asked for again. With none, all of it is."""
    packet: list[dict[str, str]]


@dataclass(slots=True)
class Escalated:
    """The question went up the ladder, from one rung to a model of another class."""

    source: str | None
    target: str
    cause: str


@dataclass(slots=True)
class Warned:
    """Something went wrong that does not end the step."""

    message: str


@dataclass(slots=True)
class Taught:
    """A better model gave an answer that `lattice learn` can teach to the head."""

    input: Json
    expected: Json
    model: str


@dataclass(slots=True)
class UnknownEvent:
    """An event of a kind that this version of Lattice does not have."""

    kind: str
    data: dict[str, Json]


EffectStarted: TypeAlias = ToolCallStarted | ModelCallStarted | RequestOpened
EffectEnded: TypeAlias = CallEnded | RequestAnswered | EffectPerformed
Payload: TypeAlias = (
    (RunStarted | RunResumed | RunReopened | RunStopping | RunSettled | RunForked)
    | (BudgetAlert | DriftDetected)
    | (EffectStarted | EffectEnded | EffectWithdrawn | CallRepeated)
    | (StepEnded | ScopeFailing | AgentStarted | AgentRewarded | WouldCall)
    | (ReplyCorrected | ReplyRejected | RepairAsked | Escalated | Warned | Taught)
    | UnknownEvent
)
