"""HUMAN: a request that carries all that is needed to show it and to judge its answer."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

from lattice.contracts.effects import (
    REPEAT,
    AskPerson,
    Assignment,
    Correction,
    Failure,
    GatedCalls,
    QuestionContext,
)
from lattice.contracts.outcomes import Outcome
from lattice.interpreter.llm.confidence import shortfall, threshold, too_unsure
from lattice.interpreter.scope import LEFT_OUT, SKIPPED, UNKNOWN, NotKnown, Scope
from lattice.interpreter.step import Step, Work
from lattice.lir.expressions import Expression, terms
from lattice.lir.expressions.evaluator import Unset
from lattice.lir.expressions.functions import EvaluationError, text_of
from lattice.lir.ladder import DEFAULT_MIN_CONFIDENCE
from lattice.lir.nodes import AnyLlmNode, Choose, Human, LlmNode, Node, ToolCall, Write
from lattice.lir.schema import summarise
from lattice.lir.values import Json, as_text


def ask_person(node: Human, step: Step, gates: GatedCalls | None) -> Work[Outcome]:
    ask = text_of(step.evaluate(node.ask))
    context = _context(node, step)
    checks = detached(node.checks, step.scope)
    assignment = _assignment(node, step)
    question = AskPerson(
        ask, node.result, checks, node.timeout, context, gates, assignment, node.remind
    )
    while not isinstance(answer := (yield question), Failure):
        # A process that lacks the node's Python type may have taken the answer.
        if not (broken := (yield from step.broken_rules(node.python_type, answer.value))):
            return Outcome.ok(answer.value)
        again = f"{ask}\nThe last answer was not valid: {summarise(broken)}"
        question = replace(question, ask=again, gates=None)
    return LEFT_OUT if answer.code == REPEAT else Outcome.failed(answer.code, answer.message)


def check_assignee(node: Human, step: Step) -> Work[Outcome]:
    """For a dry run: fail as a real one would if nobody could answer. The answer stays unknown."""
    with suppress(NotKnown, EvaluationError):
        answer = yield AskPerson("", {}, [], assignment=_assignment(node, step))
        if isinstance(answer, Failure):
            return Outcome.failed(answer.code, answer.message)
    return UNKNOWN


def correction_question(node: AnyLlmNode, scope: Scope, ask: str | None = None) -> AskPerson:
    """Build what a HUMAN node that `corrects` this one would ask, for a workflow that has none."""
    shown, confidence = _correction(node, scope), scope.outcomes.get(node.id, SKIPPED).confidence
    # The journal keeps no `details`, from which the reason is put in plain words.
    if shown.code == "unsure" and too_unsure(node, confidence, DEFAULT_MIN_CONFIDENCE):
        needed = threshold(node, DEFAULT_MIN_CONFIDENCE)
        shown = replace(shown, details=shortfall(confidence, needed))
    context = QuestionContext([], scope.evaluate(node.input), True, shown)
    ask = ask or shown.instruction or f"Check the answer of `{node.id}`."
    return AskPerson(ask, node.result, detached(node.checks, scope), None, context)


def detached(checks: tuple[Expression, ...], scope: Scope) -> list[Json]:
    """Replace each read in the checks with its value, so that they can be tested with no run."""

    def detach(term: terms.Term) -> terms.Term:
        root = term
        while isinstance(root, terms.Member):
            root = root.of
        if not isinstance(root, terms.Read):
            return terms.map_children(term, detach)
        try:
            return terms.literal(scope.evaluate(Expression(text="", term=term)))
        except Unset:  # Reading this is unset too.
            return terms.Member(of=terms.Const(value=None), name="value")

    return [
        Expression(text=check.text, term=detach(check.term)).model_dump(mode="json")
        for check in checks
    ]


def _assignment(node: Human, step: Step) -> Assignment | None:
    """Say who may answer. The driver fails the question if the name stands for nobody."""
    if node.assignee is None:
        return None
    name = as_text(step.evaluate(node.assignee))
    among = {*filter(None, [node.among]), *node.groups_counted(name)}
    return Assignment(name, tuple(sorted(among)), node.approvals)


def _context(node: Human, step: Step) -> QuestionContext:
    context = QuestionContext(_permits(node, step))
    if "/" in step.path:  # Show what the body was given. The run's own input is in the journal.
        context = replace(context, input=step.scope.read(terms.Bound(up=0)), has_input=True)
    if node.corrects is None:
        return context
    corrected = step.scope.graph.by_id[node.corrects]
    with suppress(EvaluationError):  # This may be the very reason why the node failed.
        if isinstance(corrected, LlmNode | ToolCall):
            given = corrected.input if isinstance(corrected, LlmNode) else corrected.args
            context = replace(context, input=step.evaluate(given), has_input=True)
    return replace(context, correction=_correction(corrected, step.scope))


def _permits(node: Human, step: Step) -> list[dict[str, Json]]:
    permits = []
    for permit in node.permits:
        # Arguments with no value on this path belong to a call that this path cannot make.
        with suppress(EvaluationError):
            permits.append({"tool": permit.tool, "args": step.evaluate(permit.args)})
    return permits


def _correction(corrected: Node, scope: Scope) -> Correction:
    outcome = scope.outcomes.get(corrected.id, SKIPPED)
    has_candidate = outcome.value is not None or outcome.ending in ("ok", "unsure")
    shown = Correction(
        corrected.id,
        outcome.message,
        outcome.value,
        has_candidate,
        code=outcome.code,
        details=outcome.details,
        field_confidences=outcome.field_confidences,
    )
    if isinstance(corrected, LlmNode) and corrected.instruction:
        with suppress(EvaluationError):  # This may be the very reason why the node failed.
            shown = replace(shown, instruction=text_of(scope.evaluate(corrected.instruction)))
    if isinstance(corrected, Choose):
        return replace(shown, options=_options(corrected, scope), id_field=corrected.id_field)
    return replace(shown, max_words=corrected.max_words) if isinstance(corrected, Write) else shown


def _options(node: Choose, scope: Scope) -> list[Json]:
    """Those that an id tells apart. With none, and no `allow_none`, no answer could be valid."""
    offered = scope.evaluate(node.options)
    items = offered if isinstance(offered, list) else []
    named = [each for each in items if isinstance(each, dict) and node.id_field in each]
    counts = Counter(as_text(each[node.id_field]) for each in named)
    options = [each for each in named if counts[as_text(each[node.id_field])] == 1]
    if not options and not node.allow_none:
        raise EvaluationError(f"`{node.options.text}` offers nothing for a person to choose")
    return options
