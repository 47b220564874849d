"""Embedded models: llama.cpp on this machine, with no key and no service."""

import asyncio
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from lattice.contracts.heads import ModelView
from lattice.contracts.models import ModelProfile, ModelReply, ModelRequest
from lattice.lir.errors import missing_extra
from lattice.util.threads import in_thread

if TYPE_CHECKING:
    from lattice.models.local.session import LoadedModel

__all__ = ["DEFAULT_MODEL", "LocalModel"]

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

_CONTEXT_TOKENS = 6144
_CONCURRENCY = 4
_NEEDS = ("gguf", "huggingface_hub", "regex", "xllamacpp")


class LocalModel:
    """An embedded model. `name` is a hub name or a path from `base`, loaded on first use."""

    def __init__(
        self,
        name: str,
        *,
        base: Path,
        context_tokens: int | None = None,
        threads: int | None = None,
        concurrency: int | None = None,
        gpu_layers: int | None = None,
    ) -> None:
        self._name = name
        self._base = base
        self._context_tokens = context_tokens or _CONTEXT_TOKENS
        self._threads = threads
        self._gpu_layers = gpu_layers
        self._concurrency = concurrency or _CONCURRENCY
        self._session: LoadedModel | None = None
        self._opening = asyncio.Lock()
        self.state_reader = _StateReader(self)

    @property
    def profile(self) -> ModelProfile:
        return ModelProfile(
            f"local:{self._name}",
            self._context_tokens,
            usd_per_mtok=(0, 0),
            concurrency=self._concurrency,
            is_embedded=True,
            provider="local",
            model_id=self._name,
        )

    async def prepare(self) -> None:
        """Download, convert and load the model, as far as that is still to do."""
        await self._open()

    async def complete(self, request: ModelRequest) -> ModelReply:
        return await (await self._open()).complete(request)

    async def aclose(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.server.aclose()

    async def _open(self) -> "LoadedModel":
        async with self._opening:
            if self._session and self._session.server.alive:
                return self._session
            await self.aclose()
            file = await self.locate()
            from lattice.models.local.server import ServerSettings
            from lattice.models.local.session import LoadedModel

            settings = ServerSettings(self._context_tokens, self._threads, self._gpu_layers)
            self._session = await LoadedModel.open(file, settings, self._concurrency)
            return self._session

    async def locate(self) -> Path:
        """Return the model's GGUF file, which may first be downloaded and converted."""
        if not all(map(find_spec, _NEEDS)):
            raise missing_extra("local", f"the model `local:{self._name}`")
        from lattice.models.local.files import locate

        return await in_thread(partial(locate, self._name, self._base))


class _StateReader:
    """Gives a probe the hidden states of a `LocalModel`, from the weights that it has loaded."""

    def __init__(self, model: LocalModel) -> None:
        self.name = model.profile.name
        self._model = model
        self._reading = asyncio.Lock()

    async def fingerprint(self) -> object:
        file = await self._model.locate()
        from lattice.models.local.files import fingerprint

        return fingerprint(file)

    async def read(self, prompt: str, labels: Sequence[str], text: str) -> ModelView:
        # Reading a prompt gains nothing from sharing a pass, and its rounding would vary.
        async with self._reading:
            return await (await self._model._open()).read(prompt, labels, text)
