"""Reads one step's events as a list of entries, each call joined to its result."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from pydantic import ConfigDict

from lattice.contracts import events
from lattice.contracts.effects import Failure, Returned, Route, SettleDoubt, Wait
from lattice.contracts.event_codec import decode, encode
from lattice.contracts.events import Event
from lattice.contracts.heads import Guess
from lattice.contracts.models import ModelReply
from lattice.lir.values import Json, as_text, to_usd
from lattice.runtime.reading.costs import is_unreported
from lattice.runtime.reading.runs import without_command
from lattice.runtime.reading.steps import Ending
from lattice.runtime.reading.waits import describe
from lattice.runtime.wording import call_text


@dataclass(frozen=True)
class Fault:
    """Why a call or a step failed."""

    code: str
    message: str


@dataclass(frozen=True)
class Usage:
    """What one call used."""

    tokens: int
    cost_usd: float | None
    is_cost_bound: bool
    cached_tokens: int
    cache_write_tokens: int
    reasoning_tokens: int


@dataclass(frozen=True)
class Said:
    """One message of a prompt."""

    role: str
    content: str


@dataclass(frozen=True)
class Complaint:
    """One thing that was wrong with an answer."""

    field: str
    message: str


@dataclass(frozen=True)
class Chance:
    """An answer that the learned tier ranked, and its probability."""

    answer: Json
    probability: float


class _Move:
    """The base of the entries in a step's detail."""

    # The API publishes these as they are, and always with every field.
    __pydantic_config__ = ConfigDict(json_schema_serialization_defaults_required=True)


@dataclass(kw_only=True)
class _Effect(_Move):
    """The base of the entries that are effects, with their times and usage."""

    at: float
    ended_at: float | None = None
    is_withdrawn: bool = False
    failure: Fault | None = None
    usage: Usage | None = None


@dataclass(kw_only=True)
class ModelMove(_Effect):
    """A call to a model."""

    kind: Literal["model"] = "model"
    purpose: Literal["answer", "repair", "escalation", "confidence"]
    rung: str
    model: str
    messages: list[Said]
    reply_schema: dict[str, Json] | None
    reply: str | None = None
    finish: Literal["stop", "truncated", "refused"] = "stop"
    confidence: float | None = None


@dataclass(kw_only=True)
class ToolMove(_Effect):
    """A call to a tool, or to an agent written in Python."""

    kind: Literal["tool"] = "tool"
    call: str
    effect: str
    was_called: bool = True
    """False where it was made before, or a fork was not allowed to make it."""
    value: Json = None


@dataclass(kw_only=True)
class PersonMove(_Effect):
    """A question, or a call in doubt."""

    kind: Literal["question", "doubt"]
    request_id: str
    ask: str
    permits: list[str]
    assignee: str | None = None
    by: str | None = None
    approved_by: list[str] = field(default_factory=list)
    """Those who said yes before `by` answered."""
    value: Json = None


@dataclass(kw_only=True)
class GuessMove(_Move):
    """The learned tier's answer."""

    kind: Literal["guess"] = "guess"
    answer: Json
    confidence: float
    ranked: list[Chance]


@dataclass(kw_only=True)
class RejectionMove(_Move):
    """The reasons why a reply was not accepted."""

    kind: Literal["rejected"] = "rejected"
    complaints: list[Complaint]


@dataclass(kw_only=True)
class RepairMove(_Move):
    """What a model was told when it was asked again."""

    kind: Literal["repair"] = "repair"
    fields: list[str]
    """What is asked for again. With none, all of it is."""
    packet: list[dict[str, str]]


@dataclass(kw_only=True)
class EscalationMove(_Move):
    """A move up the ladder, to another model."""

    kind: Literal["escalation"] = "escalation"
    source: str | None
    target: str
    cause: str


@dataclass(kw_only=True)
class CorrectionMove(_Move):
    """What was mended in a reply without asking again."""

    kind: Literal["corrected"] = "corrected"
    fixes: list[str]


@dataclass(kw_only=True)
class NoteMove(_Move):
    """Any other event, in words."""

    kind: Literal["note"] = "note"
    at: float
    text: str


@dataclass(kw_only=True)
class EndMove(_Move):
    """How the step ended."""

    kind: Literal["end"] = "end"
    ending: Ending
    has_value: bool
    value: Json = None
    """The result if it ended ok, and otherwise the last candidate."""
    failure: Fault | None = None
    failed_at: str | None = None
    """The step inside this one where the trouble began."""


Move: TypeAlias = (
    ModelMove
    | ToolMove
    | PersonMove
    | GuessMove
    | RejectionMove
    | RepairMove
    | EscalationMove
    | CorrectionMove
    | NoteMove
    | EndMove
)


def moves_of(recorded: Iterable[Event]) -> list[Move]:
    """Turn the events of one step, or those of the run itself, into what a person is shown."""
    moves: list[Move] = []
    begun: dict[int, ModelMove | ToolMove | PersonMove] = {}
    for event in recorded:
        payload = decode(event)
        if isinstance(payload, events.RequestOpened) and isinstance(payload.request, Wait):
            moves.append(NoteMove(at=event.at, text=describe(payload.request, event.at)))
        elif isinstance(payload, events.RequestAnswered) and payload.is_wait:
            if payload.by:
                moves.append(NoteMove(at=event.at, text=f"took the signal {payload.by}"))
        elif isinstance(payload, events.EffectWithdrawn) and payload.attempt not in begun:
            moves.append(NoteMove(at=event.at, text="stopped waiting"))
        elif isinstance(payload, events.EffectStarted):
            begun[payload.attempt] = _begun(payload, event.at)
            moves.append(begun[payload.attempt])
        elif isinstance(payload, events.EffectWithdrawn):
            begun[payload.attempt].is_withdrawn = True
        elif isinstance(payload, events.CallEnded | events.RequestAnswered):
            _end(begun[payload.attempt], payload, event.at)
        elif move := _instant(payload):
            moves.append(move)
        elif text := _note(payload):
            moves.append(NoteMove(at=event.at, text=text))
    return moves


def _begun(started: events.EffectStarted, at: float) -> ModelMove | ToolMove | PersonMove:
    match started:
        case events.ModelCallStarted(request=prompt):
            return ModelMove(
                at=at,
                purpose=prompt.purpose,
                rung=prompt.model,
                model=started.model,
                messages=[Said(*each) for each in prompt.messages],
                reply_schema=prompt.schema,
            )
        case events.ToolCallStarted(request=call):
            return ToolMove(at=at, call=call_text(call.name, call.args), effect=call.effect)
    asked, request_id = started.request, started.request_id
    assert not isinstance(asked, Wait)
    if isinstance(asked, SettleDoubt):
        return PersonMove(at=at, kind="doubt", request_id=request_id, ask=asked.reason, permits=[])
    permits = [call_text(each["tool"], each["args"]) for each in asked.context.permits]
    move = PersonMove(at=at, kind="question", request_id=request_id, ask=asked.ask, permits=permits)
    move.assignee = asked.assignment.assignee if asked.assignment else None
    return move


def _end(
    move: ModelMove | ToolMove | PersonMove,
    ended: events.CallEnded | events.RequestAnswered,
    at: float,
) -> None:
    move.ended_at, result = at, ended.result
    if isinstance(result, Failure):
        move.failure = Fault(result.code, result.message)
    elif isinstance(result, ModelReply) and isinstance(move, ModelMove):
        move.reply, move.confidence, move.finish = result.text, result.confidence, result.finish
    elif isinstance(result, Returned) and not isinstance(move, ModelMove):
        move.value = result.value
    if isinstance(ended, events.CallEnded):
        move.usage = _usage(ended)
        if isinstance(move, ToolMove):
            move.was_called = ended.was_called
    elif isinstance(move, PersonMove):
        move.ended_at, move.by = ended.answered_at, ended.by
        move.approved_by = [each.by for each in ended.approvals]


def _usage(ended: events.CallEnded) -> Usage | None:
    if ended.used is None or not any(ended.used):
        return None
    usd = None if ended.is_unpriced else to_usd(ended.used.nanos)
    reply = ended.result if isinstance(ended.result, ModelReply) else ModelReply("")
    parts = reply.cached_tokens, reply.cache_write_tokens, reply.reasoning_tokens
    return Usage(ended.used.tokens, usd, is_unreported(ended.result, ended.used), *parts)


def _instant(payload: events.Payload) -> Move | None:
    match payload:
        case events.StepEnded(outcome=outcome):
            return EndMove(
                ending=outcome.ending,
                has_value=outcome.value is not None or payload.is_replaced,
                value=outcome.value,
                failure=Fault(outcome.code or "", outcome.message) if outcome.message else None,
                failed_at=outcome.step,
            )
        case events.EffectPerformed(result=Guess() as guess):
            ranked = [Chance(*each) for each in guess.ranked]
            return GuessMove(answer=guess.answer, confidence=guess.confidence, ranked=ranked)
        case events.ReplyRejected():
            found = [Complaint(each["field"], each["message"]) for each in payload.problems]
            return RejectionMove(complaints=found or [Complaint("", payload.cause)])
        case events.RepairAsked():
            return RepairMove(fields=payload.fields, packet=payload.packet)
        case events.Escalated():
            return EscalationMove(source=payload.source, target=payload.target, cause=payload.cause)
        case events.ReplyCorrected():
            return CorrectionMove(fixes=payload.fixes)
    return None


def _note(payload: events.Payload) -> str | None:
    match payload:
        case events.EffectPerformed(request=Route(agents=agents), result=Returned(value=chosen)):
            return f"routed to {chosen['agent']}, of {', '.join(agents)}"
        case events.RunStarted() | events.EffectPerformed() | events.ScopeFailing():
            return None
        case events.RunResumed():
            return "resumed"
        case events.RunReopened():
            return f"reopened, to try {payload.steps} again"
        case events.RunStopping():
            return f"stopping: {without_command(payload.why.message or '')}"
        case events.RunSettled():
            return payload.status
        case events.RunForked():
            return f"forked, with effects, as {payload.fork_id}"
        case events.CallRepeated(is_in_doubt=True):
            return f"{payload.run_id} may have made this call"
        case events.CallRepeated():
            return f"a repeat: {payload.run_id} made this call, at `{payload.step}`"
        case events.AgentStarted():
            return f"agent: {payload.agent}"
        case events.AgentRewarded():
            return f"the router's reward: {payload.reward:.2f}"
        case events.Taught():
            return "this answer is kept to be learned from"
    kind, data = encode(payload)
    if isinstance(payload, events.BudgetAlert | events.DriftDetected | events.Warned):
        return f"{kind}: {payload.message}"
    return f"{kind}: {as_text(data)}"
