"""The base of a user's own Python agent."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from lattice.contracts.tools import ToolContext
from lattice.lir.program import EffectKind
from lattice.lir.values import Json


@dataclass(frozen=True, kw_only=True)
class AgentResult:
    agent_id: str
    task: str
    output: Json
    cost_usd: float | None = None
    """None is charged as the agent's `max_cost_usd`."""


class BaseAgent(ABC):
    """Lattice cannot see inside it, so it declares its effect, capabilities and maximum cost."""

    capabilities: Iterable[str] = ()
    effect: EffectKind = "once"
    max_cost_usd: float = 0.0

    def __init__(
        self, agent_id: str, name: str | None = None, *, capabilities: Iterable[str] | None = None
    ) -> None:
        self.agent_id = agent_id
        self.name = name or agent_id
        if capabilities is not None:
            self.capabilities = tuple(capabilities)

    @abstractmethod
    async def execute(self, task: str, context: ToolContext | None = None) -> AgentResult: ...
