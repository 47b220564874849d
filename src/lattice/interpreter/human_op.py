"""HUMAN: a request that carries all that is needed to show it and to judge its answer."""

from contextlib import suppress

from lattice.contracts.effects import AskPerson, Failure
from lattice.contracts.outcomes import Outcome
from lattice.interpreter.scope import SKIPPED
from lattice.interpreter.step import Step, Work
from lattice.lir.expressions import Expression, terms
from lattice.lir.expressions.evaluator import Unset
from lattice.lir.expressions.functions import EvaluationError, text_of
from lattice.lir.nodes import Choose, Human, LlmNode
from lattice.lir.values import Json

_UNSET = terms.Member(of=terms.Const(value=None), name="value")


def ask_person(node: Human, step: Step) -> Work[Outcome]:
    ask = text_of(step.evaluate(node.ask))
    context = _permits(node, step) | _correction(node, step)
    answer = yield AskPerson(ask, node.result, detached(node.checks, step), node.timeout, context)
    if isinstance(answer, Failure):
        return Outcome.failed(answer.code, answer.message)
    return Outcome.ok(answer.value)


def detached(checks: tuple[Expression, ...], step: Step) -> list[Json]:
    """The checks with each read of the run's state replaced by its value."""

    def detach(term: terms.Term) -> terms.Term:
        root = term
        while isinstance(root, terms.Member):
            root = root.of
        if not isinstance(root, terms.Read):
            return terms.map_children(term, detach)
        try:
            return terms.literal(step.evaluate(Expression(text="", term=term)))
        except Unset:
            return _UNSET

    return [
        Expression(text=check.text, term=detach(check.term)).model_dump(mode="json")
        for check in checks
    ]


def _permits(node: Human, step: Step) -> dict[str, Json]:
    permits = []
    for permit in node.permits:
        # Arguments with no value on this path belong to a call that this path cannot make.
        with suppress(EvaluationError):
            permits.append({"tool": permit.tool, "args": step.evaluate(permit.args)})
    return {"permits": permits} if permits else {}


def _correction(node: Human, step: Step) -> dict[str, Json]:
    if node.corrects is None:
        return {}
    corrected = step.scope.graph.by_id[node.corrects]
    outcome = step.scope.outcomes.get(node.corrects, SKIPPED)
    shown = {"corrects": node.corrects, "candidate": outcome.value, "reason": outcome.message}
    with suppress(EvaluationError):
        if isinstance(corrected, LlmNode):
            shown["input"] = step.evaluate(corrected.input)
        if isinstance(corrected, Choose):
            shown |= {"options": step.evaluate(corrected.options), "id": corrected.id_field}
    return shown
