"""Rewrites `approved()`, `generated()` and `called()` as plain terms over the run's state.

The interpreter then tests, and the verifier proves, one and the same condition. An approval
counts for a call only if its request can show that call, so this also fills in `Human.permits`.
It counts as a group's only if nobody else may answer, which `Human.counted_as` holds it to.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

from lattice.compiler.linking.assignees import (
    assigned_by_policy,
    is_assigned_within,
    names_counted_as,
)
from lattice.compiler.linking.concurrency import Branches, has_other_items
from lattice.compiler.linking.provenance import (
    NO,
    YES,
    Place,
    all_of,
    any_of,
    ended,
    generated,
    negation,
)
from lattice.lir import nodes
from lattice.lir.base import rebuilt
from lattice.lir.diagnostics import Diagnostic
from lattice.lir.expressions import Expression, terms
from lattice.lir.expressions.terms import Apply, Const, Term
from lattice.lir.people import People
from lattice.lir.program import Catalogue, Program
from lattice.verify.approvals import can_approve, late_writers, permit_for, unknown_at


def resolve(
    program: Program, catalogue: Catalogue, *, is_running: bool = False
) -> tuple[Program, list[Diagnostic]]:
    """Rewrite every guard. Guards that are already plain, and existing permits, are kept.

    The guards for a program that `is_running` read only the state that it already keeps.
    """

    @cache
    def is_single_use(tool: str) -> bool:
        calls = (n for _, n in program.graph.walk() if isinstance(n, nodes.ToolCall))
        return all(
            any(forbids_repeat(guard, node) for guard in node.guards)
            for node in calls
            if node.tool == tool
        )

    findings: list[Diagnostic] = []
    graph = _Resolver(
        Place(program.graph, catalogue.gives_facts),
        findings,
        is_single_use,
        is_running,
        catalogue.people,
    ).graph()
    return rebuilt(program, graph=graph), findings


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
class _Resolver:
    """Rewrites the guards of one graph."""

    place: Place
    findings: list[Diagnostic]
    is_single_use: Callable[[str], bool]
    """Whether every call of a tool has a guard that forbids a second one."""
    is_running: bool
    people: People

    def graph(self) -> nodes.Graph:
        graph = self.place.graph
        approvers = self._approvers()
        permits: dict[str, list[nodes.Permit]] = defaultdict(list)
        groups: dict[str, list[str]] = defaultdict(list)
        for name, humans in approvers.items():
            for human in humans:
                groups[human] += _groups_wanted(graph.by_id[name])
            if permit := permit_for(graph.by_id[name]):
                for human in humans:
                    permits[human].append(permit)
        asking = {
            node.id: self._held_to(node, groups[node.id])
            for node in graph.nodes
            if isinstance(node, nodes.Human)
        }
        resolved = tuple(
            self._node(
                asking.get(node.id, node),
                [asking[each] for each in approvers.get(node.id, ())],
                permits[node.id],
            )
            for node in graph.nodes
        )
        return rebuilt(graph, nodes=resolved)

    def _held_to(self, human: nodes.Human, groups: list[str]) -> nodes.Human:
        """Note on a HUMAN node the groups for which its approval is counted."""
        if not groups:
            return human
        if human.assignee is None and not self.is_running and self._is_in_agent(human):
            human = assigned_by_policy(human, groups, self.people)
        counted = dict(human.counted_as)
        for group in groups:
            if names := names_counted_as(group, human, self.people):
                counted[group] = tuple(sorted({*counted.get(group, ()), *names}))
        return human.model_copy(update={"counted_as": counted})

    def _is_in_agent(self, node: nodes.Node) -> bool:
        owners = (place.owner for place, _ in self.place.outward(node.id))
        return any(isinstance(each, nodes.AgentRun) for each in owners)

    def _node(
        self, node: nodes.Node, humans: list[nodes.Human], permits: list[nodes.Permit]
    ) -> nodes.Node:
        changes: dict[str, object] = {}
        if node.guards:
            changes["guards"] = tuple(self._guard(each, node, humans) for each in node.guards)
        if isinstance(node, nodes.Human):
            changes["permits"] = tuple(
                {each.node: each for each in (*node.permits, *permits)}.values()
            )
        if isinstance(node, nodes.Nesting):
            inside = self.place.inside(node)
            changes["body"] = body = replace(self, place=inside).graph()
            if isinstance(node, nodes.Loop) and inside.recalls:
                changes |= _recalling(node, body, inside.recalls)
        return node.model_copy(update=changes) if changes else node

    def _guard(
        self, guard: nodes.Guard, node: nodes.Node, humans: list[nodes.Human]
    ) -> nodes.Guard:
        def rewrite(term: Term, is_wanted: bool | None) -> Term:
            """Rewrite a term.

            `is_wanted` says if the policy wants it true, and is None if that varies.
            """
            match term:
                case Apply(function="approved", items=(Const(value=str(group)),)):
                    return any_of(
                        all_of(
                            (self._approval(h.id, node), is_assigned_within(group, h, self.people))
                        )
                        for h in humans
                    )
                case Apply(function="approved"):
                    return any_of(self._approval(human.id, node) for human in humans)
                case Apply(function="generated"):
                    return generated(term.items[0], node, self.place)
                case Apply(function="called", items=(Const(value=str(tool)),)):
                    return self._called(tool, node, is_wanted, guard)
                case Apply(function="not") | Apply(function="==", items=(_, Const(value=False))):
                    inner = None if is_wanted is None else not is_wanted
                case (
                    Apply(function="and" | "or")
                    | Apply(function="==", items=(_, Const(value=True)))
                ):
                    inner = is_wanted
                case _:
                    inner = None
            return terms.map_children(term, lambda child: rewrite(child, inner))

        rule = guard.require
        require = Expression(text=rule.text, term=rewrite(rule.term, True), at=rule.at)
        # Outside an agent a policy is proved, so no call is ever refused.
        may_ask = _wants_approval(guard) and self._is_in_agent(node)
        code = "needs_approval" if may_ask else guard.code
        return guard.model_copy(update={"require": require, "code": code})

    def _approvers(self) -> dict[str, list[str]]:
        """Map each node that may need an approval to the HUMAN nodes whose approval counts.

        Those nearest to it do. One further back does unless it is nearest to another call, so in
        a chain of approvals and payments each payment has its own.
        """
        graph, ancestry = self.place.graph, self.place.ancestry
        needy = [node for node in graph.nodes if _needs_approval(node)]
        humans = {node.id for node in graph.nodes if needy and can_approve(node)}
        nearest: dict[str, set[str]] = {}
        for name, sources in graph.incoming.items() if humans else ():
            nearest[name] = set().union(*({s} if s in humans else nearest[s] for s in sources))
        spoken_for = set().union(*(nearest.get(node.id, ()) for node in needy))
        approvers = {}
        for node in needy:
            group = ancestry.group(nearest.get(node.id, set()) | (humans - spoken_for))
            before = ancestry.before(node.id, group)
            approvers[node.id] = [each for each in before if not unknown_at(each, node, ancestry)]
        return _unshared(approvers, graph) if self.is_running else approvers

    def _approval(self, human: str, node: nodes.Node) -> Term:
        slot = terms.Slot(up=0, writers=(human,), name=f"the answer at `{human}`")
        answer = terms.Member(of=slot, name="approved", optional=True)
        said_yes = Apply(function="==", items=(Apply(function="??", items=(answer, NO)), YES))
        # A writer on another branch must not have replaced what the person saw.
        others = (
            name for _, late in late_writers(human, node, self.place.ancestry) for name in late
        )
        return all_of((said_yes, *(negation(ended(name, 0, "ok")) for name in others)))

    def _called(
        self, tool: str, node: nodes.Node, is_wanted: bool | None, guard: nodes.Guard
    ) -> Term:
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


def _unshared(approvers: dict[str, list[str]], graph: nodes.Graph) -> dict[str, list[str]]:
    """Drop each approval that a call would newly share with another, as no proof rules that out."""
    shown = {
        human.id: {permit.node for permit in human.permits}
        for human in graph.nodes
        if isinstance(human, nodes.Human)
    }
    users = {h: shown[h] | {n for n, humans in approvers.items() if h in humans} for h in shown}
    return {
        name: [each for each in humans if name in shown[each] or users[each] == {name}]
        for name, humans in approvers.items()
    }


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


def _recalling(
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


def _needs_approval(node: nodes.Node) -> bool:
    return any(map(_wants_approval, node.guards))


def _groups_wanted(node: nodes.Node) -> Iterator[str]:
    for term in (each for guard in node.guards for each in terms.walk(guard.require.term)):
        match term:
            case Apply(function="approved", items=(Const(value=str(group)),)):
                yield group


def _wants_approval(guard: nodes.Guard) -> bool:
    every = terms.walk(guard.require.term)
    return any(isinstance(term, Apply) and term.function == "approved" for term in every)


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
