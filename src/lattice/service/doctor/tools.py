"""Checks of tools, MCP servers and agents. None of them makes a call."""

from collections.abc import Iterator
from contextlib import aclosing
from functools import partial
from pathlib import Path

from lattice.contracts.tools import Probed
from lattice.runtime.setup.agent_setup import configured_agents
from lattice.runtime.setup.config import Config
from lattice.runtime.setup.tool_setup import configured_servers, configured_tools
from lattice.service.doctor.checks import Check
from lattice.tools.toolbox import Toolbox
from lattice.util.threads import in_thread


def tool_checks(config: Config, path: Path) -> Iterator[Check]:
    for name, settings in config.tools.items():
        attempt = partial(_try_tool, name, config, path)
        yield Check(f"tools.{name}", attempt, is_exclusive=settings.kind == "python")
    for name in config.mcp:
        yield Check(f"mcp.{name}", partial(_try_server, name, config, path), patience=3)
    for name in config.agents:
        yield Check(f"agents.{name}", partial(_try_agent, name, config, path), is_exclusive=True)


async def _try_tool(name: str, config: Config, path: Path) -> str:
    tools = await in_thread(partial(configured_tools, {name: config.tools[name]}, path))
    async with aclosing(Toolbox(tools, {})):
        tool = tools[name]
        effect = tool.signature.effect
        return await tool.probe() if isinstance(tool, Probed) else f"imported, with effect {effect}"


async def _try_server(name: str, config: Config, path: Path) -> str:
    listing = configured_servers({name: config.mcp[name]}, config.policies, path)[name]
    async with aclosing(Toolbox(await in_thread(listing), {})) as tools:
        return f"connected; tools: {len(tools)}"


async def _try_agent(name: str, config: Config, path: Path) -> str:
    await in_thread(partial(configured_agents, {name: config.agents[name]}, path))
    return "loaded"
