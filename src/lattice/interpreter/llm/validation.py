"""Validation, always local: the schema, quotes, membership, and then the node's checks."""

from collections.abc import Sequence
from dataclasses import replace

from lattice.interpreter.llm import repair, splitting
from lattice.interpreter.llm.forms import Form
from lattice.interpreter.llm.shapes import ConvertedReply
from lattice.interpreter.step import Step, Work
from lattice.lir.nodes import Extract
from lattice.lir.schema import QUOTE, Violation, schema_at, with_defaults
from lattice.lir.values import Json, Path, preview
from lattice.text.quoting import SourceText

_WHOLE_ANSWER_KEYWORDS = frozenset({"required", "minItems", "contains", "minProperties"})
_EXACT_VALUE_KEYWORDS = frozenset({QUOTE, "enum", "pattern", "format"})


def validate_part(
    form: Form[Json], draft: Json, source: SourceText, *, is_part: bool
) -> ConvertedReply:
    """Convert one part's draft to a result, and check it against the schema."""
    reading = form.read(draft, source)
    told = [each.path for each in (*reading.problems, *reading.ambiguities)]
    for violation in form.node.validator.violations(reading.value):
        path = violation.path
        in_item = any(isinstance(step, int) for step in path)
        if is_part and not in_item and violation.keyword in _WHOLE_ANSWER_KEYWORDS:
            continue
        if not any(path[:length] in told for length in range(len(path) + 1)):
            reading.problems.append(violation)
    return reading


def validate_whole(
    form: Form[Json], readings: Sequence[ConvertedReply], step: Step
) -> ConvertedReply:
    """Join the valid parts, fill in defaults, and apply the schema and the node's checks."""
    whole = ConvertedReply(
        readings[0].value, ambiguities=[one for each in readings for one in each.ambiguities]
    )
    if len(readings) > 1:
        ties: dict[Path, list[Json]] = {}
        whole.value = splitting.join([each.value for each in readings], ties)
        for path, rivals in ties.items():
            _break_tie(form, whole, path, rivals, step)
    if isinstance(form.node, Extract):
        whole.value = with_defaults(whole.value, form.node.result)
    if not whole.ambiguities:
        whole.problems = form.node.validator.violations(whole.value)
    if not whole.problems and not whole.ambiguities:
        whole.problems = _broken_checks(form, whole.value, step)
    return whole


def apply_python_rules(form: Form[Json], whole: ConvertedReply, step: Step) -> Work[None]:
    """Add the problems that the node's Python type finds in an answer that is otherwise valid."""
    if not whole.problems and not whole.ambiguities:
        whole.problems = yield from step.broken_rules(form.node.python_type, whole.value)


def _break_tie(
    form: Form[Json], whole: ConvertedReply, path: Path, rivals: list[Json], step: Step
) -> None:
    """Pick the rival value that breaks the fewest checks. A tie of exact values is ambiguous."""
    trials = [splitting.with_value(whole.value, path, rival) for rival in rivals]
    faults = [len(step.broken_checks(form.node.checks, trial)) for trial in trials]
    whole.value = trials[faults.index(min(faults))]
    schema = schema_at(form.marked, path)
    is_prose = isinstance(rivals[0], str) and _EXACT_VALUE_KEYWORDS.isdisjoint(schema)
    if faults.count(min(faults)) > 1 and not is_prose:
        message = f"parts of the text disagree: {preview(rivals)}"
        whole.ambiguities.append(Violation(path, "conflict", message))


def _broken_checks(form: Form[Json], value: Json, step: Step) -> list[Violation]:
    problems = []
    for check, problem in step.broken_checks(form.node.checks, value):
        paths = repair.fields_read(check) if form.has_fields else [()]
        problems += [replace(problem, path=path) for path in paths]
    return problems
