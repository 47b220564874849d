"""Rewrites `approved()`, `generated()` and `called()` as plain terms over the run's state.

The interpreter then tests, and the verifier proves, one and the same condition. An approval
counts for a call only if its request can show that call, so this also fills in `Human.permits`.
It counts as a group's only if nobody else may answer, which `Human.counted_as` holds it to.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from lattice.compiler.linking.assignees import (
    assigned_by_policy,
    is_assigned_within,
    names_counted_as,
)
from lattice.compiler.linking.called import CallTests, forbids_repeat, recalling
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


@dataclass
class _Resolver:
    """Rewrites the guards of one graph."""

    place: Place
    findings: list[Diagnostic]
    is_single_use: Callable[[str], bool]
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
                changes |= recalling(node, body, inside.recalls)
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
                    tests = CallTests(
                        self.place, self.findings, self.is_single_use, self.is_running
                    )
                    return tests.term(tool, node, is_wanted, guard)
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
