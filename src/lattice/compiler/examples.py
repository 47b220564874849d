"""Reads a node's `examples` into the program, and holds each one to the node."""

from collections.abc import Iterator
from pathlib import Path

from lattice.compiler import types
from lattice.compiler.draft import Draft
from lattice.compiler.types import Type
from lattice.compiler.values import Value
from lattice.lir.diagnostics import Location
from lattice.lir.errors import FileError, LatticeError, suggest
from lattice.lir.expressions import terms
from lattice.lir.schema import Schema, Validator, summarise, type_of
from lattice.lir.values import Json, as_text, compact, digest, json_fault, preview

_MAX_REPORTED = 10


def link_examples(draft: Draft, given: Value, expected: Schema) -> str | None:
    """The examples' key in the program, or None if there are none."""
    linking = draft.site.linking
    if linking.findings.is_muted or (path := draft.file("examples")) is None:
        return None
    lines: list[str] = []
    mistakes = 0
    for example in _examples(draft, path, given, expected):
        if isinstance(example, str):
            lines.append(example)
            continue
        number = example.where.rpartition(":")[2]
        at = Location(str(path), int(number) if number.isdecimal() else 1)
        draft.error("bad_example", example.message, at, example.fix)
        if (mistakes := mistakes + 1) == _MAX_REPORTED:
            break
    if not lines:
        return None
    linking.examples[key := digest(lines)] = tuple(lines)
    return key


def _examples(
    draft: Draft, path: Path, given: Value, expected: Schema
) -> Iterator[str | LatticeError]:
    # Bounds are for runs: a long example, or one that is not a literal input, still teaches.
    input_type = types.widened(given.type)
    shape, validator = types.of_schema(expected), Validator(expected)
    input_fields = _fields_of_input(given.typed.term)
    try:
        for example in draft.site.linking.read_examples(path, input_type, expected):
            if isinstance(example, FileError):
                yield example
                continue
            line, shown, answer = example
            if draft.node.op == "LLM_CHOOSE":
                answer = _within(answer, [draft.fields.data("id", "id")])
            shown, answer = _within(shown, input_fields), _as_labels(answer, shape)
            if mistake := _mistake(shown, input_type, answer, shape, validator):
                yield FileError(mistake[0], fix=mistake[1], where=f"{path}:{line}")
            else:
                yield compact([shown, answer])
    except LatticeError as error:
        yield error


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
