"""WAIT: suspends its step until a time has come, or a signal has delivered an event."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from lattice.contracts.effects import AwaitEvent, AwaitTime, Failure
from lattice.contracts.events import Warned
from lattice.contracts.outcomes import Outcome
from lattice.interpreter.human_op import detached
from lattice.interpreter.step import Step, Work
from lattice.lir import nodes, waits
from lattice.lir.expressions import Expression
from lattice.lir.expressions.functions import EvaluationError
from lattice.lir.schema import summarise
from lattice.lir.values import Json

_T = TypeVar("_T")


def wait(node: nodes.Wait, step: Step) -> Work[Outcome]:
    if node.event is None or node.key is None:
        yield timer_of(node, step)
        return Outcome.ok(None)
    key = _read("key", node.key, waits.name_text, step)
    wanted = AwaitEvent(
        node.event, key, node.result, detached(node.checks, step.scope), node.timeout
    )
    while not isinstance(answer := (yield wanted), Failure):
        # The sender knows only the schema, so the rules of a Python type are tested here.
        if not (broken := (yield from step.broken_rules(node.python_type, answer.value))):
            return Outcome.ok(answer.value)
        step.note(Warned(f"the event is not valid, so the step waits again: {summarise(broken)}"))
    return Outcome.failed(answer.code, answer.message)


def timer_of(node: nodes.Wait, step: Step) -> AwaitTime:
    """Evaluate a WAIT's `for` or `until`."""
    if node.duration is not None:
        return AwaitTime(timeout=_read("for", node.duration, waits.seconds_of, step))
    assert node.time is not None
    in_zone = partial(waits.instant_of, timezone=node.timezone)
    return AwaitTime(until=_read("until", node.time, in_zone, step))


def _read(key: str, expression: Expression, read: Callable[[Json], _T], step: Step) -> _T:
    value = step.evaluate(expression)
    try:
        return read(value)
    except ValueError as error:
        raise EvaluationError(f"`{key}` {error}") from None
