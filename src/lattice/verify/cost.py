"""Computes the worst case. Guarantee: no run spends more.

Nodes that run under the same condition form a branch, and a branch that implies another lies within
it. A branch costs its own nodes and the dearest set of inner branches that can all run.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, NamedTuple, TypeAlias

from lattice.lir import bounds, nodes
from lattice.lir.program import Catalogue, Program
from lattice.lir.values import model_nanos
from lattice.verify.bits import places
from lattice.verify.logic import FALSE, TRUE, Formula, Undecided
from lattice.verify.runs import SymbolicScope, Visit
from lattice.verify.values import Memo

Unit: TypeAlias = Literal["nanos", "tokens"]

_SOLVED_PAIRS = 16
"""Each branch is compared by its shape with all the others, and by a solver with this many."""
_LARGEST_SEARCH = 16


class Charge(NamedTuple):
    """At most `calls` calls to a model, tool or agent, each within these amounts."""

    to: str
    calls: int
    nanos: int | None
    """None where the price is not known."""
    tokens: int


def charges(node: nodes.Node, program: Program, catalogue: Catalogue) -> list[Charge]:
    if isinstance(node, nodes.Calling):
        nanos = program.signature_of(node).max_nanos
        return [Charge(node.callee, node.retry.attempts, nanos, 0)] if nanos else []
    if not isinstance(node, nodes.LlmNode):
        return []
    by_model: dict[str, Charge] = {}
    for bound in bounds.worst_case(node, program):
        price, sizes = catalogue.prices.get(bound.model), (bound.input_tokens, bound.output_tokens)
        rates = price.usd_per_mtok if price else None
        each = rates and model_nanos(rates, *sizes)
        name = price.model if price else bound.model
        tokens = min(sum(sizes), (price and price.call_tokens) or sum(sizes))
        # An escalation that would reach the same model again is skipped.
        by_model.setdefault(name, Charge(name, bound.calls, each, tokens))
    return list(by_model.values())


@dataclass(slots=True, eq=False)
class _CostBranch:
    """The nodes that run under one condition, and the branches that imply it."""

    ran: Formula
    outer: "_CostBranch | None"
    visits: list[Visit] = field(default_factory=list)
    inner: list["_CostBranch"] = field(default_factory=list)
    worst: int = 0
    dearest: list["_CostBranch"] = field(default_factory=list)


class CostBound:
    """An upper bound on cost, in money or in tokens. An unknown price counts as nothing here."""

    def __init__(self, charged: dict[str, list[Charge]], unit: Unit) -> None:
        self._charged, self._unit = charged, unit
        self._roots: Memo[_CostBranch] = Memo(self._add_up)
        self.by_path: dict[str, int] = {}
        """Each node's worst case, bodies included."""

    def worst(self, scope: SymbolicScope) -> int:
        return self._roots[scope].worst

    def dearest_path(self, scope: SymbolicScope) -> list[Visit]:
        """List the nodes that cost something on the path of the worst case, dearest first."""
        branches = [self._roots[scope]]
        for branch in branches:
            branches += branch.dearest
        visits = (visit for branch in branches for visit in branch.visits)
        return sorted(filter(self.of, visits), key=self.of, reverse=True)

    def of(self, visit: Visit) -> int:
        if visit.bodies:
            return visit.repeats * max(map(self.worst, visit.bodies))
        return sum(
            each.calls * (getattr(each, self._unit) or 0) for each in self._charged[visit.path]
        )

    def _add_up(self, scope: SymbolicScope) -> _CostBranch:
        branches = _branches(scope)
        for branch in reversed(branches):
            costly = [each for each in branch.inner if each.worst]
            branch.dearest = costly
            if len(costly) > 1:
                branch.dearest = _dearest(costly, _exclusions(costly, branch, scope))
            branch.worst = sum(each.worst for each in branch.dearest)
            for visit in branch.visits:
                branch.worst += (amount := self.of(visit))
                self.by_path[visit.path] = max(amount, self.by_path.get(visit.path, 0))
        return branches[0]


def _branches(scope: SymbolicScope) -> list[_CostBranch]:
    """Group a scope's nodes into branches, each listed after the one that contains it."""
    branches, follows = {TRUE: _CostBranch(TRUE, None)}, scope.runs.prover.follows
    for visit in scope.visits.values():
        if visit.ran is FALSE:
            continue
        if visit.ran not in branches:
            outer = next(branches[each.ran] for each in visit.sources if each.ran is not FALSE)
            while outer.outer and not follows(visit.ran, outer.ran):
                outer = outer.outer
            outer.inner.append(branches.setdefault(visit.ran, _CostBranch(visit.ran, outer)))
        branches[visit.ran].visits.append(visit)
    return list(branches.values())


def _exclusions(branches: list[_CostBranch], outer: _CostBranch, scope: SymbolicScope) -> list[int]:
    """Return, for each branch, the set of branches that never run with it, as bits."""
    prover = scope.runs.prover
    excluded = list(prover.clashes({1 << n: each.ran for n, each in enumerate(branches)}).values())
    concerned: dict[Formula, int] = defaultdict(int)
    for place, branch in enumerate(branches):
        related = 0
        for variable in set(prover.concerns(branch.ran, outer.ran)):
            related |= concerned[variable]
            concerned[variable] |= 1 << place
        for other in islice(places(related & ~excluded[place]), _SOLVED_PAIRS):
            with suppress(Undecided):
                if prover.exclusive(branch.ran, branches[other].ran):
                    excluded[place] |= 1 << other
                    excluded[other] |= 1 << place
    return excluded


def _dearest(branches: list[_CostBranch], excluded: list[int]) -> list[_CostBranch]:
    """Find the dearest set of branches that can all run. A large problem gets an upper bound."""
    allowed = [~bits for bits in excluded]

    def weight(group: int) -> int:
        return sum(branches[place].worst for place in places(group))

    def best(group: int) -> int:
        if group & (group - 1) == 0:
            return group
        if len(independent := _components(group, excluded)) > 1:
            return sum(map(best, independent))
        if len(alternatives := _components(group, allowed)) > 1:
            return max(map(best, alternatives), key=weight)
        if group.bit_count() > _LARGEST_SEARCH:
            return group
        rest = group ^ 1 << (last := group.bit_length() - 1)
        return max(best(rest), best(rest & allowed[last]) | 1 << last, key=weight)

    return [branches[place] for place in places(best((1 << len(branches)) - 1))]


def _components(group: int, neighbours: list[int]) -> list[int]:
    components = []
    while group:
        found, edge = 0, group & -group
        while edge:
            found |= edge
            for place in places(edge):
                edge |= neighbours[place]
            edge &= group & ~found
        components.append(found)
        group ^= found
    return components
