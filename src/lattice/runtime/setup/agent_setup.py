"""Builds agents from the `[agents]` section, or from Python objects."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from lattice.contracts.agents import BaseAgent, LinkedAgent, parts_of
from lattice.contracts.tools import BoundTool
from lattice.lir.agents import (
    CRITIQUE,
    TEXT,
    Design,
    Principle,
    ResultBytes,
    Review,
    Rounds,
    Seconds,
    Words,
)
from lattice.lir.durations import as_seconds
from lattice.lir.errors import ConfigError, UsageError
from lattice.lir.nodes import ModelClass
from lattice.runtime.settings import Reference, Settings, Strings
from lattice.tools.agent import BuiltInAgent, PythonAgent
from lattice.tools.importing import import_fitting

_ANY_KIND = {"kind", "description", "capabilities"}
_TAKES = {
    "python": _ANY_KIND - {"kind"} | {"python", "critic"},
    "tools": _ANY_KIND
    | {"instruction", "tools", "model", "schema", "critic", "approvals"}
    | {"max_rounds", "max_words", "max_result_bytes"},
    "critic": _ANY_KIND | {"critic"},
    "human": _ANY_KIND | {"schema", "timeout", "assignee"},
}


class AgentSettings(Settings):
    """One agent's table under `[agents]`."""

    kind: Literal["tools", "critic", "human"] = "tools"
    python: Reference | None = None
    description: str | None = None
    capabilities: Strings = ()
    instruction: str = ""
    tools: Strings = ()
    model: ModelClass | None = None
    result: Annotated[dict[str, Any], Field(alias="schema")] = TEXT
    max_rounds: Rounds | None = None
    max_words: Words | None = None
    max_result_bytes: ResultBytes | None = None
    approvals: bool = False
    critic: Annotated[Review | None, BeforeValidator(lambda given: _switched(given))] = None
    timeout: Annotated[Seconds | None, BeforeValidator(as_seconds)] = None
    assignee: str | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        kind = "python" if self.python else self.kind
        given = {"schema" if name == "result" else name for name in self.model_fields_set}
        if stray := sorted(given - _TAKES[kind]):
            whose = "a Python agent" if self.python else f'an agent with kind = "{kind}"'
            takes = ", ".join(sorted(_TAKES[kind]))
            raise ValueError(f"{whose} has no `{stray[0]}`; it takes {takes}")
        if kind == "tools" and not (self.instruction or self.tools):
            raise ValueError("give it an `instruction` or `tools`, or name your own with `python`")
        return self

    def design(self) -> Design:
        is_critic = self.kind == "critic"
        own = self.model_dump(exclude={"python", "critic", "result"}, exclude_none=True)
        return Design.model_validate(
            {"description": self.instruction}
            | own
            | {"review": self.critic or (Review() if is_critic else None)}
            | {"result": CRITIQUE if is_critic else self.result}
        )


def keys_at(place: tuple[object, ...]) -> list[str]:
    """List the keys that may stand at this place under `[agents]`, for a hint."""
    table = AgentSettings if len(place) == 3 else Review if len(place) == 4 else Principle
    return [each.alias or name for name, each in table.model_fields.items()]


def _switched(critic: object) -> object:
    """Read `critic = true` as a critic with the default settings."""
    return ({} if critic else None) if isinstance(critic, bool) else critic


def configured_agents(section: Mapping[str, AgentSettings], config: Path) -> dict[str, BoundTool]:
    return {
        name: _imported(name, each, config) if each.python else BuiltInAgent(each.design())
        for name, each in section.items()
    }


def bound_agent(agent: BaseAgent) -> BoundTool:
    if isinstance(agent, LinkedAgent):
        return BuiltInAgent(*parts_of(agent))
    if not isinstance(agent, BaseAgent):
        fix = "pass an instance of a subclass of BaseAgent"
        raise UsageError(f"{agent!r} is not an agent", fix=fix)
    return PythonAgent(agent)


def bound_agents(agents: Iterable[BaseAgent] | Mapping[str, BaseAgent]) -> dict[str, BoundTool]:
    if isinstance(agents, Mapping):
        return {name: bound_agent(each) for name, each in agents.items()}
    bound: dict[str, BoundTool] = {}
    for agent in {id(each): each for each in agents}.values():
        made = bound_agent(agent)
        if bound.setdefault(agent.agent_id, made) is not made:
            raise UsageError(f"two agents have the id `{agent.agent_id}`", fix="rename one")
    return bound


def functions_of(agents: Mapping[str, BoundTool]) -> dict[str, Callable[..., Any]]:
    """Return the tools that built-in agents bring with them."""
    found: dict[str, Callable[..., Any]] = {}
    for agent in agents.values():
        for name, function in agent.functions.items() if isinstance(agent, BuiltInAgent) else ():
            if found.setdefault(name, function) != function:
                fix = 'name one of them: `tool(function, name="…")`'
                raise UsageError(f"two agents have different tools named `{name}`", fix=fix)
    return found


def _imported(name: str, settings: AgentSettings, config: Path) -> BoundTool:
    found = import_fitting(settings.python or "", config, _is_agent, "a BaseAgent")
    try:
        agent = found(name) if isinstance(found, type) else found
    except TypeError as error:
        fix = "name an instance, or let the class take its id alone"
        raise ConfigError(f"agent `{name}` cannot be made: {error}", fix=fix) from None
    if settings.capabilities:
        agent.capabilities = settings.capabilities
    if settings.description:
        agent.description = settings.description
    if not isinstance(agent, LinkedAgent):
        return PythonAgent(agent, settings.critic)
    if settings.critic:
        fix = "pass `critic=` to the agent itself"
        raise ConfigError(f"agent `{name}` is a built-in one that was made in Python", fix=fix)
    return bound_agent(agent)


def _is_agent(found: object) -> bool:
    return issubclass(found if isinstance(found, type) else type(found), BaseAgent)
