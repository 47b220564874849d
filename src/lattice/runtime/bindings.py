"""What the names in a workflow mean: one configuration, under what the caller passed in Python."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias, get_args
from urllib.parse import unquote

from lattice.contracts import secrets
from lattice.contracts.agents import BaseAgent
from lattice.contracts.models import Model
from lattice.contracts.tools import BoundTool, Tool
from lattice.lir.errors import ConfigError, UsageError, suggest
from lattice.lir.nodes import ModelClass
from lattice.lir.program import Catalogue, Price
from lattice.models.local import DEFAULT_MODEL, LocalModel
from lattice.models.openai import OpenAIModel
from lattice.runtime.config import ModelSettings, load_config
from lattice.runtime.pacing import PacedModel
from lattice.tools.agent import PythonAgent
from lattice.tools.importing import import_named
from lattice.tools.python import PythonTool

MODEL_CLASSES: tuple[ModelClass, ...] = get_args(ModelClass)

Function: TypeAlias = Callable[..., Any]
Models: TypeAlias = Model | str | Mapping[str, Model | str]
Tools: TypeAlias = Iterable[Function] | Mapping[str, Function]
Agents: TypeAlias = Iterable[BaseAgent] | Mapping[str, BaseAgent]

_URL_PASSWORD = re.compile(r"(?<=://)([^/\s:@]{0,256}):[^/\s@]{1,256}@")
_URL_SECRET = re.compile(r"://(?:[^/:@]*:)?([^/@]+)@|[?&][^=&]*=([^&#]+)")


@dataclass
class Provided:
    """What was passed in Python, and the models already open, which all configurations share."""

    models: dict[str, Model | str]
    tools: dict[str, BoundTool]
    agents: dict[str, BoundTool]
    open_models: dict[object, PacedModel] = field(default_factory=dict)

    @classmethod
    def of(cls, models: Models | None, tools: Tools, agents: Agents) -> "Provided":
        if not isinstance(models, Mapping):
            models = {} if models is None else _in_every_class(models)
        for name in models.keys() - set(MODEL_CLASSES):
            raise UsageError(f"`{name}` is not a model class", fix=suggest(name, MODEL_CLASSES))
        if not isinstance(tools, Mapping):
            tools = {getattr(each, "name", None) or each.__name__: each for each in tools}
        if not isinstance(agents, Mapping):
            agents = {each.agent_id: each for each in agents}
        return cls(
            dict(models),
            {name: python_tool(name, each) for name, each in tools.items()},
            {name: PythonAgent(each) for name, each in agents.items()},
        )

    async def aclose(self) -> None:
        while self.open_models:
            if close := getattr(self.open_models.popitem()[1].model, "aclose", None):
                await close()


def _in_every_class(model: Model | str) -> dict[str, Model | str]:
    first, *others = MODEL_CLASSES
    playing = getattr(model, "playing", lambda _: model)  # See `testing.ScriptedModel`.
    return {first: model} | {name: playing(name) for name in others}


def python_tool(name: str, function: Function) -> PythonTool:
    return PythonTool(function if isinstance(function, Tool) else Tool(function, name))


class Bindings:
    def __init__(self, path: Path | None, provided: Provided) -> None:
        self.path = path
        self._config = load_config(path)
        self._provided = provided
        self._models: dict[ModelClass, PacedModel] = {}
        self.tools = self._configured_tools() | provided.tools
        self.agents = self._configured_agents() | provided.agents

    def catalogue(self, tools: Mapping[str, BoundTool]) -> Catalogue:
        profiles = {name: self.model(name).profile for name in MODEL_CLASSES}
        return Catalogue(
            tools={name: tool.signature for name, tool in tools.items()},
            agents={name: agent.signature for name, agent in self.agents.items()},
            prices={name: Price(each.name, each.usd_per_mtok) for name, each in profiles.items()},
            policies=self._config.policies,
        )

    def is_set(self, name: ModelClass) -> bool:
        return name in self._provided.models or name in self._config.models

    @property
    def has_models_from_python(self) -> bool:
        return bool(self._provided.models)

    def model(self, name: ModelClass) -> PacedModel:
        """An unset class uses the next one down."""
        if name not in self._models:
            rank = MODEL_CLASSES.index(name)
            inherits = rank and not self.is_set(name)
            self._models[name] = (
                self.model(MODEL_CLASSES[rank - 1]) if inherits else self._open(name)
            )
        return self._models[name]

    def without_secrets(self, message: str) -> str:
        """Error messages often quote a URL or a header, and they are journaled."""
        for secret in self._secrets:
            message = message.replace(secret, "[secret]")
        return _URL_PASSWORD.sub(r"\1:[secret]@", message).encode(errors="replace").decode()

    @cached_property
    def _secrets(self) -> list[str]:
        values = secrets.in_environment()
        for settings in self._config.models.values():
            values.append(os.environ.get(settings.api_key_env or "", ""))
            for found in map("".join, _URL_SECRET.findall(settings.base_url or "")):
                values += [found, unquote(found)]
        return sorted((v for v in values if len(v) >= secrets.SHORTEST), key=len, reverse=True)

    def _open(self, name: ModelClass) -> PacedModel:
        given = self._provided.models.get(name) or self._config.models.get(name)
        given = given or f"local:{DEFAULT_MODEL}"
        opened = self._provided.open_models
        if not isinstance(given, str | ModelSettings):
            return opened.setdefault(id(given), PacedModel(given))
        if isinstance(given, str):
            if not given.startswith(("local:", "openai:")):
                raise UsageError(f"`{given}` names no model", fix=f'write "local:{given}"')
            given = ModelSettings(model=given)
        base = self.path.parent if self.path and name not in self._provided.models else Path.cwd()
        is_file = os.path.exists(base / given.model.partition(":")[2])  # noqa: PTH110 (never raises)
        if (identity := (given, is_file and base)) not in opened:
            opened[identity] = PacedModel(_build_model(given, base), given.rpm, given.tpm)
        return opened[identity]

    def _configured_tools(self) -> dict[str, BoundTool]:
        tools: dict[str, BoundTool] = {}
        for name, settings in self._config.tools.items():
            if name not in self._provided.tools:
                found = self._import(settings.python, callable, "a function")
                declared = found if isinstance(found, Tool) else Tool(found, name)
                effect = settings.effect or declared.effect
                tools[name] = PythonTool(replace(declared, name=name, effect=effect))
        return tools

    def _configured_agents(self) -> dict[str, BoundTool]:
        def is_agent(found: object) -> bool:
            return issubclass(found if isinstance(found, type) else type(found), BaseAgent)

        agents: dict[str, BoundTool] = {}
        for name, settings in self._config.agents.items():
            found = self._import(settings.python, is_agent, "a BaseAgent")
            try:
                agents[name] = PythonAgent(found(name) if isinstance(found, type) else found)
            except TypeError as error:
                fix = "name an instance, or let the class take its id alone"
                raise ConfigError(f"agent `{name}` cannot be made: {error}", fix=fix) from None
        return agents

    def _import(self, reference: str, fits: Callable[[object], bool], wanted: str) -> Any:
        assert self.path is not None
        if not fits(found := import_named(reference, self.path)):
            raise ConfigError(f"`{reference}` is not {wanted}", where=str(self.path))
        return found


def _build_model(settings: ModelSettings, base: Path) -> Model:
    provider, _, name = settings.model.partition(":")
    if provider == "local":
        return LocalModel(
            name, base=base, context_tokens=settings.context_tokens, threads=settings.threads
        )
    return OpenAIModel(
        name,
        base_url=settings.base_url,
        api_key=os.environ.get(settings.api_key_env or ""),
        usd_per_mtok=settings.usd_per_mtok,
        context_tokens=settings.context_tokens,
        concurrency=settings.concurrency,
    )
