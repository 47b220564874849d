"""Finds the calls that change something: those of a node, and those that wait for an approval."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from lattice.contracts.effects import CallTool, GatedCalls
from lattice.contracts.outcomes import Outcome
from lattice.interpreter import data_ops
from lattice.interpreter.scope import UNKNOWN, NotKnown
from lattice.interpreter.step import Step
from lattice.interpreter.tool_op import prepare_call
from lattice.lir import nodes
from lattice.lir.expressions.functions import EvaluationError
from lattice.lir.program import Program


def effect_of(node: nodes.Node, program: Program) -> str | None:
    """Return the name of what the node calls, unless that only reads."""
    if isinstance(node, nodes.Calling) and program.signature_of(node).effect != "read":
        return node.callee
    return None


def effects_of(node: nodes.Node, program: Program) -> Iterator[str]:
    """Yield the tools and agents that change something and that the node or its body calls."""
    inside = (each for _, each in node.body.walk()) if isinstance(node, nodes.Nesting) else [node]
    return filter(None, (effect_of(each, program) for each in inside))


def gated_calls(question: nodes.Human, step: Step) -> GatedCalls | None:
    """Follow the edges as if an approval were given, and return the calls on that path."""
    if question.corrects or "approved" not in question.result.get("properties", {}):
        return None
    trial, prefix = replace(step, scope=step.scope.copy()), step.path.removesuffix(question.id)
    known: dict[str, CallTool] = {}
    has_others = bool(prefix)  # A body's output may decide on calls outside it.
    try:
        trial.scope.settle(question, Outcome.ok({"approved": True}))
        while trial.scope.ready:
            node, outcome = trial.scope.ready.popleft(), UNKNOWN
            with suppress(NotKnown, EvaluationError):
                if isinstance(node, nodes.Calling) and effect_of(node, step.program):
                    known[prefix + node.id] = prepare_call(node, trial)
                elif isinstance(node, nodes.Pack):
                    outcome = Outcome.ok(data_ops.pack(node, trial))
                elif isinstance(node, nodes.Switch):
                    outcome = Outcome.ok(trial.evaluate(node.value))
            has_others |= prefix + node.id not in known and any(effects_of(node, step.program))
            trial.scope.settle(node, outcome)
    except EvaluationError:
        return None
    # A join may still be waiting for a branch beside this one.
    open_nodes = (node for node in trial.scope.graph.nodes if node.id not in trial.scope.outcomes)
    has_others |= any(any(effects_of(node, step.program)) for node in open_nodes)
    return GatedCalls(known, has_others)
