"""What happened within one step, read from its events: each call joined to what came of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from pydantic import ConfigDict

from lattice.contracts import events as kinds
from lattice.contracts.events import Event
from lattice.interpreter.agent_op import AGENT_STARTED
from lattice.lir.values import Json, as_text, to_usd
from lattice.runtime.reading.steps import Ending
from lattice.runtime.wording import call_text

_RUN_NOTES = {
    kinds.RUN_RESUMED: "resumed",
    kinds.RUN_REOPENED: "reopened, to try {steps} again",
    kinds.RUN_STOPPING: "stopping: {message}",
    kinds.RUN_STATUS: "{status}",
    kinds.ALERT: "alert: {message}",
}
_TOKEN_PARTS = ("cached_tokens", "cache_write_tokens", "reasoning_tokens")


@dataclass(frozen=True)
class Fault:
    code: str
    message: str


@dataclass(frozen=True)
class Usage:
    tokens: int
    cost_usd: float | None
    cached_tokens: int
    cache_write_tokens: int
    reasoning_tokens: int


@dataclass(frozen=True)
class Said:
    role: str
    content: str


@dataclass(frozen=True)
class Complaint:
    field: str
    message: str


@dataclass(frozen=True)
class Chance:
    answer: Json
    probability: float


class _Move:
    # The API publishes these as they are, and always with every field.
    __pydantic_config__ = ConfigDict(json_schema_serialization_defaults_required=True)


@dataclass(kw_only=True)
class _Effect(_Move):
    at: float
    ended_at: float | None = None
    is_withdrawn: bool = False
    failure: Fault | None = None
    usage: Usage | None = None


@dataclass(kw_only=True)
class ModelMove(_Effect):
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
    kind: Literal["tool"] = "tool"
    call: str
    effect: str
    was_called: bool = True
    """False where its key was taken, or a fork was not allowed to make it."""
    value: Json = None


@dataclass(kw_only=True)
class PersonMove(_Effect):
    """A question, or a call in doubt."""

    kind: Literal["question", "doubt"]
    request_id: str
    ask: str
    permits: list[str]
    by: str | None = None
    value: Json = None


@dataclass(kw_only=True)
class GuessMove(_Move):
    kind: Literal["guess"] = "guess"
    answer: Json
    confidence: float
    ranked: list[Chance]


@dataclass(kw_only=True)
class RejectionMove(_Move):
    kind: Literal["rejected"] = "rejected"
    complaints: list[Complaint]


@dataclass(kw_only=True)
class RepairMove(_Move):
    kind: Literal["repair"] = "repair"
    fields: list[str]
    """What is asked for again. With none, all of it is."""
    packet: list[dict[str, str]]


@dataclass(kw_only=True)
class EscalationMove(_Move):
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
    kind: Literal["note"] = "note"
    at: float
    text: str


@dataclass(kw_only=True)
class EndMove(_Move):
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


def moves_of(events: Iterable[Event]) -> list[Move]:
    """Given the events of one step, or those of the run itself."""
    moves: list[Move] = []
    begun: dict[int, ModelMove | ToolMove | PersonMove] = {}
    for event in events:
        data = event.data
        if event.kind == kinds.EFFECT_STARTED:
            begun[data["attempt"]] = _begun(event)
            moves.append(begun[data["attempt"]])
        elif event.kind == kinds.EFFECT_WITHDRAWN:
            begun[data["attempt"]].is_withdrawn = True
        elif event.kind == kinds.EFFECT_ENDED and "request" not in data:
            _end(begun[data["attempt"]], event)
        elif move := _instant(event):
            moves.append(move)
    return moves


def _begun(event: Event) -> ModelMove | ToolMove | PersonMove:
    request = event.data["request"]
    if request["type"] == "model":
        return ModelMove(
            at=event.at,
            purpose=request["purpose"],
            rung=request["model"],
            model=event.data["model"],
            messages=[Said(*each) for each in request["messages"]],
            reply_schema=request["schema"],
        )
    if request["type"] in ("tool", "agent"):
        call = call_text(request["name"], request["args"])
        return ToolMove(at=event.at, call=call, effect=request["effect"])
    permits = request["context"].get("permits", ())
    return PersonMove(
        at=event.at,
        kind=request["type"],
        request_id=event.data["request_id"],
        ask=request["ask"],
        permits=[call_text(each["tool"], each["args"]) for each in permits],
    )


def _end(move: ModelMove | ToolMove | PersonMove, event: Event) -> None:
    data, result = event.data, event.data["result"]
    move.ended_at = data.get("at", event.at)
    if result["type"] == "failure":
        move.failure = Fault(result["code"], result["message"])
    if (used := data.get("used")) and (used["tokens"] or used["nanos"]):
        usd = None if used["nanos"] is None else to_usd(used["nanos"])
        move.usage = Usage(used["tokens"], usd, *(result.get(each, 0) for each in _TOKEN_PARTS))
    if isinstance(move, ModelMove):
        move.reply, move.confidence = result.get("text"), result.get("confidence")
        move.finish = result.get("finish", "stop")
    elif isinstance(move, ToolMove):
        move.value, move.was_called = result.get("value"), data.get("called", True)
    else:
        move.value, move.by = result.get("value"), data.get("by")


def _instant(event: Event) -> Move | None:
    data = event.data
    match event.kind:
        case kinds.STEP_ENDED:
            return EndMove(
                ending=data["ending"],
                has_value="value" in data,
                value=data.get("value"),
                failure=Fault(data["code"], data["message"]) if data.get("message") else None,
                failed_at=data.get("step"),
            )
        case kinds.EFFECT_ENDED if (guess := data["result"] or {}).get("type") == "guess":
            ranked = [Chance(*each) for each in guess.get("ranked", ())]
            return GuessMove(answer=guess["answer"], confidence=guess["confidence"], ranked=ranked)
        case "rejected":
            problems = data["problems"] or [{"message": data["cause"]}]
            found = [Complaint(each.get("field", ""), each["message"]) for each in problems]
            return RejectionMove(complaints=found)
        case "repair":
            return RepairMove(fields=data["fields"], packet=data["packet"])
        case "escalation":
            return EscalationMove(source=data["from"], target=data["to"], cause=data["cause"])
        case "corrected":
            return CorrectionMove(fixes=data["fixes"])
    text = _note(event)
    return None if text is None else NoteMove(at=event.at, text=text)


def _note(event: Event) -> str | None:
    kind, data = event.kind, event.data
    if kind == kinds.EFFECT_ENDED and data["request"]["type"] == "route":
        among = ", ".join(data["request"]["agents"])
        return f"routed to {data['result']['value']['agent']}, of {among}"
    if kind in (kinds.RUN_STARTED, kinds.EFFECT_ENDED, kinds.SCOPE_FAILING):
        return None
    if "fork" in data:
        return f"forked, with effects, as {data['fork']}"
    if kind in _RUN_NOTES:
        return _RUN_NOTES[kind].format(**data)
    if kind == AGENT_STARTED:
        return f"agent: {data['agent']}"
    if kind == kinds.REWARDED:
        return f"the router's reward: {data['reward']:.2f}"
    if kind == kinds.TAUGHT:
        return "this answer is kept for `lattice learn`"
    return f"{kind}: {as_text(data.get('message') or data)}"
