"""Executes MAP, LOOP and CALL symbolically.

A proof runs a MAP's body once, for an item that could be any. It follows a short LOOP round by
round, and for a longer one adds a round that could be any.
"""

from collections.abc import Callable
from typing import TypeAlias

from lattice.lir import nodes
from lattice.lir.expressions.terms import CANDIDATE, PREVIOUS, ROUND
from lattice.verify import lists, logic
from lattice.verify.evaluation import Evaluation
from lattice.verify.logic import FALSE, TRUE, ZERO, Formula, const
from lattice.verify.operators import listed
from lattice.verify.ops import SymbolicResult, claim_fit
from lattice.verify.reshaping import with_defaults
from lattice.verify.runs import SymbolicScope, Visit
from lattice.verify.unknowns import unknown
from lattice.verify.values import (
    NULL,
    Entry,
    Items,
    Memo,
    Part,
    Value,
    choice,
    first_of,
    listing,
    record,
    scalar,
)

Run: TypeAlias = Callable[[SymbolicScope], SymbolicScope]

_UNROLLED_STEPS = 60


def perform(visit: Visit, node: nodes.Nesting, evaluation: Evaluation, run: Run) -> SymbolicResult:
    bodies = _Bodies(visit, node, evaluation, run)
    match node:
        case nodes.Map():
            return SymbolicResult(_map(bodies, node))
        case nodes.Loop() if visit.scope.is_in_agent:
            return _any_round(bodies, node)
        case nodes.Loop():
            return _loop(bodies, node)
        case nodes.AgentRun():
            return _agent(bodies, node)
    visit.args = with_defaults(evaluation.value(node.input.term, {}), node.input_schema)
    visit.repeats = 1
    claim_fit(visit, node.input_schema, evaluation)
    callee = bodies.enter(visit.args, evaluation.fine, ZERO)
    evaluation.need(callee.success)
    return SymbolicResult(callee.output)


class _Bodies:
    """Executes the body of one MAP, LOOP or CALL."""

    def __init__(self, visit: Visit, node: nodes.Nesting, evaluation: Evaluation, run: Run) -> None:
        self.visit, self.evaluation = visit, evaluation
        self._graph, self._run = node.body, run

    def enter(self, bound: Value, when: Formula, index: Formula) -> SymbolicScope:
        """Execute the body, and keep its claims to be proved."""
        scope = self._scope(bound, when, index)
        scope.claims = self.visit.scope.claims
        self.visit.bodies.append(scope)
        return self._run(scope)

    def consult(self, bound: Value, index: Formula) -> SymbolicScope:
        """Execute the body only to learn its output, and drop its claims."""
        return self._run(self._scope(bound, TRUE, index))

    def _scope(self, bound: Value, when: Formula, index: Formula) -> SymbolicScope:
        visit = self.visit
        return SymbolicScope(
            visit.scope.runs, self._graph, bound, visit.context & when, visit, index
        )


def _agent(bodies: _Bodies, node: nodes.AgentRun) -> SymbolicResult:
    """Treat an agent's output as any value of its schema. A proof also executes its body."""
    visit, evaluation = bodies.visit, bodies.evaluation
    visit.args, visit.repeats = record({"task": evaluation.value(node.input.term, {})}), 1
    if evaluation.width is None:
        bodies.enter(unknown(node.input_schema, None), evaluation.fine, ZERO)
    is_unsure = logic.free_choice() if evaluation.width is None else FALSE
    return SymbolicResult(unknown(node.result, evaluation.width), is_unsure, is_answer=True)


def _any_round(bodies: _Bodies, node: nodes.Loop) -> SymbolicResult:
    """Execute one arbitrary round: no proof about an agent depends on the round before."""
    bodies.visit.repeats, index = node.max_rounds, _between(0, node.max_rounds - 1)
    bodies.enter(unknown(node.carried, None), bodies.evaluation.fine, index)
    return SymbolicResult(unknown(node.result, None), logic.free_choice())


def _between(least: int, most: int) -> Formula:
    return unknown({"type": "integer", "minimum": least, "maximum": most}, None).scalar("number")


def _map(bodies: _Bodies, node: nodes.Map) -> Value:
    evaluation = bodies.evaluation
    parts = listed(evaluation, evaluation.value(node.over.term, {}))
    most = lists.most_of(parts)
    bodies.visit.repeats = node.max_items if most is None else min(most, node.max_items)
    if most != bodies.visit.repeats:
        evaluation.need(logic.at_most(lists.size_of(parts), const(node.max_items)))
    started, place, results = evaluation.fine, ZERO, list[Part]()
    for part in parts:
        if isinstance(part, Entry):
            scope = bodies.enter(part.value, started & part.present, place)
            results.append(_collected(node, part.present, scope))
            if node.on_error == "fail":
                evaluation.need(part.present.implies(scope.success))
        else:
            results.append(_map_items(bodies, node, part, started))
        place = logic.plus(place, part.size)
    return listing(results)


def _map_items(bodies: _Bodies, node: nodes.Map, items: Items, started: Formula) -> Part:
    present, item = lists.any_item(items)
    bodies.enter(item, started & present, _between(0, node.max_items - 1))
    scopes = Memo(lambda entry: bodies.consult(entry.value, _between(0, node.max_items - 1)))
    if node.on_error == "fail":
        bodies.evaluation.need(~lists.some_probe(items, lambda e: e.present & ~scopes[e].success))
    return lists.changed(
        items,
        lambda entry: _collected(node, entry.present, scopes[entry]),
        filters=node.on_error == "skip",
    )


def _collected(node: nodes.Map, present: Formula, scope: SymbolicScope) -> Entry:
    if node.on_error == "keep":
        return Entry(present, choice(scope.success, scope.output, NULL))
    return Entry(present & scope.success, scope.output)


def _loop(bodies: _Bodies, node: nodes.Loop) -> SymbolicResult:
    visit, evaluation = bodies.visit, bodies.evaluation
    value, visit.repeats = evaluation.value(node.start.term, {}), node.max_rounds
    goes_on, endings = evaluation.fine, list[Entry]()

    def is_done(scope: SymbolicScope) -> tuple[Formula, Formula]:
        test = evaluation.fresh()
        names = {CANDIDATE: scope.output, PREVIOUS: scope.bound, ROUND: scalar(scope.index or ZERO)}
        holds = test.truth(node.until.term, names)
        visit.scope.claim_reads(visit, scope.success, test)
        return scope.success & test.fine & holds, scope.success & test.fine & ~holds

    rounds = _rounds_to_follow(node, evaluation.width)
    for index in range(rounds):
        scope = bodies.enter(value, goes_on, const(index))
        done, goes_on = is_done(scope)
        endings.append(Entry(done, value := scope.output))
    ran_out = goes_on if rounds == node.max_rounds else FALSE
    if rounds < node.max_rounds and evaluation.width is None:
        before = bodies.consult(
            unknown(node.carried, None), _between(rounds - 1, node.max_rounds - 2)
        )
        index_of_any = _between(rounds, node.max_rounds - 1)
        scope = bodies.enter(before.output, goes_on & is_done(before)[1], index_of_any)
        done, ran_out = is_done(scope)
        endings.append(Entry(done, value := scope.output))
    last = first_of([*endings, Entry(ran_out, value)])
    evaluation.need(last.present)
    return SymbolicResult(last.value, is_unsure=ran_out)


def _rounds_to_follow(node: nodes.Loop, width: int | None) -> int:
    is_flat = not any(isinstance(each, nodes.Nesting) for each in node.body.nodes)
    if is_flat and node.max_rounds * max(len(node.body.nodes), 3) <= _UNROLLED_STEPS:
        return node.max_rounds
    return min(node.max_rounds, width or 1)
