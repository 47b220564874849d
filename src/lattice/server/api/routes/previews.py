"""The route that previews how a file would be read as a batch, without storing it."""

from contextlib import suppress

from fastapi import APIRouter

from lattice.lir.errors import LatticeError
from lattice.lir.program import Program
from lattice.lir.schema import summarise, with_defaults
from lattice.lir.values import Json, json_fault
from lattice.server.api.errors import problem_of
from lattice.server.api.exact_numbers import ExactRoute
from lattice.server.api.shapes import Problem, View
from lattice.server.api.state import Server
from lattice.server.api.uploads import FILE_BODY, Upload, reworded, warnings_of
from lattice.tables import InputFile, match_key, open_table
from lattice.tables.binding import WHOLE_INPUT, Binder, Binding, field_paths
from lattice.tables.cells import Converter
from lattice.tables.formats import open_source
from lattice.tables.names import distinct

router = APIRouter(tags=["batches"], route_class=ExactRoute)

_SAMPLED = 5


class SampleRow(View):
    where: str
    input: Json
    error: str | None


class BatchPreview(View):
    """How a file would be read as a batch."""

    columns: list[str]
    mapping: dict[str, str | None]
    """The column of each of the input's fields."""
    rows: int
    bad_rows: int
    sample: list[SampleRow]
    """The first few good rows and the first few bad ones, in the file's order."""
    warnings: list[str]
    error: Problem | None
    """Why a batch would be refused. The columns are still given, if they can be read."""


@router.post("/batches/preview", openapi_extra=FILE_BODY)
async def preview_batch(server: Server, upload: Upload) -> BatchPreview:
    """Preview a batch from a file, or a form of documents. Nothing is stored."""
    program = (await server.runnable(upload.workflow)).program
    async with upload.received() as source:
        return await server.in_thread(lambda _: _preview(source, program))


def _preview(source: InputFile, program: Program) -> BatchPreview:
    converter = Converter(program.input)
    fields = list(field_paths(converter)) if "object" in converter.types else [WHOLE_INPUT]
    seen = BatchPreview(
        columns=[], mapping={}, rows=0, bad_rows=0, sample=[], warnings=[], error=None
    )
    try:
        _read_rows(source, program, seen)
    except LatticeError as error:
        seen.error = problem_of(reworded(error, source))
        with suppress(LatticeError):
            seen.columns = _columns_of(source, fields)
    seen.mapping = dict.fromkeys(fields)
    with suppress(LatticeError):
        binder = Binder(seen.columns, source.mapping, source.path.name)
        seen.mapping |= _bound(binder.bind(converter, keep_rest=False, rename=False), "")
    return seen


def _read_rows(source: InputFile, program: Program, seen: BatchPreview) -> None:
    table = source.inputs_of(program)
    seen.columns = table.columns
    if table.checkpoint:
        table.checkpoint.is_preview = True
    for row in table:
        error = row.error or summarise(
            program.validator.violations(with_defaults(row.value, program.input))
        )
        seen.rows += 1
        seen.bad_rows += bool(error)
        if (seen.bad_rows if error else seen.rows - seen.bad_rows) <= _SAMPLED:
            value = None if json_fault(row.value) else row.value
            seen.sample.append(SampleRow(where=row.where, input=value, error=error or None))
    seen.warnings = warnings_of(table.warnings, source)


def _columns_of(source: InputFile, fields: list[str]) -> list[str]:
    wanted = {match_key(name) for name in (*fields, *source.mapping.values())}
    headers = open_source(source.path, wanted, source.encoding, source.sheet)[0].headers
    return distinct(headers) or open_table(source.path, {}, encoding=source.encoding).columns


def _bound(binding: Binding, path: str) -> dict[str, str]:
    found = {} if binding.column is None else {path or WHOLE_INPUT: binding.column}
    for name, child in binding.fields.items():
        found |= _bound(child, f"{path}.{name}" if path else name)
    return found
