"""Runs a program on the real interpreter, playing every model, tool and person.

Effects finish in a random order, and each paid call is charged its maximum.
"""

import math
import re
from dataclasses import dataclass, field
from random import Random

from lattice.contracts import effects
from lattice.contracts.codec import request_json
from lattice.contracts.event_codec import encode
from lattice.contracts.events import StepEnded
from lattice.contracts.mailbox import RequestRecord
from lattice.contracts.models import BoundProfile, ModelReply
from lattice.interpreter.machine import Machine
from lattice.interpreter.progress import PriorProgress
from lattice.interpreter.scope import RunFacts
from lattice.lir import nodes
from lattice.lir.program import Catalogue, Program
from lattice.lir.values import as_text, exact
from lattice.runtime.people.mailbox import InvalidAnswer, validate_answer

MODEL_MARK = "§"
"""Is in every string that a hostile model or agent writes or has left in memory."""

_NUMBERS = (
    0,
    0,
    1,
    2.5,
    19,
    49.99,
    50,
    67,
    99.99,
    100,
    100,
    100.01,
    100.5,
    101,
    150,
    200,
    400,
    900,
)
_STRINGS = ("", "x", "GB12", " gb7 ", "GB345", "DE99")


def node_path(step: str) -> str:
    """Drop a step's item numbers: `lines[3]/check` becomes `lines/check`."""
    return re.sub(r"\[\d*\]", "", step)


@dataclass
class Trace:
    """A run's endings, effects and spending."""

    endings: dict[str, dict] = field(default_factory=dict)
    """How each step and body ended. The run itself is at the empty path."""
    effects: list[tuple[str, object, object]] = field(default_factory=list)
    """Each step, what it asked for, and what it got, as they finished."""
    nanos: int = 0
    tokens: int = 0


class Script:
    """Answers as a counterexample says."""

    def __init__(self, counterexample):
        self.input, self._answers = counterexample["input"], counterexample["answers"]

    def answer(self, step, node, effect):
        return self._answers.get(step, {"fails": True})


class Adversary:
    """Answers at the edges of what is allowed, or with something that is not."""

    def __init__(self, program, random):
        self._random, self._spite = random, random.choice((0, 0, 0.1, 0.5))
        self.input = self._value(program.input)

    def answer(self, step, node, effect):
        random = self._random
        if random.random() < self._spite:
            junk = ({"fails": True}, {"value": {"amount": -5, "iban": 7}}, {"value": None})
            return junk[0] if isinstance(node, nodes.Human) else random.choice(junk)
        tool = effect.name if isinstance(effect, effects.CallTool) else None
        if tool == "tidy":
            value = effect.args["text"].upper()
        elif isinstance(node, nodes.Choose):
            ids = effect.request.schema["properties"]["id"]["enum"]
            value = {node.id_field: random.choice(ids)}
        else:
            writes = isinstance(node, nodes.LlmNode | nodes.AgentCall) or tool == "memory.get"
            value = self._value(node.result, MODEL_MARK if writes else "")
        return {"value": value, "confidence": random.choice((0.2, 0.7, 1.0))}

    def _value(self, schema, mark=""):
        random, kind = self._random, schema.get("type", "null")
        if "enum" in schema or "anyOf" in schema:
            options = schema.get("enum") or [self._value(each, mark) for each in schema["anyOf"]]
            return random.choice(options)
        match random.choice(kind) if isinstance(kind, list) else kind:
            case "object":
                return {
                    name: self._value(each, mark)
                    for name, each in schema.get("properties", {}).items()
                    if name in schema.get("required", ()) or random.random() < 0.5
                }
            case "array":
                count = random.randint(0, schema.get("maxItems", 3))
                return [self._value(schema["items"], mark) for _ in range(count)]
            case "integer":
                return random.randint(schema["minimum"], schema["maximum"])
            case "number":
                low, high = schema.get("minimum", -math.inf), schema.get("maximum", math.inf)
                return random.choice([n for n in (-3, *_NUMBERS) if low <= n <= high])
            case "string":
                return random.choice(_STRINGS) + mark
            case "boolean":
                return random.random() < 0.6
        return None


def run(program: Program, catalogue: Catalogue, world: Script | Adversary, random: Random) -> Trace:
    trace, by_path, wanted = Trace(), dict(program.graph.walk()), {}
    machine = Machine(
        program, world.input, RunFacts("run", "2025-01-01T00:00:00Z"), PriorProgress()
    )
    while True:
        commands = machine.take_commands()
        trace.endings |= {
            step: encode(each)[1] for step, each in commands.notes if isinstance(each, StepEnded)
        }
        for effect in commands.wanted.values():
            _charge(trace, effect, program, catalogue)
        wanted |= commands.wanted
        for address in commands.withdrawn:
            if not isinstance(wanted[address], effects.CallTool):  # A tool call is under way.
                del wanted[address]
        if end := machine.outcome:
            trace.endings[""] = {name: getattr(end, name) for name in end.__slots__}
            return trace
        effect = wanted.pop(address := random.choice(list(wanted)))
        result = _perform(effect, address.step, by_path[node_path(address.step)], world, catalogue)
        trace.effects.append((address.step, effect, result))
        machine.deliver(address, result)


def _charge(trace, effect, program, catalogue):
    if isinstance(effect, effects.CallTool):
        trace.nanos += (program.agents if effect.agent else program.tools)[effect.name].max_nanos
    elif isinstance(effect, effects.CallModel):
        sizes = effect.max_input_tokens, effect.request.max_tokens
        rates = catalogue.prices[effect.model].usd_per_mtok
        trace.nanos += sum(
            math.ceil(n * exact(r) * 1000) for n, r in zip(sizes, rates, strict=True)
        )
        trace.tokens += sum(sizes)


def _fits(wait, value):
    """Say whether the mailbox would take this as the event."""
    request = RequestRecord("", "", "", "", 0, request_json(wait), 0.0)
    try:
        validate_answer(request, value)
    except InvalidAnswer:
        return False
    return True


def _perform(effect, step, node, world, catalogue):
    match effect:
        case effects.FindModel():
            return BoundProfile(catalogue.prices[effect.model].model)
        case effects.Pause():
            return None
        case effects.AwaitTime():
            return effects.Returned(None)
        case effects.SettleDoubt():
            return effects.Failure("given_up", "a person gave the call up")
    answer = world.answer(step, node, effect)
    if "fails" in answer:
        return effects.Failure("unavailable", "it failed on purpose", nothing_done=True)
    if isinstance(effect, effects.AwaitEvent) and not _fits(effect, answer["value"]):
        return effects.Failure("timeout", "no event that fits came")
    if not isinstance(effect, effects.CallModel):
        return effects.Returned(answer["value"])
    value = answer["value"]
    if isinstance(node, nodes.Choose):
        value = {"id": value.get(node.id_field) if value else None}
    return ModelReply(as_text(value), confidence=answer.get("confidence", 1.0))
