"""Builds the `table` and `sql` tools from their settings. Neither opens anything until called."""

from functools import partial
from pathlib import Path

from lattice.contracts.tools import BoundTool
from lattice.lir.errors import ConfigError, suggest
from lattice.lir.program import Signature
from lattice.lir.schema import Schema
from lattice.runtime.setup.tool_schemas import object_schema
from lattice.runtime.setup.tool_settings import ToolSettings
from lattice.tools.environment import variable


def table_tool(name: str, settings: ToolSettings, config: Path) -> BoundTool:
    from lattice.tables import InputFile
    from lattice.tables.lookup.tool import TableTool, row_schema, schemas

    wrong = partial(_wrong, name, config)
    sought = [*settings.keys, *settings.names]
    if not sought:
        fix = 'add keys = ["iban"] for identifiers, or names = ["name"] for names'
        raise wrong("it has no column to find a row by", fix)
    if len(set(sought)) < len(sought):
        raise wrong("a column stands twice in `keys` and `names`", "name each once")
    if settings.effect not in (None, "read"):
        raise wrong("a table is only read", "leave out `effect`")
    declared = object_schema(settings.result, f"tools.{name}.result", "column", config)
    row = row_schema(declared, [*sought, *settings.columns])
    arguments, result = schemas(row, sought)
    signature = Signature(
        arguments=arguments,
        result=result,
        effect="read",
        description=settings.description or f"Finds a row by its {' or '.join(sought)}.",
        facts=settings.facts or "facts" not in settings.model_fields_set,
    )
    options = settings.locale, settings.encoding, settings.sheet, settings.hidden_rows
    path = settings.table_path(config.parent)
    file = InputFile(path, settings.columns, *options, settings.mixed_currencies)
    return TableTool(name, signature, file, row, settings.keys, settings.names)


def sql_tool(name: str, settings: ToolSettings, config: Path) -> BoundTool:
    from lattice.tools.sql.statement import Limits, Statement
    from lattice.tools.sql.tool import SqlTool, result_schema

    wrong = partial(_wrong, name, config)
    if (settings.url is None) == (settings.url_env is None):
        fix = 'write url_env = "ERP_DATABASE", or url = "sqlite:///erp.db"'
        raise wrong("give either `url` or `url_env`", fix)
    try:
        statement = Statement.parse(settings.sql or "")
    except ConfigError as error:
        raise wrong(error.message, error.fix) from None
    if settings.effect == "read" and statement.writes and statement.verb != "CALL":
        raise wrong("its statement writes, so its effect cannot be `read`", "leave out `effect`")
    declared = object_schema(settings.arguments, f"tools.{name}.arguments", "parameter", config)
    fields: dict[str, Schema] = (declared or {}).get("properties", {})
    for each in dict.fromkeys([*fields, *(declared or {}).get("required", ())]):
        if each not in statement.parameters:
            raise wrong(f"its statement has no `:{each}`", suggest(each, statement.parameters))
    # A parameter that is left out becomes NULL, so only a declared one may be.
    undeclared = [each for each in statement.parameters if each not in fields]
    required = list(dict.fromkeys([*(declared or {}).get("required", ()), *undeclared]))
    arguments = (declared or {}) | {
        "type": "object",
        "properties": {each: fields.get(each, {}) for each in statement.parameters},
        "required": required,
        "additionalProperties": False,
    }
    row = object_schema(settings.result, f"tools.{name}.result", "column", config)
    row = row or {"type": "object"}
    signature = Signature(
        arguments=arguments,
        result=result_schema(row, settings.max_rows),
        effect=settings.effect or ("once" if statement.writes else "read"),
        description=settings.description,
        facts=settings.facts,
    )
    return SqlTool(
        name,
        signature,
        statement,
        row,
        url=lambda: settings.url or variable(settings.url_env or "", f"the tool `{name}`"),
        folder=config.parent,
        limits=Limits(settings.timeout, settings.max_rows, settings.max_bytes),
    )


def _wrong(name: str, config: Path, problem: str, fix: str) -> ConfigError:
    return ConfigError(f"tools.{name}: {problem}", where=str(config), fix=fix)
