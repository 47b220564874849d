"""Reads a classifier's `unlabelled` rows into the program, as a bounded sample of their texts."""

from collections.abc import Iterator
from pathlib import Path

from lattice.compiler.lowering.context import NodeContext
from lattice.compiler.lowering.example_parts import InputFinder
from lattice.compiler.lowering.examples import line_of
from lattice.compiler.typechecking import types
from lattice.compiler.typechecking.values import TypedExpression
from lattice.interpreter.llm.question import plain_text
from lattice.lir.diagnostics import Location
from lattice.lir.errors import FileError, LatticeError
from lattice.lir.expressions import terms
from lattice.lir.values import Json, digest, json_fault
from lattice.text.sampling import sample_of


def link_unlabelled(context: NodeContext, given: TypedExpression) -> str | None:
    """Embed the texts in the program, and return their key, or None if there are none."""
    compilation, findings = context.site.compilation, context.site.findings
    if compilation.findings.is_muted or (path := context.file("unlabelled")) is None:
        return None
    if context.fields.data("multiple"):
        message = "a node with `multiple` does not learn from unlabelled rows"
        findings.warning("unused_unlabelled", message, context.at("unlabelled"), "remove the key")
        return None
    input_within = InputFinder(given.typed.term)
    texts, skipped = [], []
    try:
        for row in _inputs(context, path, given):
            if isinstance(row, FileError):
                skipped.append(row)
            elif row is not None and not json_fault(row):
                texts.append(plain_text(input_within(row)))
    except LatticeError as error:
        at = Location(str(path), line_of(error))
        findings.error("bad_unlabelled", error.message, at, error.fix)
        return None
    if skipped:
        message = f"{skipped[0].message} (unlabelled rows left out: {len(skipped):,})"
        findings.warning("bad_unlabelled", message, Location(str(path), line_of(skipped[0])))
    if not (sample := sorted(texts[place] for place in sample_of(texts))):
        return None
    compilation.unlabelled[key := digest(sample)] = tuple(sample)
    return key


def _inputs(context: NodeContext, path: Path, given: TypedExpression) -> Iterator[Json | FileError]:
    """Yield each row's input. An export may name its column after the field that the node reads."""
    shape, term = types.widened(given.type), given.typed.term
    read = context.site.compilation.read_examples
    try:
        yield from (e if isinstance(e, FileError) else e[1] for e in read(path, shape, None))
    except FileError as error:
        if "unbound_fields" not in error.details or not isinstance(term, terms.Member):
            raise
        record = {"type": "object", "properties": {term.name: shape}, "required": [term.name]}
        try:
            for each in read(path, record, None):
                yield each if isinstance(each, FileError) else (each[1] or {}).get(term.name)
        except FileError as second:
            second.fix = f"name the column of the texts `input` or `{term.name}`"
            raise
