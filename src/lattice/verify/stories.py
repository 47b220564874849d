"""A counterexample in words, and the edit that would rule it out."""

import re
from collections.abc import Iterator

from lattice.lir import nodes
from lattice.lir.expressions import terms
from lattice.lir.values import compact, preview
from lattice.verify.counterexamples import Counterexample
from lattice.verify.runs import Claim, Visit

_WIDTH = 200
_MOST_LINES = 12
_MOST_STEPS = 12


def tell(found: Counterexample, *last: str) -> tuple[str, ...]:
    """The input, then what happens on the way to the claim's node."""
    before = _leading_to(found)
    events = [line for visit in before for line in _events(found, visit)]
    steps = [found.step(each) for each in (*before, *filter(None, [found.claim.visit]))]
    path = [f"the run goes {' → '.join(_shortened(steps, _MOST_STEPS))}"] if steps[1:] else []
    opening = f"given the input {preview(found.input, _WIDTH)}"
    caveat = [] if found.is_alone else ["(another step fails in this run, and may end it first)"]
    return opening, *_shortened(events, _MOST_LINES), *path, *last, *caveat


def call_line(found: Counterexample, visit: Visit) -> str:
    node, step = visit.node, found.step(visit)
    if not isinstance(node, nodes.ToolCall | nodes.AgentCall | nodes.Call):
        return f"`{step}` starts"
    return f"`{step}` calls `{callee(node)}` with {preview(found.world.json(visit.args), _WIDTH)}"


def callee(node: nodes.ToolCall | nodes.AgentCall | nodes.Call) -> str:
    if isinstance(node, nodes.Call):
        return node.workflow
    return node.tool if isinstance(node, nodes.ToolCall) else node.agent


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
    ending = next((name for name, holds in visit.endings.items() if found.world.of(holds)), "ok")
    if visit.answered is None:
        yield from [f"`{step}` ends {ending}"] if ending != "ok" else []
        return
    who, gives, fails = "the model", "answers", "gives no valid answer"
    if isinstance(node, nodes.Human):
        who, fails = "a person", "does not answer in time"
    elif isinstance(node, nodes.ToolCall | nodes.AgentCall):
        who, gives, fails = f"`{callee(node)}`", "returns", "fails"
    answer = found.answer(visit)
    deed = f"{gives} {preview(answer['value'], _WIDTH)}" if "value" in answer else fails
    doubt = f", with confidence {answer['confidence']:g}" if "confidence" in answer else ""
    why = ", which a check rejects" if ending == "failed" and "value" in answer else ""
    end = "" if ending == "ok" else f"{why}, so it ends {ending}"
    yield f"at `{step}`, {who} {deed}{doubt}{end}"


def policy_fix(claim: Claim, guard: nodes.Guard, found: Counterexample | None) -> str:
    assert claim.visit is not None
    visit, rule = claim.visit, guard.require.text
    name = visit.node.id
    approvers = [
        each.node
        for each in visit.scope.visits.values()
        if isinstance(each.node, nodes.Human) and any(p.node == name for p in each.node.permits)
    ]
    ran = (each for each in visit.sources if found and found.world.of(visit.taken[each.node.id]))
    source = next(reversed([*ran]), None)
    edge = f"the edge from `{source.node.id}` to `{name}`" if source else f"an edge into `{name}`"
    plain = _in_workflow_terms(
        re.sub(r"\s+or\s+approved\(\)|approved\(\)\s+or\s+", "", rule), visit
    )
    if "approved(" in rule:
        if source and source.node in approvers:
            return f"give {edge} `when: {source.node.out or '$vars.approval'}.approved`"
        human = f"`{approvers[-1].id}`" if approvers else "a HUMAN node in the same graph"
        reroute = f"reach `{name}` through {human}, by an edge whose `when` tests its `approved`"
        return f"give {edge} `when: {plain}`; in other cases, {reroute}" if plain else reroute
    if plain:
        return f"give {edge} `when: {plain}`, or state that in a schema or in `checks`"
    if called := re.search(r"(?<!not )called\((.*?)\)", rule):
        return f"make every path to `{name}` pass through a successful call of {called[1]}"
    if "generated(" in rule:
        return "take the value from the input or from a tool's result, not from a model"
    return f"let `{name}` run only where `{rule}` holds, by a `when` or by `checks` before it"


def _in_workflow_terms(rule: str, visit: Visit) -> str | None:
    """The rule as an edge could state it, with each argument replaced by where it comes from."""
    args = visit.node.args.term if isinstance(visit.node, nodes.ToolCall) else None

    def source(match: re.Match[str]) -> str:
        if isinstance(args, terms.Record) and match[1] in args.names:
            return _path(args.items[args.names.index(match[1])], visit) or match[0]
        whole = args and _path(args, visit)
        return f"{whole}.{match[1]}" if whole else match[0]

    written = re.sub(r"\$args\.(\w+)", source, rule)
    return None if re.search(r"\$args|approved\(|generated\(|called\(", written) else written


def _path(term: terms.Term, visit: Visit) -> str | None:
    match term:
        case terms.Slot():
            return term.name
        case terms.Const():
            return compact(term.value)
        case terms.Bound() if visit.scope.owner is None:
            return "$in"
        case terms.Member() if owner := _path(term.of, visit):
            return f"{owner}.{term.name}"
    return None
