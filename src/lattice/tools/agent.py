"""A user's Python agent, called the way a tool is."""

from lattice.contracts.agents import BaseAgent
from lattice.contracts.tools import ToolContext, ToolResult
from lattice.lir.program import Signature
from lattice.lir.python_types import to_json
from lattice.lir.values import Json, to_nanos


class PythonAgent:
    def __init__(self, agent: BaseAgent) -> None:
        self._agent = agent
        self.signature = Signature(
            arguments={"type": "object", "properties": {"task": {"type": "string"}}},
            effect=agent.effect,
            capabilities=tuple(sorted(agent.capabilities)),
            max_nanos=to_nanos(agent.max_cost_usd),
        )

    async def call(self, args: dict[str, Json], context: ToolContext) -> ToolResult:
        result = await self._agent.execute(args["task"], context)
        nanos = None if result.cost_usd is None else max(0, to_nanos(result.cost_usd))
        return ToolResult(to_json(result.output), nanos)
