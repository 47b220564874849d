"""Builds callable tools from the `[tools]` and `[mcp]` sections."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from lattice.contracts.tools import BoundTool, Tool, ToolIdentity
from lattice.lir.errors import ConfigError, needing_extra, suggest
from lattice.lir.program import Policy, Signature
from lattice.runtime.setup.data_setup import sql_tool, table_tool
from lattice.runtime.setup.tool_schemas import checked_schema, object_schema
from lattice.runtime.setup.tool_settings import McpSettings, ToolSettings
from lattice.tools.endpoint import Endpoint
from lattice.tools.environment import expanded, headers_for
from lattice.tools.identity import address_hash
from lattice.tools.importing import import_fitting
from lattice.tools.python import PythonTool
from lattice.tools.toolbox import Listing

if TYPE_CHECKING:
    from lattice.tools.mcp.client import McpServer


def configured_tools(section: Mapping[str, ToolSettings], config: Path) -> dict[str, BoundTool]:
    build = {"python": _python_tool, "http": _http_tool, "table": table_tool, "sql": sql_tool}
    build["mail"] = _mail_tool
    return {name: build[each.kind](name, each, config) for name, each in section.items()}


def configured_servers(
    section: Mapping[str, McpSettings], policies: Iterable[Policy], config: Path
) -> dict[str, Listing]:
    """Return a lazy lister of each MCP server's tools. Nothing starts until one is wanted."""
    for name in section:
        if "." in name:
            problem = f"`{name}` cannot name an MCP server, whose tools are SERVER.TOOL"
            raise ConfigError(problem, where=str(config), fix="choose a name with no dot")
    bound = [policy.tool for policy in policies if policy.tool]
    return {
        name: partial(_listing, cache(partial(_mcp_server, name, settings, config)), bound, config)
        for name, settings in section.items()
    }


def _python_tool(name: str, settings: ToolSettings, config: Path) -> BoundTool:
    found = import_fitting(settings.python or "", config, callable, "a function")
    declared = found if isinstance(found, Tool) else Tool(found, name)
    effect, facts = settings.effect or declared.effect, settings.facts or declared.facts
    return PythonTool(replace(declared, name=name, effect=effect, facts=facts))


def _mail_tool(name: str, settings: ToolSettings, config: Path) -> BoundTool:
    return settings.mail_tool(name, settings.description, settings.timeout, config)


def _http_tool(name: str, settings: ToolSettings, config: Path) -> BoundTool:
    from lattice.tools.http import HttpTool

    endpoint = Endpoint.parse(settings.http or "")
    arguments = object_schema(settings.arguments, f"tools.{name}.arguments", "argument", config)
    result = checked_schema(settings.result or {}, f"tools.{name}.result", config)
    if result and settings.null_on:
        shared = {"$defs": result.pop("$defs")} if "$defs" in result else {}
        result = {"anyOf": [result, {"type": "null"}]} | shared
    signature = Signature(
        arguments=endpoint.arguments(arguments),
        result=result,
        effect=settings.effect or ("read" if endpoint.method in ("GET", "HEAD") else "once"),
        description=settings.description,
        facts=settings.facts,
    )
    return HttpTool(
        name,
        signature,
        endpoint,
        headers=partial(headers_for, settings.headers, settings.headers_env, f"the tool `{name}`"),
        secrets=settings.secrets,
        sends_form=settings.body == "form",
        null_on=frozenset(settings.null_on),
        timeout=settings.timeout,
        max_bytes=settings.max_bytes,
    )


def _mcp_server(name: str, settings: McpSettings, config: Path) -> "McpServer":
    owner = f"the MCP server `{name}`"
    with needing_extra("mcp", owner):
        from lattice.tools.mcp import client, transports

    if settings.url:
        headers = partial(headers_for, settings.headers, settings.headers_env, owner)
        transport = partial(transports.over_http, owner, settings.url, headers, settings.max_bytes)
    else:
        child = (settings.command, settings.env, config.parent)
        transport = partial(transports.over_stdio, owner, *child)
    return client.McpServer(
        name,
        transport,
        is_child=settings.url is None,
        secrets=settings.secrets,
        effects=settings.effects,
        facts=settings.facts,
        results={
            tool: checked_schema(schema, f"mcp.{name}.results.{tool}", config)
            for tool, schema in settings.results.items()
        },
        timeout=settings.timeout,
        start_timeout=settings.start_timeout,
        max_bytes=settings.max_bytes,
        identity=partial(_mcp_identity, settings, owner),
    )


def _mcp_identity(settings: McpSettings, owner: str, tool: str) -> ToolIdentity:
    """A command is no part of the target, since it changes with each upgrade or move."""
    url = expanded(settings.url or "", owner).partition("?")[0]
    variant = settings.model_dump(include={"url", "command", "env", "headers", "headers_env"})
    return ToolIdentity(f"mcp:{address_hash(url, tool)}", variant=variant)


def _listing(
    get_server: Callable[[], "McpServer"], bound: list[str], config: Path
) -> Mapping[str, BoundTool]:
    """List a server's tools, and refuse a setting or policy that names one which it lacks."""
    server = get_server()
    tools, start = server.tools(), f"{server.name}."
    named = {
        f"mcp.{start}effects": list(server.effects),
        f"mcp.{start}facts": list(server.facts),
        f"mcp.{start}results": list(server.results),
        "policies": [each.removeprefix(start) for each in bound if each.startswith(start)],
    }
    for place, names in named.items():
        if unknown := [name for name in names if name not in tools]:
            server.stop()
            problem = f"{place}: the MCP server `{server.name}` has no tool `{unknown[0]}`"
            raise ConfigError(problem, where=str(config), fix=suggest(unknown[0], tools))
    return tools
