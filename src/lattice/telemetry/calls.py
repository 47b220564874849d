"""Describes each kind of effect as a span."""

from dataclasses import dataclass, field
from typing import Any

from opentelemetry.trace import SpanKind

from lattice.contracts import events
from lattice.contracts.effects import CallTool, Failure, Returned, Route
from lattice.contracts.heads import Guess
from lattice.contracts.models import ModelReply
from lattice.contracts.requests import HeadQuery
from lattice.lir.values import Json, compact, to_usd
from lattice.telemetry import names

Attributes = dict[str, Any]


@dataclass(slots=True)
class CallSpan:
    """The name, attributes and kind of one effect's span."""

    name: str
    attributes: Attributes
    content: Attributes = field(default_factory=dict)
    """Users' and models' text, which is sent only if it was asked for."""
    kind: SpanKind = SpanKind.INTERNAL


def described(
    address: str,
    began: events.ToolCallStarted | events.ModelCallStarted | events.EffectPerformed,
    ended: events.CallEnded | events.EffectPerformed,
) -> CallSpan | None:
    """Describe an effect from its start and end, or return None if it is too slight for a span."""
    result = ended.result
    match began:
        case events.ModelCallStarted():
            call = _model_call(began, result if isinstance(result, ModelReply) else None)
        case events.ToolCallStarted():
            value = result.value if isinstance(result, Returned) else None
            call = _tool_call(address, began.request, value)
        case events.EffectPerformed(request=HeadQuery()):
            confidence = result.confidence if isinstance(result, Guess) else None
            call = CallSpan("ask_head", {"lattice.confidence": confidence})
        case events.EffectPerformed(request=Route(agents=agents), result=Returned(value=chosen)):
            call = CallSpan(
                "route", {"lattice.route.agents": [*agents], names.AGENT: chosen["agent"]}
            )
        case _:
            return None
    used = ended.used if isinstance(ended, events.CallEnded) and not ended.is_unpriced else None
    call.attributes["lattice.attempt"] = ended.attempt
    call.attributes["lattice.cost_usd"] = None if used is None else to_usd(used.nanos)
    if isinstance(result, Failure):
        call.attributes[names.ERROR] = result.code
        call.content["lattice.error"] = result.message
    return call


def _model_call(began: events.ModelCallStarted, reply: ModelReply | None) -> CallSpan:
    prompt = began.request
    provider, _, model = began.model.partition(":")
    provider, model = (provider, model) if model else ("python", provider)
    attributes: Attributes = {
        names.OPERATION: "chat",
        names.PROVIDER: began.provider or provider,
        names.MODEL: (model := began.model_id or model),
        names.MAX_TOKENS: prompt.max_tokens,
        names.OUTPUT_TYPE: "text" if prompt.schema is None else "json",
        "lattice.model_class": prompt.model,
        "lattice.purpose": prompt.purpose,
    }
    content = {names.INPUT_MESSAGES: [_message(*each) for each in prompt.messages]}
    if reply:
        finish = names.FINISHES[reply.finish]
        attributes |= {
            names.RESPONSE_ID: reply.response_id,
            names.RESPONSE_MODEL: reply.response_model,
            names.FINISH_REASONS: [finish],
            names.USAGE["input_tokens"]: reply.input_tokens,
            names.USAGE["output_tokens"]: reply.output_tokens,
            names.USAGE["cached_tokens"]: reply.cached_tokens or None,
            names.USAGE["cache_write_tokens"]: reply.cache_write_tokens or None,
            "lattice.confidence": reply.confidence,
        }
        said = _message("assistant", reply.text) | {"finish_reason": finish}
        content[names.OUTPUT_MESSAGES] = [said]
    return CallSpan(f"chat {model}", attributes, content, SpanKind.CLIENT)


def _message(role: str, text: str) -> dict[str, Json]:
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def _tool_call(address: str, call: CallTool, value: Json) -> CallSpan:
    name, attributes = call.name, {"lattice.effect": str(call.effect)}
    content = {names.TOOL_ARGUMENTS: call.args, names.TOOL_RESULT: value}
    if call.agent:
        return CallSpan(f"call_agent {name}", attributes | {names.AGENT: name}, content)
    attributes |= {names.OPERATION: "execute_tool", names.TOOL: name, names.TOOL_CALL: address}
    return CallSpan(f"execute_tool {name}", attributes, content)


def as_attributes(content: Attributes) -> Attributes:
    return {
        name: value if isinstance(value, str) else compact(value)
        for name, value in present(content).items()
    }


def present(attributes: Attributes) -> Attributes:
    return {name: value for name, value in attributes.items() if value is not None}
