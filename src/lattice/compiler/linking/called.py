"""Rewrites `called()` as a test of the nodes that call the tool, in any round, item or branch."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from lattice.compiler.linking.concurrency import Branches, has_other_items
from lattice.compiler.linking.provenance import (
    NO,
    Place,
    any_of,
    ended,
    negation,
)
from lattice.lir import nodes
from lattice.lir.base import rebuilt
from lattice.lir.diagnostics import Diagnostic
from lattice.lir.expressions import Expression, terms
from lattice.lir.expressions.terms import Apply, Const, Term


def forbids_repeat(guard: nodes.Guard, node: nodes.Node) -> bool:
    """Say whether a guard, not yet rewritten, always fails once its node's tool has been called."""

    def forbids(term: Term) -> bool:
        match term:
            case Apply(function="and"):
                return any(map(forbids, term.items))
            case Apply(function="not", items=(Apply(function="called", items=(Const() as tool,)),)):
                return isinstance(node, nodes.ToolCall) and tool.value == node.tool
        return False

    return forbids(guard.require.term)


@dataclass
class CallTests:
    """Builds the terms for `called()` in one graph."""

    place: Place
    findings: list[Diagnostic]
    is_single_use: Callable[[str], bool]
    """Whether every call of a tool has a guard that forbids a second one."""
    is_running: bool

    def term(self, tool: str, node: nodes.Node, is_wanted: bool | None, guard: nodes.Guard) -> Term:
        """Rewrite `called(tool)` as a test of the nodes that call the tool.

        A wanted call must have succeeded. A forbidden one counts if it may have been tried: before,
        in an earlier round of a LOOP, on a parallel branch or for another item of a MAP.
        """
        if is_wanted is None:
            message = (
                f"in policy `{guard.policy}`, `called` can stand only under `and`, `or` and `not`"
            )
            self.findings.append(Diagnostic("error", "bad_policy", message, at=guard.require.at))
        cases = []
        for up, (place, name) in enumerate(self.place.outward(node.id)):
            for caller in place.ancestry.before(name, place.callers(tool)):
                if not is_wanted:
                    cases.append(negation(ended(caller, up, "skipped")))
                elif _surely_calls(place.graph.by_id[caller], tool):
                    cases.append(ended(caller, up, "ok"))
            if not is_wanted:
                cases += self._concurrent_calls(tool, node, Branches(place, name, up))
            recall = tool, bool(is_wanted)
            if place.callers(tool) and self._can_recall(place, _field_for(*recall)):
                place.recalls.add(recall)
                cases.append(terms.Member(of=terms.Bound(up=up), name=_field_for(*recall)))
            elif not is_wanted and isinstance(place.owner, nodes.Loop) and place.callers(tool):
                cases.append(_is_not_first(up))
        return any_of(cases)

    def _concurrent_calls(self, tool: str, node: nodes.Node, seen: Branches) -> Iterator[Term]:
        """Yield a term for each way in which the tool may be called at the same time as the node.

        Among calls that all forbid a second one, the first in the graph or the list goes ahead,
        since the others' own guards refuse them.
        """
        place, bits = seen.place, seen.place.ancestry.bits
        is_same_tool = isinstance(node, nodes.ToolCall) and node.tool == tool
        first_wins = is_same_tool and self.is_single_use(tool)
        for rival in place.ancestry.concurrent(seen.holder, place.callers(tool)):
            if not first_wins or bits[rival] < bits[seen.holder]:
                yield seen.may_run(rival)
        if isinstance(place.owner, nodes.Map) and place.callers(tool):
            yield _is_not_first(seen.up) if first_wins else has_other_items(place.owner, seen.up)

    def _can_recall(self, place: Place, field: str) -> bool:
        """Say whether an agent's rounds can pass on, in this field, that a tool was called."""
        if not (_are_agents_rounds(place) and isinstance(place.owner, nodes.Loop)):
            return False
        return not self.is_running or field in place.owner.carried.get("properties", ())


def _is_not_first(up: int) -> Term:
    return Apply(function=">", items=(terms.Context(up=up, name="index"), Const(value=0)))


def _are_agents_rounds(place: Place) -> bool:
    loop, around = place.owner, place.outer and place.outer.owner
    return (
        isinstance(loop, nodes.Loop)
        and isinstance(around, nodes.AgentRun)
        and isinstance(loop.start.term, terms.Record)
        and isinstance(loop.body.output.term, terms.Record)
        and not any(isinstance(each, nodes.Nesting) for each in loop.body.nodes)
    )


def _field_for(tool: str, has_succeeded: bool) -> str:
    return f"{'called' if has_succeeded else 'tried'} {tool}"


def recalling(
    loop: nodes.Loop, body: nodes.Graph, recalls: set[tuple[str, bool]]
) -> dict[str, object]:
    """Make each round pass on whether these tools were called, whatever its output says."""
    start, output = {}, {}
    for tool, has_succeeded in sorted(recalls):
        name = _field_for(tool, has_succeeded)
        calls = [n.id for n in body.nodes if isinstance(n, nodes.ToolCall) and n.tool == tool]
        now = (
            ended(each, 0, "ok") if has_succeeded else negation(ended(each, 0, "skipped"))
            for each in calls
        )
        start[name] = NO
        output[name] = any_of((terms.Member(of=terms.Bound(up=0), name=name), *now))
    flags = loop.carried.get("properties", {}) | {name: {"type": "boolean"} for name in start}
    return {
        "start": _with_fields(loop.start, start),
        "carried": loop.carried | {"properties": flags, "required": list(flags)},
        "body": rebuilt(body, output=_with_fields(body.output, output)),
    }


def _with_fields(record: Expression, more: Mapping[str, Term]) -> Expression:
    assert isinstance(record.term, terms.Record)
    fields = dict(zip(record.term.names, record.term.items, strict=True)) | dict(more)
    term = terms.Record(names=tuple(fields), items=tuple(fields.values()))
    return Expression(text=record.text, term=term, at=record.at)


def _surely_calls(node: nodes.Node, tool: str) -> bool:
    """Say whether the node ends ok only after a successful call of the tool."""
    if not isinstance(node, nodes.Call | nodes.Loop):
        return isinstance(node, nodes.ToolCall) and node.tool == tool
    body, sure = node.body, set[str]()
    for inner in body.nodes:
        reached = [
            source in sure and any(edge.when is None for edge in twins)
            for source, twins in body.incoming[inner.id].items()
        ]
        runs = any(reached) if reached and inner.join == "any" else all(reached)
        if runs and all(edge.outcomes == ("ok",) for edge in body.edges_from(inner.id)):
            sure.add(inner.id)
    return any(_surely_calls(body.by_id[name], tool) for name in sure)
