"""Suggests the edit that would make a broken policy hold."""

import re

from lattice.lir import nodes
from lattice.lir.expressions import terms
from lattice.lir.values import compact
from lattice.verify import approvals
from lattice.verify.counterexamples import Counterexample
from lattice.verify.runs import Visit

_ARGUMENT = re.compile(r"\$args\.(\w+)")
_OR_APPROVED = re.compile(r"\s+or\s+approved\([^()]*\)|approved\([^()]*\)\s+or\s+")
_NOT_FROM_A_MODEL = (
    "take the value from the input, not from a model; or from a tool, which needs `facts = true`"
    " if it is memory or is given a model's text"
)


def unseen_argument(visit: Visit, found: Counterexample | None) -> tuple[str, str] | None:
    """Find a HUMAN node that is asked before one of the call's arguments is known."""
    ancestry = visit.scope.runs.ancestry(visit.scope.graph)
    for human in reversed(_askers(visit)):
        unknown = approvals.unknown_at(human.node.id, visit.node, ancestry)
        if unknown and (not visit.approvers or (found and found.witness.of(human.approves))):
            return human.node.id, unknown
    return None


def policy_fix(visit: Visit, rule: str, found: Counterexample | None) -> str:
    name, rest = visit.node.id, _OR_APPROVED.sub("", rule)
    condition = _as_edge(rest, visit, found)
    if "approved(" in rule:
        if found and (fix := _test_the_approval(visit, found)):
            return fix
        if fix := _assign(visit, approvals.groups_named_in(rule), found):
            return fix
        if "generated(" in rest:
            return f"{_NOT_FROM_A_MODEL}; or {_ask_first(visit)}"
        return "; in other cases, ".join(filter(None, (condition, _ask_first(visit))))
    if condition:
        return f"{condition}, or state that in a schema or in `checks`"
    if called := re.search(r"(?<!not )called\((.*?)\)", rule):
        return f"make every path to `{name}` pass through a successful call of {called[1]}"
    if called := re.search(r"called\((.*?)\)", rule):
        return (
            f"let no call of {called[1]} come before `{name}` or beside it: on another branch,"
            " for another item of a MAP, or in an earlier round of a LOOP"
        )
    if "generated(" in rule:
        return _NOT_FROM_A_MODEL
    if _is_fixed(rule, visit):
        return f"give `{name}` arguments for which `{rule}` holds"
    return f"let `{name}` run only where `{rule}` holds, by a `when` or by `checks` before it"


def needs_edge(visit: Visit, rule: str, found: Counterexample | None) -> bool:
    """Tell whether `policy_fix` advises changing the graph's edges."""
    return "approved(" in rule or _as_edge(rule, visit, found) is not None


def _askers(visit: Visit) -> list[Visit]:
    precedes = visit.scope.runs.ancestry(visit.scope.graph).precedes
    earlier = (each for name, each in visit.scope.visits.items() if precedes(name, visit.node.id))
    return [each for each in earlier if approvals.can_approve(each.node)]


def _test_the_approval(visit: Visit, found: Counterexample) -> str | None:
    """Suggest a fix for a run in which a person did not approve and the call was still made."""
    scope, precedes = visit.scope, visit.scope.runs.ancestry(visit.scope.graph).precedes
    for human in reversed(visit.approvers):
        name, out = human.node.id, human.node.out
        for target in () if found.witness.of(human.approves) else scope.graph.outgoing[name]:
            leads_on = target == visit.node.id or precedes(target, visit.node.id)
            if not (leads_on and found.witness.of(scope.visits[target].taken[name])):
                continue
            edge = f"the edge from `{name}` to `{target}`"
            if found.witness.of(human.endings["failed"]):
                return f"a time-out approves nothing: take `failed` off {edge}"
            if out is None:
                return f"give `{name}` `out: $tmp.answer`, and {edge} `when: $tmp.answer.approved`"
            return f"give {edge} `when: {out}.approved`"
    return None


def _assign(visit: Visit, groups: list[str], found: Counterexample | None) -> str | None:
    """Suggest a fix for a run in which someone approved whom the policy does not name."""
    for human in reversed(visit.approvers) if groups and found else ():
        if (
            isinstance(node := human.node, nodes.Human)
            and found
            and found.witness.of(human.approves)
        ):
            is_computed = node.assignee and not isinstance(node.assignee.term, terms.Const)
            key = "among" if is_computed else "assignee"
            return f"give `{node.id}` `{key}: {groups[-1]}`, so that nobody else can approve"
    return None


def _ask_first(visit: Visit) -> str:
    human = f"`{visit.approvers[-1].node.id}`" if visit.approvers else "a HUMAN node"
    fix = f"reach `{visit.node.id}` through {human}, by an edge whose `when` tests its `approved`"
    if (owner := visit.scope.owner) and not visit.approvers:
        return f"{fix}. It must be in the same graph: one outside `{owner.path}` does not count"
    return fix


def _as_edge(rule: str, visit: Visit, found: Counterexample | None) -> str | None:
    """Suggest the rule as an edge's `when`, with each argument replaced by its source."""
    written = _ARGUMENT.sub(
        lambda match: _path(_argument(match[1], visit), visit) or match[0], rule
    )
    if _is_fixed(rule, visit) or re.search(r"\$args|approved\(|generated\(|called\(", written):
        return None
    name = visit.node.id
    taken = [
        source for source, is_taken in visit.taken.items() if found and found.witness.of(is_taken)
    ]
    if sources := taken or list(visit.taken):
        return f"give the edge from `{sources[-1]}` to `{name}` `when: {written}`"
    return f"put a PACK before `{name}`, and give the edge between them `when: {written}`"


def _is_fixed(rule: str, visit: Visit) -> bool:
    """Say whether all that the rule reads is a constant of the call, or a default of the tool."""
    given = (_argument(name, visit) for name in _ARGUMENT.findall(rule))
    return "$" not in _ARGUMENT.sub("", rule) and all(isinstance(t, terms.Const) for t in given)


def _argument(name: str, visit: Visit) -> terms.Term | None:
    if not isinstance(node := visit.node, nodes.ToolCall):
        return None
    if not isinstance(args := node.args.term, terms.Record):
        return terms.Member(of=args, name=name)
    return dict(zip(args.names, args.items, strict=True)).get(name, terms.Const(value=None))


def _path(term: terms.Term | None, visit: Visit) -> str | None:
    match term:
        case terms.Slot():
            return term.name
        case terms.Const() if term.value is not None:
            return compact(term.value)
        case terms.Bound():
            owner = visit.scope.owner
            for _ in range(term.up):
                owner = owner and owner.scope.owner
            return "$in" if owner is None or owner.node.op == "CALL" else None
        case terms.Member() if whole := _path(term.of, visit):
            return f"{whole}.{term.name}"
    return None
