"""Reads a node's `examples` into the program. Guarantee: each one fits the node."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lattice.compiler.lowering.context import NodeContext
from lattice.compiler.lowering.example_parts import InputFinder, answer_within, names_of_answer
from lattice.compiler.typechecking import types
from lattice.compiler.typechecking.types import Type
from lattice.compiler.typechecking.values import TypedExpression
from lattice.interpreter.llm.question import plain_text
from lattice.lir.diagnostics import Location
from lattice.lir.errors import FileError, LatticeError, suggest
from lattice.lir.expressions import terms
from lattice.lir.program import Example
from lattice.lir.schema import Schema, Validator, summarise, type_of
from lattice.lir.values import (
    Json,
    as_text,
    canonical,
    compact,
    digest,
    json_fault,
    path_text,
    preview,
)
from lattice.text.notation import is_locale
from lattice.text.quoted_fields import mark_quotes
from lattice.text.quoting import SourceText
from lattice.text.spans import quotations

_MAX_REPORTED = 10
_MAX_LISTED = 100
_MEND = "correct it, or remove the row"


class _Row(NamedTuple):
    """An example, with its line in the file."""

    line: int
    example: Example


class _Fault(NamedTuple):
    """Why an example cannot be used, and the fix."""

    message: str
    fix: str = _MEND
    is_mistake: bool = True
    """Otherwise the example may well be right, and is only of no use."""


def link_examples(
    context: NodeContext, given: TypedExpression, expected: Schema, quote: Sequence[str]
) -> str | None:
    """Embed the node's examples in the program, and return their key, or None if there are none."""
    compilation = context.site.compilation
    if compilation.findings.is_muted or (path := context.file("examples")) is None:
        return None
    rows: list[_Row] = []
    faults: list[tuple[int, _Fault]] = []
    for line, found in _examples(context, path, given, expected, quote):
        if isinstance(found, Example):
            rows.append(_Row(line, found))
        else:
            faults.append((line, found))
    _report(context, path, [each for each in faults if each[1].is_mistake])
    _report(context, path, [each for each in faults if not each[1].is_mistake])
    if faults and not rows:
        _suggest_a_field(context, given)
    if context.node.op != "LLM_WRITE":  # A text can be written in more than one good way.
        rows = _without_conflicts(context, path, rows)
    if not (lines := [_stored(row.example) for row in rows]):
        return None
    compilation.examples[key := digest(lines)] = tuple(lines)
    return key


def _report(context: NodeContext, path: Path, faults: list[tuple[int, _Fault]]) -> None:
    findings = context.site.findings
    for line, fault in faults[:_MAX_REPORTED]:
        report = findings.error if fault.is_mistake else findings.warning
        report("bad_example", fault.message, Location(str(path), line), fault.fix)
    if rest := [line for line, _ in faults[_MAX_REPORTED:]]:
        lines = ", ".join(map(str, rest[:_MAX_LISTED])) + (", …" if rest[_MAX_LISTED:] else "")
        what = "bad" if faults[0][1].is_mistake else "left out"
        message = f"{len(faults):,} examples are {what} in all; the other lines are {lines}"
        findings.warning("more_bad_examples", message, Location(str(path), rest[0]))


def _suggest_a_field(context: NodeContext, given: TypedExpression) -> None:
    """Suggest reading one field, where a node reads all of `$in` and its examples give a text."""
    fields = given.type.get("properties", {})
    texts = [name for name, each in fields.items() if "string" in types.kinds(each)]
    if texts and isinstance(given.typed.term, terms.Bound):
        message = (
            f"this node reads all of `{given.expression.text}`, so each example must give that"
        )
        fix = f"if they give one field, read that: `input: {given.expression.text}.{texts[0]}`"
        context.site.findings.warning("whole_input", message, context.at("examples"), fix)


def _stored(example: Example) -> str:
    return compact([example.input, example.expected, *([True] if example.by_model else [])])


def _without_conflicts(context: NodeContext, path: Path, rows: list[_Row]) -> list[_Row]:
    """Keep one answer for each input: a person's before a model's, and then the later one."""
    kept: dict[str, _Row] = {}
    conflicts = 0
    for row in rows:
        text = input_key(row.example.input)
        earlier = kept.setdefault(text, row)
        if earlier is row:
            continue
        lost, won = sorted((earlier, row), key=lambda each: not each.example.by_model)
        kept[text] = won
        differs = meaning(lost.example.expected) != meaning(won.example.expected)
        if differs and (conflicts := conflicts + 1) <= _MAX_REPORTED:
            message = (
                f"this example conflicts with line {won.line}, where the same input gives "
                f"{preview(won.example.expected, 60)}, so it is left out"
            )
            at, fix = Location(str(path), lost.line), "correct or remove one of the two"
            context.site.findings.warning("conflicting_examples", message, at, fix)
    return list(kept.values())


def input_key(shown: Json) -> str:
    """Return a key that is equal for two examples of the same input."""
    return " ".join(plain_text(shown).split())


def meaning(answer: Json) -> str:
    if isinstance(answer, dict):
        return canonical({name: each for name, each in answer.items() if each not in (None, [])})
    return canonical(sorted(map(canonical, answer)) if isinstance(answer, list) else answer)


def _examples(
    context: NodeContext, path: Path, given: TypedExpression, expected: Schema, quote: Sequence[str]
) -> Iterator[tuple[int, Example | _Fault]]:
    # Bounds are for runs: a long example, or one that is not a literal input, still teaches.
    input_type, node = types.widened(given.type), context.node
    shape, validator = types.of_schema(expected), Validator(expected)
    input_within = InputFinder(given.typed.term)
    id_field = context.fields.data("id", "id") if node.op == "LLM_CHOOSE" else None
    names = names_of_answer(node.id, node.out, id_field)
    marked, locale = mark_quotes(expected, quote), context.fields.data("locale") if quote else None
    try:
        for example in context.site.compilation.read_examples(path, input_type, expected):
            if isinstance(example, FileError):
                yield _unreadable(example)
                continue
            line, shown, answer, by_model = example
            shown = input_within(shown)
            answer = _as_labels(answer_within(answer, expected, names), shape)
            fault = _mistake(shown, input_type, answer, shape, validator)
            if quote and not fault and (locale is None or is_locale(locale)):
                fault = _misquotation(answer, marked, SourceText(plain_text(shown), locale))
            yield line, fault or Example(shown, answer, by_model)
    except LatticeError as error:
        yield _unreadable(error)


def _unreadable(error: LatticeError) -> tuple[int, _Fault]:
    return line_of(error), _Fault(error.message, error.fix)


def line_of(error: LatticeError) -> int:
    """Return the line of a file that an error is about, or 1 if it names none."""
    number = error.where.rpartition(":")[2]
    return int(number) if number.isdecimal() else 1


def _misquotation(answer: Json, marked: Schema, source: SourceText) -> _Fault | None:
    partial = None
    for path, value, places in quotations(answer, marked, source):
        if places:
            continue
        said = f"`{path_text(path)}` is {preview(value, 60)}"
        if as_text(value).strip() and source.surroundings(as_text(value), "text") is None:
            fix = f"a quoted value must stand in its text: {_MEND}"
            return _Fault(f"{said}, which is not in the input", fix)
        message = f"{said}, which is not whole words of the input, so this example is left out"
        partial = partial or _Fault(message, "give whole words, or null", is_mistake=False)
    return partial


def _labels(shape: Type) -> list[str]:
    return list((types.element(shape) if shape.get("type") == "array" else shape).get("enum", ()))


def _as_labels(answer: Json, shape: Type) -> Json:
    """Convert numbers and booleans to the labels that they spell, such as `1` to "1"."""
    if isinstance(answer, list) and shape.get("type") == "array":
        return [_as_labels(each, shape) for each in answer]
    is_label = isinstance(answer, bool | int) and as_text(answer) in _labels(shape)
    return as_text(answer) if is_label else answer


def _mistake(
    shown: Json, given: Type, answer: Json, shape: Type, validator: Validator
) -> _Fault | None:
    if fault := json_fault([shown, answer]):
        return _Fault(f"this example is not JSON: {fault}")
    if shown is None:
        return _Fault("this example has no `input`", "fill it in, or remove the row")
    if not types.kinds(types.of_value(shown)) & types.kinds(given):
        message = f"the node's input is {types.describe(types.kinds(given))}"
        return _Fault(f"{message}, but this example's is of type {type_of(shown)}")
    if not (violations := validator.violations(_without_absent(answer, shape))):
        return None
    if labels := _labels(shape):
        for each in answer if isinstance(answer, list) else [answer]:
            if each not in labels:
                fix = suggest(as_text(each), labels)
                return _Fault(f"{preview(each)} is not one of the labels", fix)
    return _Fault(f"`expected` does not fit the node: {summarise(violations)}")


def _without_absent(answer: Json, shape: Type) -> Json:
    """Drop the optional fields that an example gives as null."""
    if isinstance(answer, list):
        return [_without_absent(each, types.element(shape)) for each in answer]
    if not isinstance(answer, dict):
        return answer
    branch = types.only(shape, "object")
    return {
        name: _without_absent(each, types.field(branch, name))
        for name, each in answer.items()
        if each is not None or name in branch.get("required", ())
    }
