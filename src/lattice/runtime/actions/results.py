"""Writes a batch's results file: the original columns, then the output, status and run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from lattice.lir.expressions import terms
from lattice.lir.nodes import Classify, Extract, Graph, Human
from lattice.lir.program import Program
from lattice.lir.schema import Schema
from lattice.lir.values import Json
from lattice.runtime.driving.engine import Engine
from lattice.runtime.people.overwriting import examples_files, refuse_to_overwrite
from lattice.runtime.people.typed_answers import OK
from lattice.runtime.reading.runs import Run
from lattice.tables import Blank, ResultWriter


class WriteResult(Protocol):
    """A function that writes one row of a results file."""

    def __call__(self, cells: dict[str, Json], run: Run | None) -> None: ...


def _fields_of(graph: Graph) -> list[str]:
    """Return the output's fields, which get a column each, or none if it may have others."""
    schema = graph.output_schema
    is_closed = schema.get("additionalProperties") is False or _is_extracted(graph, schema)
    is_record = schema.get("type") == "object" and is_closed
    return list(schema.get("properties", ())) if is_record else []


def _is_extracted(graph: Graph, schema: Schema) -> bool:
    """Say whether the output is an extraction, which drops the fields it did not ask for."""
    term, plain = graph.output.term, {"type", "properties", "required", "title", "description"}
    if not isinstance(term, terms.Slot) or not schema.keys() <= plain:
        return False
    writers = [graph.by_id[name] for name in term.writers]
    sources = (
        graph.by_id[each.corrects] if isinstance(each, Human) and each.corrects else each
        for each in writers
    )
    is_listed = set(schema.get("required", ())) <= set(schema.get("properties", ()))
    return is_listed and all(isinstance(each, Extract) for each in sources)


def _blanks(graph: Graph, fields: list[str]) -> dict[tuple[str | None, int], Blank]:
    """Return, by node and output column, the cell in which a person picks an unsure label."""
    output = graph.output.term
    given: dict[str, terms.Term] = {}
    if isinstance(output, terms.Record):
        given = dict(zip(output.names, output.items, strict=True))
    blanks: dict[tuple[str | None, int], Blank] = {}
    for column, term in enumerate([given.get(name) for name in fields] or [output]):
        for writer in term.writers if isinstance(term, terms.Slot) else ():
            if isinstance(node := graph.by_id[writer], Classify) and not node.multiple:
                labels = [each.name for each in node.labels]
                blanks[writer, column] = Blank(tuple(dict.fromkeys([OK, *labels])))
    return blanks


@contextmanager
def results_file(
    engine: Engine, path: Path, columns: Sequence[str], program: Program, source: Path | None
) -> Iterator[WriteResult]:
    """Open a results file, unless it would replace the input or anything that would be lost."""
    in_use = [*filter(None, [source]), *examples_files(program)]
    fields = _fields_of(program.graph)
    blanks = _blanks(program.graph, fields)
    headers = list(columns)
    for prefix, names in (
        ("output_", fields or ["output"]),
        ("run_", ["status", "run_id", "error"]),
    ):
        for name in names:
            while name.casefold() in map(str.casefold, headers):
                name = prefix + name
            headers.append(name)

    with ResultWriter(
        path, headers, lambda: refuse_to_overwrite(engine.journal, path, in_use)
    ) as writer:

        def write(cells: dict[str, Json], run: Run | None) -> None:
            output = run.output if run else None
            outputs = [(output or {}).get(name) for name in fields] or [output]
            ending: list[Json] = ["not_started", None, None]
            if run:
                ending = [run.state, run.run_id, run.error or run.repeat_note]
            if engine.is_dry_run and run and run.status == "completed":
                ending[0] = "dry_run"
            if run and run.is_unsure:
                outputs = [blanks.get((run.error_step, n)) for n in range(len(outputs))]
            writer.write([*map(cells.get, columns), *outputs, *ending])

        yield write
