"""Requests, results and outcomes as the JSON that the journal holds. This is a stored format."""

from dataclasses import asdict, fields
from typing import Any, assert_never

from lattice.contracts import effects
from lattice.contracts.effects import CallTool, Correction, QuestionContext, Returned
from lattice.contracts.heads import Guess
from lattice.contracts.models import BoundProfile, ModelReply
from lattice.contracts.outcomes import Outcome
from lattice.contracts.requests import HeadQuery, Prompt, Request, Result
from lattice.lir.values import Json

QUESTION = "question"
"""The type of a request that asks a person a workflow's question."""
TIMER, EVENT = "timer", "event"
"""The types of the requests that a WAIT makes."""

_RESULTS: dict[str, type] = {
    "failure": effects.Failure,
    "reply": ModelReply,
    "profile": BoundProfile,
    "guess": Guess,
}
_RESULT_NAMES = {kind: name for name, kind in _RESULTS.items()}
_DEFAULTS = {kind: {field.name: field.default for field in fields(kind)} for kind in _RESULT_NAMES}


def request_json(request: Request | effects.Effect) -> dict[str, Json]:
    """Encode what was asked. Two requests that are equal here may share one result."""
    match request:
        case CallTool():
            kind = "agent" if request.agent else "tool"
            call = {
                "type": kind,
                "name": request.name,
                "args": request.args,
                "effect": request.effect,
            }
            return call if request.key is None else call | {"key": request.key}
        case effects.CallModel():
            return request_json(Prompt.of(request))
        case Prompt():
            return {
                "type": "model",
                "model": request.model,
                "purpose": request.purpose,
                "messages": request.messages,
                "schema": request.schema,
                "max_tokens": request.max_tokens,
            }
        case effects.AskHead():
            return request_json(HeadQuery.of(request))
        case HeadQuery():
            head = {"type": "head", "lesson": request.training_set, "text": request.text}
            return head | {"options": request.options} if request.options else head
        case effects.AskPerson():
            asked = {"ask": request.ask, "schema": request.schema, "checks": request.checks}
            if to := request.assignment:
                asked |= asdict(to) | {"among": list(to.among)}
            return {"type": QUESTION, **asked, "context": _context_json(request.context)}
        case effects.SettleDoubt():
            asked = {"ask": request.reason, "schema": request.schema, "checks": request.checks}
            return {"type": "doubt", **asked, "context": {"call": request_json(request.call)}}
        case effects.AwaitTime():
            return {"type": TIMER, "for": request.timeout, "until": request.until}
        case effects.AwaitEvent():
            named = {"type": EVENT, "event": request.event, "key": request.key}
            rules = {"schema": request.schema, "checks": request.checks}
            return named | rules | {"timeout": request.timeout}
        case effects.FindModel():
            return {"type": "lookup", "model": request.model}
        case effects.Route():
            return {"type": "route", "task": request.task, "agents": list(request.agents)}
        case effects.ValidateType():
            return {"type": "validate", "name": request.name, "value": request.value}
        case effects.Pause():
            return {"type": "pause"}
        case _:
            assert_never(request)


def mailbox_json(request: effects.Suspension) -> dict[str, Json]:
    """Encode a request for the mailbox, which also keeps why a correction is asked for."""
    stored = request_json(request)
    if isinstance(request, effects.AskPerson) and (correction := request.context.correction):
        stored["context"] |= {"code": correction.code, "details": correction.details}
        stored["context"]["instruction"] = correction.instruction
    return stored


def request_from(stored: dict[str, Json]) -> Any:
    """Decode a `Request`. Its place in the journal tells the caller which kinds it can be."""
    match kind := stored["type"]:
        case "tool" | "agent":
            name, key = stored["name"], stored.get("key")
            return CallTool(name, stored["args"], stored["effect"], key, None, kind == "agent")
        case "model":
            reply = stored["schema"], stored["max_tokens"]
            return Prompt(stored["model"], stored["purpose"], stored["messages"], *reply)
        case "head":
            return HeadQuery(stored["lesson"], stored["text"], stored.get("options", ()))
        case "question":
            context = _context_from(stored["context"])
            question = stored["ask"], stored["schema"], stored["checks"], None, context
            return effects.AskPerson(*question, assignment=_assignment_from(stored))
        case "doubt":
            call = request_from(stored["context"]["call"])
            return effects.SettleDoubt(call, stored["ask"], stored["schema"], stored["checks"])
        case "timer":
            return effects.AwaitTime(stored["for"], stored["until"])
        case "event":
            rules = stored["schema"], stored["checks"], stored["timeout"]
            return effects.AwaitEvent(stored["event"], stored["key"], *rules)
        case "lookup":
            return effects.FindModel(stored["model"])
        case "route":
            return effects.Route(stored["task"], tuple(stored["agents"]))
        case "validate":
            return effects.ValidateType(stored["name"], stored["value"])
        case "pause":
            return effects.Pause(0.0)
    raise ValueError(f"no request has the type {kind!r}")


def request_type(request: Request | effects.Effect) -> str:
    """Return the name under which this kind of request is stored, such as `tool` or `question`."""
    return str(request_json(request)["type"])


def result_json(result: Result) -> dict[str, Json] | None:
    """Encode a result, leaving out the fields that have their defaults."""
    if isinstance(result, Returned):
        return {"type": "returned", "value": result.value}
    if result is None:
        return None
    stored: dict[str, Json] = {"type": _RESULT_NAMES[type(result)]}
    for name, default in _DEFAULTS[type(result)].items():
        if (value := getattr(result, name)) is not default:
            stored[name] = value
    return stored


def result_from(stored: dict[str, Json] | None) -> Any:
    """Decode a `Result`. Its request tells the caller which kinds it can be."""
    if stored is None:
        return None
    if (kind := stored["type"]) == "returned":
        return Returned(stored["value"])
    return _RESULTS[kind](**{key: stored[key] for key in stored if key != "type"})


def outcome_json(outcome: Outcome) -> dict[str, Json]:
    """Encode an outcome, without its empty fields. Every step does this, so it has no loop."""
    stored: dict[str, Json] = {"ending": outcome.ending}
    if outcome.value is not None:
        stored["value"] = outcome.value
    if outcome.code is not None:
        stored["code"] = outcome.code
    if outcome.message is not None:
        stored["message"] = outcome.message
    if outcome.confidence is not None:
        stored["confidence"] = outcome.confidence
    if outcome.step is not None:
        stored["step"] = outcome.step
    if outcome.rung is not None:
        stored["rung"] = outcome.rung
    if outcome.field_confidences:
        stored["field_confidences"] = outcome.field_confidences
    return stored


def outcome_from(stored: dict[str, Json]) -> Outcome:
    """Decode an outcome."""
    get = stored.get
    return Outcome(
        stored["ending"],
        get("value"),
        get("code"),
        get("message"),
        get("confidence"),
        get("step"),
        get("rung"),
        field_confidences=get("field_confidences"),
    )


def _assignment_from(stored: dict[str, Json]) -> effects.Assignment | None:
    if "assignee" not in stored:
        return None
    return effects.Assignment(stored["assignee"], tuple(stored["among"]), stored["approvals"])


def _context_json(context: QuestionContext) -> dict[str, Json]:
    stored: dict[str, Json] = {"permits": context.permits} if context.permits else {}
    if correction := context.correction:
        stored |= {"corrects": correction.node, "reason": correction.reason}
        if correction.has_candidate:
            stored["candidate"] = correction.candidate
    if context.has_input:
        stored["input"] = context.input
    if correction and correction.options is not None:
        stored |= {"options": correction.options, "id": correction.id_field}
    if correction and correction.max_words:
        stored["max_words"] = correction.max_words
    if correction and correction.field_confidences:
        stored["field_confidences"] = correction.field_confidences
    return stored


def _context_from(stored: dict[str, Json]) -> QuestionContext:
    correction = None
    if "corrects" in stored:
        correction = Correction(
            stored["corrects"],
            stored.get("reason"),
            stored.get("candidate"),
            "candidate" in stored,
            stored.get("options"),
            stored.get("id", "id"),
            stored.get("max_words"),
            stored.get("code"),
            stored.get("details"),
            stored.get("field_confidences"),
            stored.get("instruction"),
        )
    permits = stored.get("permits", [])
    return QuestionContext(permits, stored.get("input"), "input" in stored, correction)
