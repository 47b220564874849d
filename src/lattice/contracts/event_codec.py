"""Converts between an event's payload and its stored `kind` and `data`. This is a stored format.

Several classes share a kind, and are told apart by the keys of `data`. Only this module knows that.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, Final, TypeAlias

from lattice.contracts import events
from lattice.contracts.codec import (
    outcome_from,
    outcome_json,
    request_from,
    request_json,
    result_from,
    result_json,
)
from lattice.contracts.effects import Cost
from lattice.contracts.events import Event, Payload
from lattice.contracts.mailbox import Approval
from lattice.lir.values import Json

RUN_STARTED: Final = "run_started"
RUN_RESUMED: Final = "run_resumed"
RUN_STATUS: Final = "run_status"
EFFECT_STARTED: Final = "effect_started"
EFFECT_ENDED: Final = "effect_ended"
STEP_ENDED: Final = "step_ended"

_Data: TypeAlias = dict[str, Json]
_Stored: TypeAlias = tuple[str, _Data]

_FLAT: dict[type, tuple[str, ...]] = {
    events.RunReopened: ("run_reopened", "steps"),
    events.RunSettled: (RUN_STATUS, "status"),
    events.RunForked: (RUN_STATUS, "status", "fork"),
    events.BudgetAlert: ("alert", "message", "warn_at"),
    events.DriftDetected: ("drift", "node", "signal", "rows", "share", "usual_share", "message"),
    events.EffectWithdrawn: ("effect_withdrawn", "attempt", "type"),
    events.AgentStarted: ("agent_started", "agent"),
    events.AgentRewarded: ("rewarded", "agent", "reward", "score", "nanos", "seconds"),
    events.WouldCall: ("would_call", "tool", "args", "certain", "key"),
    events.CallRepeated: ("repeat", "tool", "of", "of_step", "in_doubt"),
    events.ReplyCorrected: ("corrected", "fixes"),
    events.ReplyRejected: ("rejected", "cause", "problems"),
    events.RepairAsked: ("repair", "fields", "packet"),
    events.Escalated: ("escalation", "from", "to", "cause"),
    events.Warned: ("warning", "message"),
    events.Taught: ("taught", "input", "expected", "model"),
}
"""The classes that are stored field for field: the kind, and then a key for each field in turn."""


def encode(payload: Payload) -> _Stored:
    """Return the `kind` and `data` under which a payload is stored."""
    return _ENCODERS[type(payload)](payload)


def decode(event: Event) -> Payload:
    """Return an event's payload, whichever version of Lattice wrote it."""
    decoder = _DECODERS.get(event.kind)
    return decoder(event.data) if decoder else events.UnknownEvent(event.kind, event.data)


def _flat_encoder(of: type) -> Callable[[Any], _Stored]:
    kind, *keys = _FLAT[of]
    names = dict(zip(keys, (field.name for field in fields(of)), strict=True))
    return lambda payload: (kind, {key: getattr(payload, name) for key, name in names.items()})


def _flat_decoder(of: type) -> Callable[[_Data], Any]:
    keys = _FLAT[of][1:]
    return lambda data: of(*map(data.get, keys))


def _without_empty(data: _Data) -> _Data:
    return {key: value for key, value in data.items() if value}


def _cost_json(cost: Cost, is_unpriced: bool = False) -> _Data:
    return {"nanos": None if is_unpriced else cost.nanos, "tokens": cost.tokens}


def _cost_from(stored: _Data) -> Cost:
    return Cost(stored["nanos"] or 0, stored["tokens"])


def _encode_run_started(started: events.RunStarted) -> _Stored:
    data = {
        "python_models": started.has_python_models,
        "trace": started.trace,
        "model_classes": started.model_classes,
        "in_python": started.in_python,
    }
    return RUN_STARTED, _without_empty(data)


def _decode_run_started(data: _Data) -> Payload:
    return events.RunStarted(
        "python_models" in data,
        data.get("trace"),
        data.get("model_classes", ()),
        "in_python" in data,
    )


def _decode_run_status(data: _Data) -> Payload:
    if "fork" in data:
        return events.RunForked(data["status"], data["fork"])
    return events.RunSettled(data["status"])


def _encode_tool_call(started: events.ToolCallStarted) -> _Stored:
    data = {"attempt": started.attempt, "request": request_json(started.request)}
    if started.reserved is not None:
        data["reserved"] = _cost_json(started.reserved)
    return EFFECT_STARTED, data


def _encode_would_call(listed: events.WouldCall) -> _Stored:
    data: _Data = {"tool": listed.tool, "args": listed.args, "certain": listed.is_certain}
    return "would_call", data | _without_empty({"key": listed.key})


def _encode_model_call(started: events.ModelCallStarted) -> _Stored:
    data = {
        "attempt": started.attempt,
        "request": request_json(started.request),
        "model": started.model,
        "reserved": _cost_json(started.reserved),
    }
    known = {
        "provider": started.provider,
        "model_id": started.model_id,
        "unpriced": started.is_unpriced,
    }
    return EFFECT_STARTED, data | _without_empty(known)


def _encode_request(opened: events.RequestOpened) -> _Stored:
    data = {"attempt": opened.attempt, "request": request_json(opened.request)}
    return EFFECT_STARTED, data | {"request_id": opened.request_id}


def _decode_effect_started(data: _Data) -> Payload:
    attempt, request = data["attempt"], request_from(data["request"])
    if "request_id" in data:
        return events.RequestOpened(attempt, request, data["request_id"])
    if "model" in data:
        known = data.get("provider"), data.get("model_id"), "unpriced" in data
        reserved = _cost_from(data["reserved"])
        return events.ModelCallStarted(attempt, request, data["model"], reserved, *known)
    return events.ToolCallStarted(
        attempt, request, _cost_from(data["reserved"]) if "reserved" in data else None
    )


def _encode_call_ended(ended: events.CallEnded) -> _Stored:
    data: _Data = {"attempt": ended.attempt, "result": result_json(ended.result)}
    if ended.used is not None:
        data["used"] = _cost_json(ended.used, ended.is_unpriced)
    if not ended.was_called:
        data["called"] = False
    return EFFECT_ENDED, data


def _encode_answer(answered: events.RequestAnswered) -> _Stored:
    data: _Data = {"attempt": answered.attempt, "result": result_json(answered.result)}
    if answered.approvals:
        data["approvals"] = [each._asdict() for each in answered.approvals]
    if answered.is_wait:
        data["wait"] = True
    return EFFECT_ENDED, data | {"by": answered.by, "at": answered.answered_at}


def _encode_performed(done: events.EffectPerformed) -> _Stored:
    data: _Data = {"attempt": done.attempt, "result": result_json(done.result)}
    return EFFECT_ENDED, data | {"request": request_json(done.request)}


def _decode_effect_ended(data: _Data) -> Payload:
    attempt, result = data["attempt"], result_from(data["result"])
    if "request" in data:
        return events.EffectPerformed(attempt, request_from(data["request"]), result)
    if "by" in data:
        approvals = tuple(Approval(**each) for each in data.get("approvals", ()))
        signed = data["by"], data["at"], "wait" in data, approvals
        return events.RequestAnswered(attempt, result, *signed)
    if "used" in data:
        used = data["used"]
        return events.CallEnded(attempt, result, _cost_from(used), used["nanos"] is None)
    return events.CallEnded(attempt, result, None, False, "called" not in data)


def _encode_step_ended(ended: events.StepEnded) -> _Stored:
    data = outcome_json(ended.outcome)
    if ended.is_fatal:
        data["fatal"] = True
    if ended.is_replaced:
        data |= {"value": ended.outcome.value, "replaced": True}
    if ended.inherited_from is not None:
        data["from"] = ended.inherited_from
    return STEP_ENDED, data


def _decode_step_ended(data: _Data) -> Payload:
    return events.StepEnded(
        outcome_from(data), "fatal" in data, "replaced" in data, data.get("from")
    )


_ENCODERS: dict[type, Callable[[Any], _Stored]] = {
    **{of: _flat_encoder(of) for of in _FLAT},
    events.RunStarted: _encode_run_started,
    events.RunResumed: lambda each: (RUN_RESUMED, _without_empty({"in_python": each.in_python})),
    events.RunStopping: lambda each: ("run_stopping", outcome_json(each.why)),
    events.ToolCallStarted: _encode_tool_call,
    events.WouldCall: _encode_would_call,
    events.ModelCallStarted: _encode_model_call,
    events.RequestOpened: _encode_request,
    events.CallEnded: _encode_call_ended,
    events.RequestAnswered: _encode_answer,
    events.EffectPerformed: _encode_performed,
    events.StepEnded: _encode_step_ended,
    events.ScopeFailing: lambda each: ("scope_failing", outcome_json(each.outcome)),
    events.UnknownEvent: lambda each: (each.kind, each.data),
}
_DECODERS: dict[str, Callable[[_Data], Payload]] = {
    **{kind: _flat_decoder(of) for of, (kind, *_) in _FLAT.items() if kind != RUN_STATUS},
    RUN_STARTED: _decode_run_started,
    RUN_RESUMED: lambda data: events.RunResumed("in_python" in data),
    "run_stopping": lambda data: events.RunStopping(outcome_from(data)),
    RUN_STATUS: _decode_run_status,
    EFFECT_STARTED: _decode_effect_started,
    EFFECT_ENDED: _decode_effect_ended,
    STEP_ENDED: _decode_step_ended,
    "scope_failing": lambda data: events.ScopeFailing(outcome_from(data)),
}
