"""The ReAct tool agent, and a registry of tools to give it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

from lattice.agents.built_in import BuiltIn, settings_of
from lattice.agents.critic import Critic
from lattice.compiler.authoring.builder import typed_schema
from lattice.lir.agents import TEXT, Design
from lattice.lir.errors import UsageError
from lattice.lir.nodes import ModelClass
from lattice.lir.python_rules import PythonRules

Function: TypeAlias = Callable[..., Any]
_Tool = TypeVar("_Tool", bound=Function | str)


class ToolRegistry:
    """Functions, and the names of configured tools, such as `time.get_current_time` or `time.*`."""

    def __init__(self, tools: Iterable[Function | str] | Mapping[str, Function] = ()) -> None:
        self._tools: dict[str, Function | str] = {}
        if isinstance(tools, Mapping):
            for name, each in tools.items():
                self.register(each, name=name)
        else:
            for tool in [tools] if isinstance(tools, str) or callable(tools) else tools:
                self.register(tool)

    def register(self, tool: _Tool, /, *, name: str | None = None) -> _Tool:
        """Add a tool, also as a decorator.

        A plain function is `once`; `@tool(effect=…)` says otherwise.
        """
        own = getattr(tool, "name", None) or getattr(tool, "__name__", None)
        name = tool if isinstance(tool, str) else name or own
        if not name or not (isinstance(tool, str) or callable(tool)):
            fix = 'pass a function, a configured tool\'s name, or `tool(function, name="…")`'
            raise UsageError(f"{tool!r} is not a tool with a name", fix=fix)
        if self._tools.setdefault(name, tool) != tool:
            raise UsageError(f"two tools are named `{name}`", fix="pass `name=` for one")
        return tool

    def __iter__(self) -> Iterator[str]:
        return iter(self._tools)

    def __len__(self) -> int:
        return len(self._tools)


class ToolAgent(BuiltIn):
    """Chooses a tool or none, fills in its arguments and calls it, until it can answer.

    With no tools it answers from its instruction alone.
    """

    def __init__(
        self,
        agent_id: str,
        name: str | None = None,
        *,
        instruction: str = "",
        tools: ToolRegistry | Iterable[Function | str] | Mapping[str, Function] = (),
        max_rounds: int = 5,
        model: ModelClass = "SMALL_EXEC",
        schema: object = None,
        max_words: int = 150,
        max_result_bytes: int = 3000,
        approvals: bool = False,
        critic: Critic | None = None,
        capabilities: Iterable[str] | None = None,
        description: str | None = None,
    ) -> None:
        about = instruction if description is None else description
        super().__init__(agent_id, name, capabilities=capabilities, description=about)
        if critic is not None and not isinstance(critic, Critic):
            raise UsageError(f"{critic!r} is not a critic", fix="pass `critic=Critic(…)`")
        given = (tools if isinstance(tools, ToolRegistry) else ToolRegistry(tools))._tools
        self._functions = {name: each for name, each in given.items() if not isinstance(each, str)}
        self._types: dict[str, PythonRules] = {}
        with settings_of(agent_id):
            self._design = Design(
                kind="tools",
                result=typed_schema(schema, f"agent {agent_id}", self._types) or TEXT,
                instruction=instruction,
                tools=tuple(given),
                max_rounds=max_rounds,
                model=model,
                max_words=max_words,
                max_result_bytes=max_result_bytes,
                approvals=approvals,
                review=critic._design.review if critic else None,
            )
