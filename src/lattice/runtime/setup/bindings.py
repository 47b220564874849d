"""Binds the names in a workflow to models, tools and agents, from Python or lattice.toml."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path
from typing import Any, TypeAlias, get_args

from lattice.contracts.agents import BaseAgent
from lattice.contracts.heads import Embedder
from lattice.contracts.models import Model, call_tokens, capabilities_of
from lattice.contracts.tools import BoundTool, Tool
from lattice.heads import HEADS_VERSION, LearnedTier
from lattice.lir.errors import ConfigError, UsageError, suggest
from lattice.lir.nodes import ModelClass
from lattice.lir.program import Catalogue, Price
from lattice.lir.values import Json
from lattice.models.local import DEFAULT_MODEL
from lattice.runtime.embedding import WordEmbedder
from lattice.runtime.memory.memory_setup import configured_memory, memory_tools
from lattice.runtime.memory.scoped import ScopedMemory
from lattice.runtime.routing.step_routing import Routing
from lattice.runtime.setup import head_setup
from lattice.runtime.setup.agent_setup import bound_agents, configured_agents, functions_of
from lattice.runtime.setup.config import load_config
from lattice.runtime.setup.live_sections import live_people, live_policies
from lattice.runtime.setup.masking import Masking
from lattice.runtime.setup.model_setup import ModelSettings, build_model, settings_for
from lattice.runtime.setup.rate_limit import RateLimitedModel
from lattice.runtime.setup.tool_setup import configured_servers, configured_tools
from lattice.runtime.storage.stores import Stores
from lattice.tools.python import PythonTool
from lattice.tools.toolbox import Signatures, Toolbox

MODEL_CLASSES: tuple[ModelClass, ...] = get_args(ModelClass)

Function: TypeAlias = Callable[..., Any]
Models: TypeAlias = Model | str | Mapping[str, Model | str]
Tools: TypeAlias = Iterable[Function] | Mapping[str, Function]
Agents: TypeAlias = Iterable[BaseAgent] | Mapping[str, BaseAgent]


@dataclass
class Provided:
    """What was passed in Python, and the models already open, which all configurations share."""

    models: dict[str, Model | str]
    tools: dict[str, BoundTool]
    agents: dict[str, BoundTool]
    open_models: dict[object, RateLimitedModel] = field(default_factory=dict)
    open_heads: dict[object, LearnedTier] = field(default_factory=dict)

    @classmethod
    def of(cls, models: Models | None, tools: Tools, agents: Agents) -> "Provided":
        if not isinstance(models, Mapping):
            models = {} if models is None else _in_every_class(models)
        for name in models.keys() - set(MODEL_CLASSES):
            raise UsageError(f"`{name}` is not a model class", fix=suggest(name, MODEL_CLASSES))
        if not isinstance(tools, Mapping):
            tools = {getattr(each, "name", None) or each.__name__: each for each in tools}
        return cls(
            dict(models),
            {name: python_tool(name, each) for name, each in tools.items()},
            bound_agents(agents),
        )

    async def aclose(self) -> None:
        while self.open_heads:
            await self.open_heads.popitem()[1].aclose()
        while self.open_models:
            if close := getattr(self.open_models.popitem()[1].model, "aclose", None):
                await close()


def _in_every_class(model: Model | str) -> dict[str, Model | str]:
    first, *others = MODEL_CLASSES
    playing = getattr(model, "_playing", lambda _: model)  # See `testing.ScriptedModel`.
    return {first: model} | {name: playing(name) for name in others}


def python_tool(name: str, function: Function) -> PythonTool:
    return PythonTool(function if isinstance(function, Tool) else Tool(function, name))


class Bindings:
    """The models, tools, agents and stores of one configuration. Python's arguments come first."""

    def __init__(self, path: Path | None, provided: Provided, stores: Stores) -> None:
        self.path = path
        self.folder = path and path.parent
        """No path in a workflow that is inside this folder may leave it."""
        self.config = load_config(path)
        self.loaded_at = time.time_ns()
        self.policies = live_policies(path)
        self.people = live_people(path)
        masking = Masking(self.config)
        self.masked, self.without_secrets = masking.result, masking.message
        self.masked_stream = masking.stream
        self._provided = provided
        self._stores = stores
        self.routing = Routing(self.config.router, stores, self._embedder)
        self._models: dict[ModelClass, RateLimitedModel] = {}
        tools, self.agents, servers = dict(provided.tools), dict(provided.agents), {}
        if path is not None:
            wanted = {name: each for name, each in self.config.tools.items() if name not in tools}
            tools = configured_tools(wanted, path) | tools
            servers = configured_servers(self.config.mcp, self.config.policies, path)
            self.agents = configured_agents(self.config.agents, path) | self.agents
        brought = {name: python_tool(name, f) for name, f in functions_of(self.agents).items()}
        memory = memory_tools(lambda: self.memory, facts=self.config.memory.facts)
        self.tools = Toolbox(memory | brought | tools, servers)
        self.from_python = {*provided.tools, *provided.agents, *functions_of(provided.agents)}

    def catalogue(self, tools: Mapping[str, BoundTool]) -> Catalogue:
        profiles = {name: self.model(name).profile for name in MODEL_CLASSES}
        return Catalogue(
            tools=Signatures(tools),
            servers=self.tools.servers,
            agents={name: agent.signature for name, agent in self.agents.items()},
            prices={
                name: Price(each.name, each.usd_per_mtok, call_tokens(each))
                for name, each in profiles.items()
            },
            policies=self.policies.current(),
            people=self.people.current(),
            embedder=self.config.embedder.identity,
            heads_version=str(HEADS_VERSION),
        )

    def unloaded(self) -> list[str]:
        """List the tools, MCP servers and agents that lattice.toml has gained since it was read."""
        try:
            now, then = load_config(self.path), self.config
        except ConfigError:
            return []
        gained = now.tools.keys() - then.tools, now.mcp.keys() - then.mcp
        return sorted((now.agents.keys() - then.agents).union(*gained))

    def is_set(self, name: ModelClass) -> bool:
        return name in self._provided.models or name in self.config.models

    def set_among(self, names: Iterable[ModelClass]) -> list[Json]:
        """List the configured model classes that would answer for these."""
        used = set(map(self._answering_for, names))
        return [name for name in MODEL_CLASSES if name in used and self.is_set(name)]

    def require_models(self, names: Iterable[ModelClass]) -> None:
        """Raise if a class is unset, since a weaker model would answer for it unnoticed."""
        for name in filterfalse(self.is_set, names):
            raise ConfigError(
                f"this run uses the model class {name}, which is not set here",
                fix=f"set {name} under [models] in lattice.toml",
                code="missing_model",
            )

    @property
    def has_models_from_python(self) -> bool:
        return bool(self._provided.models)

    def model(self, name: ModelClass) -> RateLimitedModel:
        if name not in self._models:
            answering = self._answering_for(name)
            self._models[name] = self._open(name) if answering == name else self.model(answering)
        return self._models[name]

    def wrap_models(self, wrap: Callable[[Model], Model]) -> None:
        """Put a wrapper around each model. Other bindings that share the models are unaffected."""
        shared = {name: self.model(name) for name in MODEL_CLASSES}
        own = {each: copy(each) for each in shared.values()}
        for each in own.values():
            each.model = wrap(each.model)
        self._models = {name: own[each] for name, each in shared.items()}

    @property
    def heads(self) -> LearnedTier:
        settings, base = self.config.embedder, self.path.parent if self.path else Path.cwd()
        opened = self._provided.open_heads
        if (identity := (settings, self.path)) not in opened:
            opened[identity] = head_setup.build_heads(settings, base)
        return opened[identity]

    def has_heads(self, name: ModelClass) -> bool:
        """Say whether nodes on this class have heads. A hosted one needs the `local` extra."""
        paced = self.model(name)
        if hasattr(paced.model, "_playing"):  # See `testing.ScriptedModel`.
            return False
        return head_setup.IS_INSTALLED or capabilities_of(paced.profile).runs_in_process

    @property
    def memory(self) -> ScopedMemory:
        return configured_memory(self.config.memory, self._stores, self._embedder)

    def _answering_for(self, name: ModelClass) -> ModelClass:
        """Return the class that answers for this one: the next one down that is set."""
        while (rank := MODEL_CLASSES.index(name)) and not self.is_set(name):
            name = MODEL_CLASSES[rank - 1]
        return name

    def _embedder(self) -> Embedder:
        """Return the embedder for memory and the router. With no learned tier, it hashes words."""
        return self.heads if self.has_heads("SMALL_EXEC") else WordEmbedder()

    def _open(self, name: ModelClass) -> RateLimitedModel:
        given = self._provided.models.get(name) or self.config.models.get(name)
        given = given or f"local:{DEFAULT_MODEL}"
        opened = self._provided.open_models
        if not isinstance(given, str | ModelSettings):
            return opened.setdefault(id(given), RateLimitedModel(given))
        if isinstance(given, str):
            given = settings_for(given)
        base = self.path.parent if self.path and name not in self._provided.models else Path.cwd()
        is_file = os.path.exists(base / given.model.partition(":")[2])  # noqa: PTH110 (never raises)
        if (identity := (given, is_file and base)) not in opened:
            opened[identity] = RateLimitedModel(build_model(given, base), given.rpm, given.tpm)
        return opened[identity]
