"""Describes a counterexample in words."""

from collections.abc import Iterator
from typing import assert_never

from lattice.lir import nodes
from lattice.lir.schema import with_defaults
from lattice.lir.traits import TRAITS
from lattice.lir.values import Json, preview
from lattice.verify.counterexamples import Counterexample
from lattice.verify.runs import Visit

_WIDTH = 200
_MOST_LINES = 12
_MOST_STEPS = 12


def explain(found: Counterexample, *last: str) -> tuple[str, ...]:
    """Describe the input, and then what happens on the way to the claim's node."""
    before = _leading_to(found)
    events = [line for visit in before for line in _events(found, visit)]
    steps = [found.step(each) for each in (*before, *filter(None, [found.claim.visit]))]
    way = [f"the run goes {' → '.join(_shortened(steps, _MOST_STEPS))}"] if steps[1:] else []
    opening = f"given the input {preview(found.input, _WIDTH)}"
    caveat = [] if found.is_alone else ["(another step fails in this run, and may end it first)"]
    return opening, *_shortened(events, _MOST_LINES), *way, *last, *caveat


def path(found: Counterexample) -> dict[str, Json]:
    """Map each step on the way to the claim's node to the nodes whose edges led to it."""
    visits = [*_leading_to(found), *filter(None, [found.claim.visit])]
    return {
        found.step(visit): [
            source for source, taken in visit.taken.items() if found.witness.of(taken)
        ]
        for visit in visits
    }


def call_line(found: Counterexample, visit: Visit) -> str:
    node, step = visit.node, found.step(visit)
    if not isinstance(node, nodes.Calling | nodes.Call):
        return f"`{step}` starts"
    args = with_defaults(found.witness.json(visit.args), visit.tool_schema)
    return f"`{step}` calls `{node.callee}` with {preview(args, _WIDTH)}"


def _shortened(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most else [*lines[:3], "…", *lines[4 - most :]]


def _leading_to(found: Counterexample) -> list[Visit]:
    claim = found.claim
    waiting = [
        *claim.rivals,
        *(claim.visit.sources if claim.visit else claim.scope.visits.values()),
    ]
    scope = claim.scope
    while scope.owner:
        waiting += scope.owner.sources
        if isinstance(scope.owner.node, nodes.Loop):
            rounds = scope.owner.bodies[: scope.owner.bodies.index(scope)]
            waiting += [visit for each in rounds for visit in each.visits.values()]
        scope = scope.owner.scope
    earlier = set()
    while waiting:
        if (visit := waiting.pop()) not in earlier:
            earlier.add(visit)
            waiting += [*visit.sources, *(v for body in visit.bodies for v in body.visits.values())]
    return [each for each in found.reached() if each in earlier]


def _events(found: Counterexample, visit: Visit) -> Iterator[str]:
    node, step = visit.node, found.step(visit)
    ending = next((name for name, holds in visit.endings.items() if found.witness.of(holds)), "ok")
    if visit.answered is None:
        yield from [f"`{step}` ends {ending}"] if ending != "ok" else []
        return
    who, gives, fails = _wording(node)
    answer = found.answer(visit)
    deed = f"{gives} {preview(answer['value'], _WIDTH)}" if "value" in answer else fails
    sureness = f", with confidence {answer['confidence']:g}" if "confidence" in answer else ""
    why = ", which a check rejects" if ending == "failed" and "value" in answer else ""
    end = "" if ending == "ok" else f"{why}, so it ends {ending}"
    yield f"at `{step}`, {who} {deed}{sureness}{end}"


def _wording(node: nodes.Node) -> tuple[str, str, str]:
    """Name who gives the node's result, with the verbs for giving it and for failing to."""
    match answerer := TRAITS[node.op].answered_by:
        case "model" | None:
            return "the model", "answers", "gives no valid answer"
        case "person":
            return "a person", "answers", "does not answer in time"
        case "signal":
            return "the event", "brings", "does not come in time"
        case "callee":
            assert isinstance(node, nodes.Calling | nodes.AgentRun)
            return f"`{node.callee}`", "returns", "fails"
        case _:
            assert_never(answerer)
