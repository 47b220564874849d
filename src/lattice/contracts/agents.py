"""The base of every agent."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from lattice.contracts.tools import ToolContext
from lattice.lir.agents import Design
from lattice.lir.errors import UsageError
from lattice.lir.program import EffectKind
from lattice.lir.python_rules import PythonRules
from lattice.lir.values import Json


@dataclass(frozen=True, kw_only=True)
class AgentResult:
    """What an agent gives for one task."""

    agent_id: str
    task: str
    output: Json
    cost_usd: float | None = None
    """None is charged as the agent's `max_cost_usd`."""
    score: float | None = None
    """From a built-in agent that has a critic."""
    run_id: str | None = None
    """From a built-in agent: the run that holds its steps."""


class BaseAgent:
    """The base class of an agent written in Python. A subclass defines `execute` or `stream`.

    Lattice cannot see inside it, so it declares its effect, capabilities and maximum cost.
    """

    description: str = ""
    capabilities: Iterable[str] = ()
    effect: EffectKind = "once"
    max_cost_usd: float = 0.0
    output_schema: object = None
    """A Pydantic model or a JSON Schema, which each output is held to."""

    def __init__(
        self,
        agent_id: str,
        name: str | None = None,
        *,
        capabilities: Iterable[str] | None = None,
        description: str | None = None,
    ) -> None:
        if not isinstance(agent_id, str) or not agent_id.strip():
            raise UsageError(f"{agent_id!r} is not an agent's id", fix="give it a name, as text")
        if type(self).execute is BaseAgent.execute and not streams(self):
            fix = "define `async def execute(self, task, context=None)`, or `stream`"
            raise UsageError(f"the agent `{agent_id}` does nothing", fix=fix)
        self.agent_id = agent_id
        self.name = name or agent_id
        given = self.capabilities if capabilities is None else capabilities
        if capabilities is not None or isinstance(given, str):
            self.capabilities = (given,) if isinstance(given, str) else tuple(given)
        if description is not None:
            self.description = description

    async def execute(self, task: str, context: ToolContext | None = None) -> AgentResult:
        """Carry out the task, and return its result."""
        return result_of(self, task, [piece async for piece in self.stream(task, context)])

    async def stream(
        self, task: str, context: ToolContext | None = None
    ) -> AsyncIterator[str | AgentResult]:
        """Yield text as it is written. It is the output, unless an `AgentResult` comes last."""
        result = await self.execute(task, context)
        if isinstance(result.output, str):
            yield result.output
        yield result


def streams(agent: BaseAgent) -> bool:
    """Tell whether the agent defines its own `stream`."""
    return type(agent).stream is not BaseAgent.stream


def result_of(agent: BaseAgent, task: str, pieces: list[str | AgentResult]) -> AgentResult:
    """Build the result from all that an agent's `stream` yielded."""
    if pieces and isinstance(pieces[-1], AgentResult):
        return pieces[-1]
    texts = [piece for piece in pieces if isinstance(piece, str)]
    if len(texts) < len(pieces):
        raise TypeError("`stream` must yield text, and at most one AgentResult, last")
    return AgentResult(agent_id=agent.agent_id, task=task, output="".join(texts))


class LinkedAgent(BaseAgent):
    """A built-in agent. A workflow never calls its `execute`: it holds the agent's program."""

    _design: Design
    _functions: Mapping[str, Callable[..., Any]] = {}
    _types: Mapping[str, PythonRules] = {}


def parts_of(
    agent: LinkedAgent,
) -> tuple[Design, Mapping[str, Callable[..., Any]], Mapping[str, PythonRules]]:
    """Return a built-in agent's current design, and the tools and types that it brings with it."""
    about = {"description": agent.description, "capabilities": tuple(sorted(agent.capabilities))}
    return agent._design.model_copy(update=about), agent._functions, agent._types
