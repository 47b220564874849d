"""MAP, LOOP and CALL: the ops that run a graph in a scope of its own."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from lattice.contracts.effects import Effect
from lattice.contracts.outcomes import Outcome
from lattice.interpreter.step import Step
from lattice.lir.expressions.functions import listed
from lattice.lir.expressions.terms import CANDIDATE, PREVIOUS, ROUND
from lattice.lir.nodes import Call, Graph, Loop, Map
from lattice.lir.python_rules import PYTHON_TYPE
from lattice.lir.schema import summarise, with_defaults
from lattice.lir.values import Json


@dataclass(frozen=True, slots=True)
class RunBodies:
    """Asks the machine to run `graph` once for each binding, numbered from `first`.

    It is answered with their outcomes in order, or with the one outcome that ends the node.
    """

    graph: Graph
    bindings: Sequence[Json]
    first: int = 0
    concurrency: int = 1
    tolerant: bool = False


Nested: TypeAlias = Generator[RunBodies | Effect, Any, Outcome]


def run_map(node: Map, step: Step) -> Nested:
    items = listed(step.evaluate(node.over))
    if len(items) > node.max_items:
        problem = f"`{node.over.text}` has {len(items)} items, but max_items is {node.max_items}"
        return Outcome.failed("too_many_items", problem)
    ended: list[Outcome] | Outcome = yield RunBodies(
        node.body, items, 0, node.concurrency, node.on_error != "fail"
    )
    if isinstance(ended, Outcome):
        return ended
    kept = (each for each in ended if each.ending == "ok" or node.on_error == "keep")
    return Outcome.ok([each.value if each.ending == "ok" else None for each in kept])


def run_loop(node: Loop, step: Step) -> Nested:
    value = step.evaluate(node.start)
    for index in range(node.max_rounds):
        ended: list[Outcome] | Outcome = yield RunBodies(node.body, [value], index)
        if isinstance(ended, Outcome):
            return ended
        previous, value = value, ended[0].value
        if step.holds(node.until, {CANDIDATE: value, PREVIOUS: previous, ROUND: index}):
            return Outcome.ok(value)
    problem = f"`{node.until.text}` did not hold within {node.max_rounds} rounds"
    return Outcome("unsure", value, "max_rounds", problem)


def run_call(node: Call, step: Step) -> Nested:
    given = with_defaults(step.evaluate(node.input), node.input_schema)
    violations = node.input_validator.violations(given) or (
        yield from step.broken_rules(node.input_schema.get(PYTHON_TYPE), given)
    )
    if violations:
        problem = f"the input does not fit `{node.workflow}`: {summarise(violations)}"
        return Outcome.failed("invalid_input", problem)
    ended: list[Outcome] | Outcome = yield RunBodies(node.body, [given])
    return ended if isinstance(ended, Outcome) else ended[0]
