"""How each kind of effect looks as a span."""

from dataclasses import dataclass, field
from typing import Any

from opentelemetry.trace import SpanKind

from lattice.lir.values import Json, compact, to_usd
from lattice.telemetry import names

Attributes = dict[str, Any]


@dataclass(slots=True)
class Call:
    name: str
    attributes: Attributes
    content: Attributes = field(default_factory=dict)
    """Users' and models' text, which is sent only if it was asked for."""
    kind: SpanKind = SpanKind.INTERNAL


def described(address: str, began: dict[str, Json], ended: dict[str, Json]) -> Call | None:
    """From the data of an effect's two events. None for what is too slight for a span."""
    request, result = began["request"], ended["result"] or {}
    match request["type"]:
        case "model":
            call = _model_call(began, result)
        case "tool" | "agent":
            call = _tool_call(address, request, result)
        case "head":
            call = Call("ask_head", {"lattice.confidence": result.get("confidence")})
        case "route":
            chosen = result["value"]["agent"]
            call = Call("route", {"lattice.route.agents": request["agents"], names.AGENT: chosen})
        case _:
            return None
    nanos = ended.get("used", {}).get("nanos")
    call.attributes["lattice.attempt"] = ended["attempt"]
    call.attributes["lattice.cost_usd"] = None if nanos is None else to_usd(nanos)
    if result.get("type") == "failure":
        call.attributes[names.ERROR] = result["code"]
        call.content["lattice.error"] = result["message"]
    return call


def _model_call(began: dict[str, Json], result: dict[str, Json]) -> Call:
    request = began["request"]
    provider, _, model = began["model"].partition(":")
    provider, model = (provider, model) if model else ("python", provider)
    attributes = {
        names.OPERATION: "chat",
        names.PROVIDER: began.get("provider") or provider,
        names.MODEL: (model := began.get("model_id") or model),
        names.MAX_TOKENS: request["max_tokens"],
        names.OUTPUT_TYPE: "text" if request["schema"] is None else "json",
        names.RESPONSE_ID: result.get("response_id"),
        names.RESPONSE_MODEL: result.get("response_model"),
        "lattice.model_class": request["model"],
        "lattice.purpose": request["purpose"],
        "lattice.confidence": result.get("confidence"),
    } | {name: result.get(stored) for stored, name in names.USAGE.items()}
    content = {names.INPUT_MESSAGES: [_message(*each) for each in request["messages"]]}
    if result.get("type") == "reply":
        finish = names.FINISHES[result.get("finish", "stop")]
        attributes[names.FINISH_REASONS] = [finish]
        reply = _message("assistant", result["text"]) | {"finish_reason": finish}
        content[names.OUTPUT_MESSAGES] = [reply]
    return Call(f"chat {model}", attributes, content, SpanKind.CLIENT)


def _message(role: str, text: str) -> dict[str, Json]:
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def _tool_call(address: str, request: dict[str, Json], result: dict[str, Json]) -> Call:
    name, attributes = request["name"], {"lattice.effect": request["effect"]}
    content = {names.TOOL_ARGUMENTS: request["args"], names.TOOL_RESULT: result.get("value")}
    if request["type"] == "agent":
        return Call(f"call_agent {name}", attributes | {names.AGENT: name}, content)
    attributes |= {names.OPERATION: "execute_tool", names.TOOL: name, names.TOOL_CALL: address}
    return Call(f"execute_tool {name}", attributes, content)


def as_attributes(content: Attributes) -> Attributes:
    return {
        name: value if isinstance(value, str) else compact(value)
        for name, value in present(content).items()
    }


def present(attributes: Attributes) -> Attributes:
    return {name: value for name, value in attributes.items() if value is not None}
