"""Effects, results and outcomes as the JSON that events hold. This is a stored format."""

from dataclasses import fields
from typing import Any

from lattice.contracts import effects
from lattice.contracts.heads import Guess
from lattice.contracts.models import ModelProfile, ModelReply
from lattice.contracts.outcomes import Outcome
from lattice.lir.values import Json

_RESULTS: dict[str, type] = {
    "returned": effects.Returned,
    "failure": effects.Failure,
    "reply": ModelReply,
    "profile": ModelProfile,
    "guess": Guess,
}
_RESULT_NAMES = {kind: name for name, kind in _RESULTS.items()}
_DEFAULTS = {
    kind: {field.name: field.default for field in fields(kind) if field.name != "details"}
    for kind in (*_RESULTS.values(), Outcome)
}


def request_json(effect: effects.Effect) -> dict[str, Json]:
    """What was asked. Two requests that are equal here may share one result."""
    match effect:
        case effects.CallTool():
            kind = "agent" if effect.agent else "tool"
            call = {"type": kind, "name": effect.name, "args": effect.args, "effect": effect.effect}
            return call if effect.key is None else call | {"key": effect.key}
        case effects.CallModel(request=request):
            return {
                "type": "model",
                "model": effect.model,
                "purpose": effect.purpose,
                "messages": [[message.role, message.content] for message in request.messages],
                "schema": request.schema,
                "max_tokens": request.max_tokens,
            }
        case effects.AskHead(query=query):
            head = {"type": "head", "lesson": effect.lesson.key, "text": query.text}
            return head | {"options": [*map(list, query.options)]} if query.options else head
        case effects.AskPerson():
            asked = {"ask": effect.ask, "schema": effect.schema, "checks": effect.checks}
            return {"type": "question", **asked, "context": effect.context or {}}
        case effects.SettleDoubt():
            asked = {"ask": effect.reason, "schema": effect.schema, "checks": effect.checks}
            return {"type": "doubt", **asked, "context": {"call": request_json(effect.call)}}
        case effects.FindModel():
            return {"type": "lookup", "model": effect.model}
        case effects.Route():
            return {"type": "route", "task": effect.task, "agents": list(effect.agents)}
        case effects.Pause():
            return {"type": "pause"}


def result_json(result: object) -> dict[str, Json] | None:
    return None if result is None else {"type": _RESULT_NAMES[type(result)], **fields_json(result)}


def result_from(stored: dict[str, Json] | None) -> Any:
    if stored is None:
        return None
    return _RESULTS[stored["type"]](**{key: stored[key] for key in stored if key != "type"})


def fields_json(record: object) -> dict[str, Json]:
    """The fields that differ from their defaults."""
    stored = {}
    for name, default in _DEFAULTS[type(record)].items():
        if (value := getattr(record, name)) is not default:
            stored[name] = value
    return stored


def outcome_from(stored: dict[str, Json]) -> Outcome:
    return Outcome(**{name: stored[name] for name in _DEFAULTS[Outcome] if name in stored})
