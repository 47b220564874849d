"""Reads a node's `examples` into the program, and holds each one to the node."""

from lattice.compiler import types
from lattice.compiler.draft import Draft
from lattice.compiler.types import Type
from lattice.lir.diagnostics import Location
from lattice.lir.errors import LatticeError, suggest
from lattice.lir.schema import Schema, Validator, summarise, type_of
from lattice.lir.values import Json, as_text, compact, digest, json_fault, preview

_MAX_REPORTED = 10


def link_examples(draft: Draft, given: Type, expected: Schema) -> str | None:
    """The examples' key in the program, or None if there are none."""
    linking = draft.site.linking
    if linking.findings.is_muted or (path := draft.file("examples")) is None:
        return None
    # Bounds are for runs: a long example, or one that is not a literal input, still teaches.
    given = types.widened(given)
    shape, validator = types.of_schema(expected), Validator(expected)
    lines: list[str] = []
    mistakes = 0
    try:
        for line, shown, written in linking.read_examples(path, given, expected):
            answer = _as_labels(written, shape)
            if not (mistake := _mistake(shown, given, answer, shape, validator)):
                lines.append(compact([shown, answer]))
                continue
            draft.error("bad_example", mistake[0], Location(str(path), line), mistake[1])
            if (mistakes := mistakes + 1) == _MAX_REPORTED:
                break
    except LatticeError as error:
        number = error.where.rpartition(":")[2]
        at = Location(str(path), int(number) if number.isdecimal() else 1)
        draft.error("bad_example", error.message, at, error.fix)
    if not lines:
        return None
    linking.examples[key := digest(lines)] = tuple(lines)
    return key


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
