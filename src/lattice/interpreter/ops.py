"""Runs one node: its policies first, then its op, then its checks."""

from collections.abc import Generator, Iterable
from typing import Any, TypeAlias, assert_never

from lattice.contracts.effects import Effect
from lattice.contracts.outcomes import Outcome
from lattice.interpreter import data_ops, nesting_ops
from lattice.interpreter.agent_op import run_agent
from lattice.interpreter.gated_calls import gated_calls
from lattice.interpreter.human_op import ask_person
from lattice.interpreter.llm import run_llm
from lattice.interpreter.scope import LEFT_OUT
from lattice.interpreter.step import Step, Work
from lattice.interpreter.tool_op import call_tool, prepare_call
from lattice.interpreter.wait_op import wait
from lattice.lir import nodes
from lattice.lir.expressions.functions import EvaluationError, text_of
from lattice.lir.expressions.terms import ARGUMENTS
from lattice.lir.schema import details_of, summarise, with_defaults
from lattice.lir.values import Json, preview

NodeWork: TypeAlias = Generator[Effect | nesting_ops.RunBodies, Any, Outcome]


def run_node(node: nodes.Node, step: Step) -> NodeWork:
    if node.id in step.scope.tentative:
        return LEFT_OUT
    try:
        if node.guards and (refused := refusal(node.guards, node, step)):
            return refused
        if isinstance(node, nodes.Calling):
            return (yield from call_tool(node, step, prepare_call(node, step)))
        if isinstance(node, nodes.AnyLlmNode):
            return (yield from _typed((yield from run_llm(node, step)), node, step))
        if isinstance(node, nodes.Human):
            return (yield from ask_person(node, step, gated_calls(node, step)))
        if isinstance(node, nodes.Wait):
            return (yield from wait(node, step))
        return _checked((yield from _compute(node, step)), node, step)
    except EvaluationError as error:
        return Outcome.failed(error.code, error.message)


def _compute(
    node: nodes.Pack | nodes.Merge | nodes.Switch | nodes.Fail | nodes.Nesting, step: Step
) -> NodeWork:
    match node:
        case nodes.Pack():
            return Outcome.ok(data_ops.pack(node, step))
        case nodes.Merge():
            return Outcome.ok(data_ops.merge(node, step))
        case nodes.Switch():
            return Outcome.ok(step.evaluate(node.value))
        case nodes.Fail():
            return Outcome.failed("rejected", text_of(step.evaluate(node.message)))
        case nodes.Map():
            return (yield from nesting_ops.run_map(node, step))
        case nodes.Loop():
            return (yield from nesting_ops.run_loop(node, step))
        case nodes.AgentRun():
            return (yield from _typed((yield from run_agent(node, step)), node, step))
        case nodes.Call():
            return (yield from nesting_ops.run_call(node, step))
        case _:
            assert_never(node)


def refusal(guards: Iterable[nodes.Guard], node: nodes.Node, step: Step) -> Outcome | None:
    """Return how the node fails if one of these guards does not hold, or has no value."""
    args: Json = None
    try:
        if isinstance(node, nodes.Calling):
            signature = step.program.signature_of(node)
            args = with_defaults(prepare_call(node, step).args, signature.arguments)
        for guard in guards:
            if not step.holds(guard.require, {ARGUMENTS: args}):
                given = "" if args is None else f" for {preview(args, 200)}"
                problem = f"`{guard.require.text}` does not hold{given}"
                return Outcome.failed(guard.code, f"policy `{guard.policy}` forbids it: {problem}")
    except EvaluationError as error:
        return Outcome.failed(error.code, error.message)
    return None


def _typed(outcome: Outcome, node: nodes.Node, step: Step) -> Work[Outcome]:
    """Fail a result that breaks its Python type's rules, whichever way it was reached."""
    if outcome.ending == "ok" and (
        broken := (yield from step.broken_rules(node.python_type, outcome.value))
    ):
        return Outcome.failed("invalid", summarise(broken), outcome.value, details_of(broken))
    return outcome


def _checked(outcome: Outcome, node: nodes.Node, step: Step) -> Outcome:
    if outcome.ending == "ok" and node.checks:
        return step.check_failure(node.checks, outcome.value) or outcome
    return outcome
