"""Reads a node's `examples` into the program, and holds each one to the node."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lattice.compiler import types
from lattice.compiler.draft import Draft
from lattice.compiler.types import Type
from lattice.compiler.values import Value
from lattice.interpreter.llm.marking import mark_quotes
from lattice.interpreter.llm.question import plain_text
from lattice.interpreter.llm.quoting import Source
from lattice.interpreter.llm.spans import quotations
from lattice.lir.diagnostics import Location
from lattice.lir.errors import FileError, LatticeError, suggest
from lattice.lir.expressions import terms
from lattice.lir.notation import is_locale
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

_MAX_REPORTED = 10


class _Row(NamedTuple):
    line: int
    example: Example


def link_examples(draft: Draft, given: Value, expected: Schema, quote: Sequence[str]) -> str | None:
    """The examples' key in the program, or None if there are none."""
    linking = draft.site.linking
    if linking.findings.is_muted or (path := draft.file("examples")) is None:
        return None
    rows: list[_Row] = []
    mistakes = 0
    for row in _examples(draft, path, given, expected, quote):
        if isinstance(row, _Row):
            rows.append(row)
            continue
        number = row.where.rpartition(":")[2]
        at = Location(str(path), int(number) if number.isdecimal() else 1)
        draft.error("bad_example", row.message, at, row.fix)
        if (mistakes := mistakes + 1) == _MAX_REPORTED:
            break
    if draft.node.op != "LLM_WRITE":  # A text can be written in more than one good way.
        rows = _without_conflicts(draft, path, rows)
    if not (lines := [_stored(row.example) for row in rows]):
        return None
    linking.examples[key := digest(lines)] = tuple(lines)
    return key


def _stored(example: Example) -> str:
    return compact([example.input, example.expected, *([True] if example.by_model else [])])


def _without_conflicts(draft: Draft, path: Path, rows: list[_Row]) -> list[_Row]:
    """Of two answers to one input, a person's beats a model's, and then the later one wins."""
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
            draft.site.findings.warning("conflicting_examples", message, at, fix)
    return list(kept.values())


def input_key(shown: Json) -> str:
    """The same for two examples of one input."""
    return " ".join(plain_text(shown).split())


def as_node_input(shown: Json, term: terms.Term) -> Json:
    """An example's input as the node that reads `term` gets it."""
    return _within(shown, _fields_of_input(term))


def meaning(answer: Json) -> str:
    if isinstance(answer, dict):
        return canonical({name: each for name, each in answer.items() if each not in (None, [])})
    return canonical(sorted(map(canonical, answer)) if isinstance(answer, list) else answer)


def _examples(
    draft: Draft, path: Path, given: Value, expected: Schema, quote: Sequence[str]
) -> Iterator[_Row | LatticeError]:
    # Bounds are for runs: a long example, or one that is not a literal input, still teaches.
    input_type = types.widened(given.type)
    shape, validator = types.of_schema(expected), Validator(expected)
    input_fields = _fields_of_input(given.typed.term)
    marked, locale = mark_quotes(expected, quote), draft.fields.data("locale") if quote else None
    try:
        for example in draft.site.linking.read_examples(path, input_type, expected):
            if isinstance(example, FileError):
                yield example
                continue
            line, shown, answer, by_model = example
            if draft.node.op == "LLM_CHOOSE":
                answer = _within(answer, [draft.fields.data("id", "id")])
            shown, answer = _within(shown, input_fields), _as_labels(answer, shape)
            mistake = _mistake(shown, input_type, answer, shape, validator)
            if quote and not mistake and (locale is None or is_locale(locale)):
                mistake = misquotation(answer, marked, Source(plain_text(shown), locale))
            if mistake:
                yield FileError(mistake[0], fix=mistake[1], where=f"{path}:{line}")
            else:
                yield _Row(line, Example(shown, answer, by_model))
    except LatticeError as error:
        yield error


def misquotation(answer: Json, marked: Schema, source: Source) -> tuple[str, str] | None:
    for path, value, places in quotations(answer, marked, source):
        if not places:
            message = f"`{path_text(path)}` is {preview(value, 60)}, which is not in the input"
            return message, "a quoted field's value must stand in its text, as whole words"
    return None


def _fields_of_input(term: terms.Term) -> list[str]:
    """For a node that reads `$in.text`, an example may give the whole of `$in`."""
    names: list[str] = []
    while isinstance(term, terms.Member):
        names.insert(0, term.name)
        term = term.of
    return names if isinstance(term, terms.Bound) else []


def _within(whole: Json, names: list[str]) -> Json:
    """The part that these fields lead to or, if they lead nowhere, the whole."""
    part = whole
    for name in names:
        if not isinstance(part, dict) or name not in part:
            return whole
        part = part[name]
    return part


def _labels(shape: Type) -> list[str]:
    return list((types.element(shape) if shape.get("type") == "array" else shape).get("enum", ()))


def _as_labels(answer: Json, shape: Type) -> Json:
    """The label `1` is the string "1", however a file spells it."""
    if isinstance(answer, list) and shape.get("type") == "array":
        return [_as_labels(each, shape) for each in answer]
    is_label = isinstance(answer, bool | int) and as_text(answer) in _labels(shape)
    return as_text(answer) if is_label else answer


def _mistake(
    shown: Json, given: Type, answer: Json, shape: Type, validator: Validator
) -> tuple[str, str] | None:
    """A message and its fix."""
    if fault := json_fault([shown, answer]):
        return f"this example is not JSON: {fault}", ""
    if shown is None:
        return "this example has no `input`", "fill it in, or remove the row"
    if not types.kinds(types.of_value(shown)) & types.kinds(given):
        message = f"the node's input is {types.describe(types.kinds(given))}"
        return f"{message}, but this example's is of type {type_of(shown)}", ""
    if not (violations := validator.violations(_without_absent(answer, shape))):
        return None
    if labels := _labels(shape):
        for each in answer if isinstance(answer, list) else [answer]:
            if each not in labels:
                return f"{preview(each)} is not one of the labels", suggest(as_text(each), labels)
    return f"`expected` does not fit the node: {summarise(violations)}", ""


def _without_absent(answer: Json, shape: Type) -> Json:
    """An example may say with null that an optional field is absent."""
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
