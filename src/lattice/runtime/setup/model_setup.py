"""Builds models from the `[models]` section."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from lattice.contracts.models import Model
from lattice.lir.errors import UsageError
from lattice.models.anthropic import AnthropicModel
from lattice.models.hosted import HostedModel, secrets_of
from lattice.models.litellm import LiteLLMModel
from lattice.models.local import LocalModel
from lattice.models.openai import OllamaModel, OpenAIModel
from lattice.runtime.settings import Settings

_HOSTED: dict[str, type[HostedModel]] = {
    kind.provider: kind for kind in (OpenAIModel, AnthropicModel, OllamaModel, LiteLLMModel)
}
_PROVIDERS = ("local", *_HOSTED)
_NAMING = 'write "PROVIDER:NAME", where PROVIDER is one of ' + ", ".join(_PROVIDERS)

SHAPES = {
    "model": _NAMING,
    "base_url": 'write a URL, such as "http://127.0.0.1:8080/v1"',
    "api_key_env": "give the name of an environment variable, not the key itself",
    "usd_per_mtok": "write dollars per million tokens as [input, output]",
    "cache_usd_per_mtok": "write dollars per million cached tokens as [read, write]",
    "options": 'write a table of request fields, such as { reasoning_effort = "low" }',
}

_Price = Annotated[float, Field(ge=0, le=1e9, allow_inf_nan=False)]
_OWN_FIELDS = (
    *("model", "messages", "system", "max_tokens", "max_completion_tokens", "n", "stream"),
    *("stream_options", "response_format", "tools", "api_key", "api_base", "base_url"),
)
"""Budgets, validation and the care of keys rest on these."""


class ModelSettings(Settings):
    """One model's table under `[models]`."""

    model: str = Field(pattern=rf"^({'|'.join(_PROVIDERS)}):.+")
    base_url: str | None = Field(default=None, pattern=r"^https?://")
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Za-z_]\w*$")
    usd_per_mtok: tuple[_Price, _Price] | None = None
    cache_usd_per_mtok: tuple[_Price, _Price] | None = None
    context_tokens: int | None = Field(default=None, ge=256)
    concurrency: int | None = Field(default=None, ge=1)
    rpm: int | None = Field(default=None, ge=1)
    tpm: int | None = Field(default=None, ge=1)
    threads: int | None = Field(default=None, ge=1)
    gpu_layers: int | None = Field(default=None, ge=0)
    options: dict[str, JsonValue] = {}

    @field_validator("options")
    @classmethod
    def _leave_own_fields(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name in filter(options.__contains__, _OWN_FIELDS):
            raise ValueError(f"Lattice sets `{name}` itself")
        return options

    @model_validator(mode="after")
    def _price_all_tokens(self) -> Self:
        if self.cache_usd_per_mtok and not self.usd_per_mtok:
            raise ValueError("`cache_usd_per_mtok` needs `usd_per_mtok` beside it")
        return self

    def __hash__(self) -> int:
        return hash((self.model, self.base_url))

    def secrets(self) -> Iterator[str]:
        return secrets_of(self.api_key_env, self.base_url)


def settings_for(name: str) -> ModelSettings:
    """Return the settings for a model that was named in Python."""
    provider, _, rest = name.partition(":")
    if provider not in _PROVIDERS or not rest:
        raise UsageError(f"`{name}` names no model", fix=_NAMING)
    return ModelSettings(model=name)


def build_model(settings: ModelSettings, base: Path) -> Model:
    provider, _, name = settings.model.partition(":")
    if provider == "local":
        return LocalModel(
            name,
            base=base,
            context_tokens=settings.context_tokens,
            threads=settings.threads,
            gpu_layers=settings.gpu_layers,
            concurrency=settings.concurrency,
        )
    own = settings.model_dump(
        exclude={"model", "rpm", "tpm", "threads", "gpu_layers"}, exclude_none=True
    )
    return _HOSTED[provider](name, **own)
