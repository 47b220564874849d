"""Agents as a runtime holds them. A user's Python agent is called the way a tool is."""

import inspect
import math
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, get_args

from pydantic import PydanticUserError

from lattice.contracts.agents import AgentResult, BaseAgent, result_of, streams
from lattice.contracts.tools import NothingDone, ToolContext, ToolIdentity, ToolResult
from lattice.lir.agents import Design, Review
from lattice.lir.errors import UsageError, suggest
from lattice.lir.program import EffectKind, Signature
from lattice.lir.python_rules import PythonRules
from lattice.lir.python_types import schema_of
from lattice.lir.schema import Schema
from lattice.lir.values import Json, to_nanos
from lattice.tools.identity import identity_of
from lattice.tools.python import checked_result

Write = Callable[[str], Awaitable[None]]


@dataclass(frozen=True)
class BuiltInAgent:
    """A built-in agent's signature.

    It is linked in, so only a run older than its setting calls it.
    """

    signature: Design
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    types: Mapping[str, PythonRules] = field(default_factory=dict)
    identity = ToolIdentity("built-in agent")

    async def call(self, args: dict[str, Json], context: ToolContext) -> ToolResult:
        raise NothingDone("it was a Python agent as this run began, and is now a built-in one")


class PythonAgent:
    """Calls a user's Python agent as a tool, and streams what it writes."""

    def __init__(self, agent: BaseAgent, review: Review | None = None) -> None:
        self.identity = identity_of(agent)
        self.agent = agent
        who = f"the agent `{agent.agent_id}`"
        if agent.effect not in get_args(EffectKind):
            fix = suggest(str(agent.effect), get_args(EffectKind))
            raise UsageError(f"{who} has `{agent.effect}` for its effect", fix=fix)
        if not _is_amount(agent.max_cost_usd):
            problem = f"{who} has {agent.max_cost_usd!r} for its `max_cost_usd`"
            raise UsageError(problem, fix="give a number of dollars, 0 or more")
        if not streams(agent) and not _takes_a_call(agent.execute):  # Or its run would be in doubt.
            fix = "write `async def execute(self, task, context=None)`"
            raise UsageError(f"the `execute` of {who} cannot be called", fix=fix)
        declared: dict[str, Any] = {
            "arguments": {"type": "object", "properties": {"task": {"type": "string"}}},
            "result": _schema(agent.output_schema, who),
            "effect": agent.effect,
            "description": agent.description,
            "capabilities": tuple(sorted(agent.capabilities)),
            "max_nanos": to_nanos(agent.max_cost_usd),
        }
        self._rules = PythonRules.of(agent.output_schema)
        self.signature = (
            Design(kind="python", review=review, **declared) if review else Signature(**declared)
        )

    async def call(
        self, args: dict[str, Json], context: ToolContext, write: Write | None = None
    ) -> ToolResult:
        result: object
        if streams(self.agent):
            result = await self._streamed(args["task"], context, write)
        else:
            result = await self.agent.execute(args["task"], context)
        if not isinstance(result, AgentResult):
            raise TypeError(f"`execute` must return an AgentResult, not {type(result).__name__}")
        nanos = None  # A cost that is no amount is charged as the most that it could be.
        if result.cost_usd is not None and _is_amount(result.cost_usd):
            nanos = to_nanos(result.cost_usd)
        return ToolResult(checked_result(result.output, self._rules), nanos)

    async def _streamed(self, task: str, context: ToolContext, write: Write | None) -> AgentResult:
        pieces = []
        stream: Any = self.agent.stream(task, context)
        async with aclosing(stream):
            async for piece in stream:
                pieces.append(piece)
                if write and isinstance(piece, str):
                    await write(piece)
        return result_of(self.agent, task, pieces)


def _takes_a_call(execute: Callable[..., Any]) -> bool:
    try:
        inspect.signature(execute).bind("task", "context")
    except TypeError:
        return False
    return any(map(inspect.iscoroutinefunction, (execute, inspect.unwrap(execute))))


def _is_amount(usd: Any) -> bool:
    try:
        return math.isfinite(usd) and bool(usd >= 0)
    except TypeError:
        return False


def _schema(given: object, who: str) -> Schema:
    if given is None or isinstance(given, dict):
        return given or {}
    try:
        return schema_of(given, "serialization")
    except (PydanticUserError, TypeError, NameError):
        fix = "give a Pydantic model, or a JSON Schema as a dict"
        raise UsageError(f"the `output_schema` of {who} is no schema", fix=fix) from None
