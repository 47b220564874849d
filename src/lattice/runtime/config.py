"""lattice.toml: the one file that may name code, hosts and secrets."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from lattice.lir.errors import ConfigError, suggest
from lattice.lir.nodes import ModelClass
from lattice.lir.program import EffectKind, Policy
from lattice.lir.values import path_text

FILE_NAME = "lattice.toml"
MAX_BYTES = 1_000_000

_Reference = Annotated[str, Field(pattern=r"^\w+(\.\w+)*:\w+(\.\w+)*$")]
_Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class ModelSettings(_Settings):
    model: str = Field(pattern=r"^(local|openai):.+")
    base_url: str | None = Field(default=None, pattern=r"^https?://")
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Za-z_]\w*$")
    usd_per_mtok: tuple[_Price, _Price] | None = None
    context_tokens: int | None = Field(default=None, ge=256)
    concurrency: int = Field(default=8, ge=1)
    rpm: int | None = Field(default=None, ge=1)
    tpm: int | None = Field(default=None, ge=1)
    threads: int | None = Field(default=None, ge=1)


class ToolSettings(_Settings):
    python: _Reference
    effect: EffectKind | None = None


class AgentSettings(_Settings):
    python: _Reference


def _short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


class Config(_Settings):
    models: dict[ModelClass, Annotated[ModelSettings, _short_for("model")]] = {}
    tools: dict[str, Annotated[ToolSettings, _short_for("python")]] = {}
    agents: dict[str, AgentSettings] = {}
    policies: tuple[Policy, ...] = ()


_SECTIONS: dict[object, type[BaseModel]] = {
    "models": ModelSettings,
    "tools": ToolSettings,
    "agents": AgentSettings,
    "policies": Policy,
}
_SHAPES = {
    "model": 'write "local:NAME" or "openai:NAME"',
    "python": 'write "module:name", with module.py beside this file',
    "base_url": 'write a URL, such as "http://127.0.0.1:8080/v1"',
    "api_key_env": "give the name of an environment variable, not the key itself",
    "usd_per_mtok": "write dollars per million tokens as [input, output]",
}


def find_config(workflow: Path | None) -> Path | None:
    """Beside the workflow, else in the current folder."""
    folders = [workflow.parent, Path.cwd()] if workflow else [Path.cwd()]
    paths = (folder / FILE_NAME for folder in folders)
    return next((path.resolve() for path in paths if path.is_file()), None)


def load_config(path: Path | None) -> Config:
    if path is None:
        return Config()
    try:
        return Config.model_validate(_read(path))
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
    problem, fix = error["msg"].replace("Input", "it"), _SHAPES.get(str(place[-1]), "")
    if error["type"] == "extra_forbidden":
        known = (Config if len(place) == 1 else _SECTIONS[place[0]]).model_fields
        problem, fix = "there is no such setting", suggest(str(place[-1]), known)
    elif "[key]" in error["loc"]:
        problem, fix = "there is no such model class", suggest(str(place[-1]), get_args(ModelClass))
    elif error["type"] == "string_pattern_mismatch":
        problem = "it has the wrong form"
    return f"{path_text(place)}: {problem}" + (f"; {fix}" if fix else "")
