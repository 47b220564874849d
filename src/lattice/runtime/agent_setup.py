"""`[agents]`: from settings to agents."""

from collections.abc import Mapping
from pathlib import Path

from lattice.contracts.agents import BaseAgent
from lattice.contracts.tools import BoundTool
from lattice.lir.errors import ConfigError
from lattice.runtime.settings import Reference, Settings
from lattice.tools.agent import PythonAgent
from lattice.tools.importing import import_fitting

SHAPES: dict[str, str] = {}


class AgentSettings(Settings):
    python: Reference


def configured_agents(section: Mapping[str, AgentSettings], config: Path) -> dict[str, BoundTool]:
    agents: dict[str, BoundTool] = {}
    for name, settings in section.items():
        found = import_fitting(settings.python, config, _is_agent, "a BaseAgent")
        try:
            agents[name] = PythonAgent(found(name) if isinstance(found, type) else found)
        except TypeError as error:
            fix = "name an instance, or let the class take its id alone"
            raise ConfigError(f"agent `{name}` cannot be made: {error}", fix=fix) from None
    return agents


def _is_agent(found: object) -> bool:
    return issubclass(found if isinstance(found, type) else type(found), BaseAgent)
