"""Checks the schemas that lattice.toml gives to tools, as a workflow's own are checked."""

from pathlib import Path

from lattice.compiler.parsing.findings import Findings
from lattice.compiler.parsing.python_values import tree_of
from lattice.compiler.parsing.written_schemas import Schemas
from lattice.lir.diagnostics import Location
from lattice.lir.errors import ConfigError
from lattice.lir.schema import Schema, types_of


def checked_schema(written: Schema, place: str, config: Path) -> Schema:
    """Return a schema in its full form, or raise its first error."""
    findings = Findings()
    schema = Schemas(None, findings).read(tree_of(written, Location(str(config), 1)))
    if schema is None:
        first = next(each for each in findings.in_order() if each.severity == "error")
        raise ConfigError(f"{place}: {first.message}", where=str(config), fix=first.fix)
    return schema


def object_schema(written: Schema | None, place: str, part: str, config: Path) -> Schema | None:
    """Check a schema that must have a field for each `part`, such as each argument."""
    schema = written and checked_schema(written, place, config)
    if schema and "object" not in types_of(schema):
        problem = f"{place} must describe an object, with a field for each {part}"
        raise ConfigError(problem, where=str(config))
    return schema
