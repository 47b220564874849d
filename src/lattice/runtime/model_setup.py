"""`[models]`: from a setting to a model."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote

from pydantic import Field

from lattice.contracts.models import Model
from lattice.lir.errors import UsageError
from lattice.models.local import LocalModel
from lattice.models.openai import OpenAIModel
from lattice.runtime.settings import Settings

SHAPES = {
    "model": 'write "local:NAME" or "openai:NAME"',
    "base_url": 'write a URL, such as "http://127.0.0.1:8080/v1"',
    "api_key_env": "give the name of an environment variable, not the key itself",
    "usd_per_mtok": "write dollars per million tokens as [input, output]",
}

_Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_URL_SECRET = re.compile(r"://(?:[^/:@]*:)?([^/@]+)@|[?&][^=&]*=([^&#]+)")


class ModelSettings(Settings):
    model: str = Field(pattern=r"^(local|openai):.+")
    base_url: str | None = Field(default=None, pattern=r"^https?://")
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Za-z_]\w*$")
    usd_per_mtok: tuple[_Price, _Price] | None = None
    context_tokens: int | None = Field(default=None, ge=256)
    concurrency: int = Field(default=8, ge=1)
    rpm: int | None = Field(default=None, ge=1)
    tpm: int | None = Field(default=None, ge=1)
    threads: int | None = Field(default=None, ge=1)

    def secrets(self) -> Iterator[str]:
        yield os.environ.get(self.api_key_env or "", "")
        for found in map("".join, _URL_SECRET.findall(self.base_url or "")):
            yield from (found, unquote(found))


def settings_for(name: str) -> ModelSettings:
    """For a model that was named in Python."""
    if not name.startswith(("local:", "openai:")):
        raise UsageError(f"`{name}` names no model", fix=f'write "local:{name}"')
    return ModelSettings(model=name)


def build_model(settings: ModelSettings, base: Path) -> Model:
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
