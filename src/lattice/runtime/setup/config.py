"""lattice.toml: the one file that may name code, hosts and secrets."""

import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar, get_args

from pydantic import BaseModel, ValidationError, model_validator
from pydantic_core import ErrorDetails

from lattice.lir.errors import ConfigError, suggest
from lattice.lir.nodes import ModelClass
from lattice.lir.program import Policy
from lattice.lir.values import path_text
from lattice.runtime.memory.memory_setup import MemorySettings
from lattice.runtime.routing.router_setup import RouterSettings
from lattice.runtime.settings import Settings, short_for
from lattice.runtime.setup import (
    agent_setup,
    model_setup,
    notify_settings,
    tool_settings,
    trigger_setup,
)
from lattice.runtime.setup.agent_setup import AgentSettings
from lattice.runtime.setup.head_setup import EmbedderSettings
from lattice.runtime.setup.model_setup import ModelSettings
from lattice.runtime.setup.notify_settings import NotifySettings
from lattice.runtime.setup.people_settings import PeopleSection, PersonSettings
from lattice.runtime.setup.tool_settings import McpSettings, ToolSettings
from lattice.runtime.setup.trigger_setup import TriggerSections, TriggerSettings
from lattice.runtime.storage import cluster_setup, journal_setup
from lattice.runtime.storage.cluster_setup import ClusterSettings
from lattice.runtime.storage.journal_setup import JournalSettings
from lattice.runtime.storage.placement import Placement, local_placement

FILE_NAME = "lattice.toml"
MAX_BYTES = 1_000_000

_PLACING = re.compile(rb"^\s*\[?\s*(journal|cluster)\b", re.MULTILINE)


class Placing(Settings):
    """The sections that every command reads, whether or not it runs anything."""

    journal: JournalSettings | None = None
    cluster: ClusterSettings | None = None

    @model_validator(mode="after")
    def _share_a_journal(self) -> Self:
        if self.cluster and not self.journal:
            raise ValueError("[cluster] needs a [journal] that its workers can share")
        return self


_Sections = TypeVar("_Sections", bound=Placing)


class Config(Placing):
    """The contents of lattice.toml."""

    models: dict[ModelClass, Annotated[ModelSettings, short_for("model")]] = {}
    embedder: Annotated[EmbedderSettings, short_for("model")] = EmbedderSettings()
    tools: dict[str, Annotated[ToolSettings, short_for("python")]] = {}
    agents: dict[str, AgentSettings] = {}
    mcp: dict[str, McpSettings] = {}
    memory: MemorySettings = MemorySettings()
    router: RouterSettings = RouterSettings()
    policies: tuple[Policy, ...] = ()
    people: PeopleSection = {}
    notify: NotifySettings = NotifySettings()
    triggers: TriggerSections = {}


_SECTIONS: dict[object, type[BaseModel]] = {
    "models": ModelSettings,
    "embedder": EmbedderSettings,
    "tools": ToolSettings,
    "mcp": McpSettings,
    "agents": AgentSettings,
    "memory": MemorySettings,
    "router": RouterSettings,
    "policies": Policy,
    "people": PersonSettings,
    "notify": NotifySettings,
    "triggers": TriggerSettings,
    "journal": JournalSettings,
    "cluster": ClusterSettings,
}
_SHAPES = model_setup.SHAPES | tool_settings.SHAPES | cluster_setup.SHAPES | trigger_setup.SHAPES
_SHAPES |= notify_settings.SHAPES


def find_config(workflow: Path | None) -> Path | None:
    """Find lattice.toml beside the workflow, or else in the current folder."""
    folders = [workflow.parent, Path.cwd()] if workflow else [Path.cwd()]
    paths = (folder / FILE_NAME for folder in folders)
    return next((path.resolve() for path in paths if path.is_file()), None)


def load_config(path: Path | None) -> Config:
    return Config() if path is None else _validated(Config, _read(path), path)


def load_section(path: Path, name: str) -> Config:
    """Read one section alone, so that a slip in another stops no run."""
    document = _read(path)
    return _validated(Config, {name: document[name]} if name in document else {}, path)


def placement_of(path: Path | None, workflow: tuple[str, Path] | None = None) -> Placement:
    """Return the journal of a lattice.toml, or else of the workflow with this name and file."""
    placing = _load_placing(path)
    if placing.journal is None:
        return local_placement(path, workflow)
    return Placement(None, placing.journal, placing.cluster, path)


def _load_placing(path: Path | None) -> Placing:
    """Read only `[journal]` and `[cluster]`, so no other mistake stops a listing or a cancel."""
    if path is None:
        return Placing()
    try:
        document = _read(path)
    except ConfigError:
        with suppress(OSError), path.open("rb") as file:
            if not _PLACING.search(file.read(MAX_BYTES)):
                return Placing()
        raise
    own = {name: document[name] for name in Placing.model_fields if name in document}
    return _validated(Placing, own, path)


def _validated(kind: type[_Sections], document: dict[str, Any], path: Path) -> _Sections:
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        # Pydantic's own text would quote the values, and one may be a secret.
        problems = "".join(f"\n  {_describe(each)}" for each in error.errors())
        raise ConfigError(f"these settings are wrong:{problems}", where=str(path)) from None


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"it is over the limit of {MAX_BYTES:,} bytes", where=str(path))
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        problem, fix = f"it cannot be read: {error.strerror}", "give its path with --config"
    except UnicodeDecodeError:
        problem, fix = "it is not UTF-8 text", "save it as UTF-8"
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        problem = f"it is not valid TOML: {error}"
        fix = "put text in double quotes, and a Windows path in single quotes"
    raise ConfigError(problem, where=str(path), fix=fix)


def _describe(error: ErrorDetails) -> str:
    place = tuple(part for part in error["loc"] if part != "[key]")
    problem = error["msg"].replace("Input", "it").removeprefix("Value error, ")
    if not place:
        return problem
    fix = (journal_setup.SHAPES if place[0] == "journal" else _SHAPES).get(str(place[-1]), "")
    if error["type"] == "extra_forbidden":
        section = Config if len(place) == 1 else _SECTIONS[place[0]]
        known = agent_setup.keys_at(place) if section is AgentSettings else section.model_fields
        problem, fix = "there is no such setting", suggest(str(place[-1]), known)
    elif "[key]" in error["loc"]:
        problem, fix = "there is no such model class", suggest(str(place[-1]), get_args(ModelClass))
    elif error["type"] == "string_pattern_mismatch":
        problem = "it has the wrong form"
    return f"{path_text(place)}: {problem}" + (f"; {fix}" if fix else "")
