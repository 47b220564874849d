"""A dry run: it reads and asks models as usual, and lists the calls that would change something.

The result of such a call, of a question or of an event is not made up. It is unknown, and so
is whatever reads it; an edge whose condition is unknown leads to nodes that only *might* run.
"""

from contextlib import suppress

from lattice.contracts.events import WouldCall
from lattice.contracts.outcomes import Outcome
from lattice.interpreter.gated_calls import effect_of, effects_of
from lattice.interpreter.human_op import check_assignee
from lattice.interpreter.ops import NodeWork, refusal, run_node
from lattice.interpreter.scope import UNKNOWN, NotKnown
from lattice.interpreter.step import Step
from lattice.interpreter.tool_op import prepare_call
from lattice.interpreter.wait_op import timer_of
from lattice.lir import nodes
from lattice.lir.expressions.functions import EvaluationError
from lattice.lir.traits import TRAITS


def dry_run_node(node: nodes.Node, step: Step) -> NodeWork:
    """Run a node that changes nothing. For any other, list the calls that it would make."""
    certain = node.id not in step.scope.tentative
    if certain and isinstance(node, nodes.Wait) and node.event is None:
        return _without_waiting(node, step)
    if certain and isinstance(node, nodes.Human) and node.assignee:
        return (yield from check_assignee(node, step))
    if certain and not effect_of(node, step.program) and not TRAITS[node.op].suspends:
        try:
            return (yield from run_node(node, step))
        except NotKnown as unknown:
            if not unknown.args:  # Its bodies ran, and have listed their own calls.
                return UNKNOWN
    return _list_calls(node, step, certain)


def _without_waiting(timer: nodes.Wait, step: Step) -> Outcome:
    """End a timer at once. Its result is known even if its time is not."""
    try:
        with suppress(NotKnown):
            if refused := refusal(timer.guards, timer, step):
                return refused
            timer_of(timer, step)
    except EvaluationError as error:
        return Outcome.failed(error.code, error.message)
    return Outcome.ok(None)


def _list_calls(node: nodes.Node, step: Step, certain: bool) -> Outcome:
    if isinstance(node, nodes.Nesting):
        for inner in effects_of(node, step.program):
            step.note(WouldCall(inner, None, is_certain=False))
    elif name := effect_of(node, step.program):
        args = key = None
        with suppress(NotKnown, EvaluationError):
            assert isinstance(node, nodes.Calling)
            call = prepare_call(node, step)
            args, key = call.args, call.key
        step.note(WouldCall(name, args, certain, key))
    return UNKNOWN
