"""Checks of the language models and the embedders."""

import os
import shutil
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, nullcontext, suppress
from functools import partial
from pathlib import Path

from lattice.contracts.models import Message, Model, ModelReply, ModelRequest
from lattice.downloads import NotDownloaded, without_downloads
from lattice.heads import LearnedTier
from lattice.lir.errors import ConfigError, needing_extra
from lattice.models.local import DEFAULT_MODEL, LocalModel
from lattice.runtime.setup.config import Config
from lattice.runtime.setup.model_setup import ModelSettings, build_model, settings_for
from lattice.service.doctor.checks import Check, Concern
from lattice.util.cache import cache_folder
from lattice.util.threads import in_thread

_GREETING = ModelRequest("doctor", (Message("user", "Say OK."),), max_tokens=16)
_GIGABYTE = 10**9
_ROOM_TO_DOWNLOAD = 6 * _GIGABYTE
"""The default model's download, and its converted copy."""
_MEMORY_BESIDE_WEIGHTS = 2 * _GIGABYTE
_TO_LOAD, _TO_DOWNLOAD = 10, 500


def model_checks(config: Config, folder: Path, *, downloads: bool) -> Iterator[Check]:
    """Yield a check of each model that would be used, with one for classes that share a model."""

    def embedded(subject: str, attempt: Callable[[], Awaitable[str]], is_chosen: bool) -> Check:
        patience = _TO_DOWNLOAD if downloads else _TO_LOAD
        return Check(subject, partial(_if_there, attempt, downloads, is_chosen), True, patience)

    classes: dict[ModelSettings, list[str]] = {}
    for name, each in (
        {"SMALL_EXEC": settings_for(f"local:{DEFAULT_MODEL}")} | config.models
    ).items():
        classes.setdefault(each, []).append(name)
    for settings, names in classes.items():
        subject, model = f"models.{','.join(names)}", build_model(settings, folder)
        if isinstance(model, LocalModel):
            yield embedded(
                subject, partial(_try_embedded, model), settings in config.models.values()
            )
        else:
            yield Check(subject, partial(_try_hosted, model))
    embedder = config.embedder
    is_set = embedder.model_fields_set.__contains__
    yield embedded("embedder", partial(_try_embedder, embedder.model, folder), is_set("model"))
    if other := embedder.multilingual:
        attempt = partial(_try_embedder, other, folder)
        yield embedded("embedder.multilingual", attempt, is_set("multilingual"))


async def _if_there(attempt: Callable[[], Awaitable[str]], downloads: bool, is_chosen: bool) -> str:
    """Try an embedded model. What a default lacks is only a concern, as it may never be used."""
    try:
        with nullcontext() if downloads else without_downloads():
            return await attempt()
    except NotDownloaded as error:
        folder = next(each for each in (cache_folder(), *cache_folder().parents) if each.exists())
        free = shutil.disk_usage(folder).free
        problem = f"{error.where} is not downloaded yet, and {free / _GIGABYTE:.1f} GB is free"
        fix = "its first use downloads it, as does `lattice doctor --download`"
        if free < _ROOM_TO_DOWNLOAD:
            fix = f"free some space, or set LATTICE_CACHE to another disk; then {fix}"
        raise Concern(problem, fix) from None
    except ConfigError as error:
        if error.code == "missing_extra" and not is_chosen:
            raise Concern(error.message, error.fix) from None
        raise


async def _try_embedded(model: LocalModel) -> str:
    needed = (await model.locate()).stat().st_size + _MEMORY_BESIDE_WEIGHTS
    if (memory := _memory()) and memory < needed:
        raise Concern(
            f"{model.profile.name} may need {needed / _GIGABYTE:.1f} GB of memory, and there is"
            f" {memory / _GIGABYTE:.1f} GB, so it was not loaded",
            "choose a smaller model or a hosted one, or add memory",
        )
    return (await _greet(model))[1]


async def _try_hosted(model: Model) -> str:
    reply, said = await _greet(model)
    if reply.cost_usd is not None:
        return f"{said}, for ${reply.cost_usd:.6f}"
    if model.profile.usd_per_mtok is None:
        fix = "set its `usd_per_mtok`, so that costs are counted and dollar caps work"
        raise Concern(f"{said}, but its price is unknown", fix)
    return said


async def _greet(model: Model) -> tuple[ModelReply, str]:
    began = time.monotonic()
    try:
        reply = await model.complete(_GREETING)
    finally:
        if close := getattr(model, "aclose", None):
            await close()
    if reply.is_all_thinking:
        raise Concern(
            f"{model.profile.name} answered, but spent its whole reply on thinking",
            "lower its effort in `options`, or raise the nodes' `max_output_tokens` to 4096",
        )
    return reply, f"{model.profile.name} answered in {time.monotonic() - began:.1f} s"


async def _try_embedder(name: str, folder: Path) -> str:
    name = name.removeprefix("local:")
    with needing_extra("local", f"the embedder `{name}`"):
        from lattice.heads.disk_cache import DiskCache
        from lattice.heads.files import locate
    try:
        await in_thread(partial(locate, name, folder, DiskCache(None)))
    except NotDownloaded as error:
        error.where = name
        raise
    async with aclosing(LearnedTier(name, multilingual=None, base=folder)) as tier:
        (vector,) = await tier.embed(["A test."])
    return f"{name} gives vectors of {len(vector)} numbers"


def _memory() -> int | None:
    """Return the machine's memory, or its container's limit. Windows tells neither."""
    limits = []
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text("ascii")))
    return min(limits, default=None)
