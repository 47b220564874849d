"""Checks of the journal, people's tokens, Redis, Temporal and the installed extras."""

import asyncio
import os
import shutil
from collections.abc import Iterator
from contextlib import aclosing
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path

from lattice.lir.errors import JournalError, LatticeError, needing_extra
from lattice.memory.redis import RedisStore
from lattice.runtime.setup.config import Config
from lattice.runtime.storage.cluster_setup import ClusterSettings
from lattice.runtime.storage.journal_health import JournalHealth, health_of
from lattice.runtime.storage.placement import Placement
from lattice.service.doctor.checks import Check, Concern
from lattice.util.threads import in_thread

_LOW_DISK = 10**9
_TO_READ_A_JOURNAL = 10
_EXTRAS = {
    **{"local": "xllamacpp", "ocr": "rapidocr", "files": "babel", "solver": "z3"},
    **{"vectors": "numpy", "anthropic": "anthropic", "litellm": "litellm", "mcp": "mcp"},
    **{"sql": "sqlalchemy", "notify": "apprise", "redis": "redis", "cluster": "temporalio"},
    "otel": "structlog",
}
"""A module that each extra brings."""


class StorageChecks:
    """The checks of what a project stores. The journal is read once, for all that need it."""

    def __init__(self, config: Config, where: Placement) -> None:
        self._config, self._where = config, where

    def all(self) -> Iterator[Check]:
        config, patience = self._config, 1 if self._where.journal else _TO_READ_A_JOURNAL
        yield Check("journal", self._try_journal, patience=patience)
        if config.people:
            yield Check("people", self._try_tokens, patience=patience)
        if config.memory.redis or config.memory.redis_env:
            yield Check("memory.redis", self._try_redis)
        if config.cluster:
            yield Check("cluster", partial(_try_temporal, config.cluster))
        yield Check("extras", partial(in_thread, _list_extras))

    @cached_property
    def _health(self) -> asyncio.Future[JournalHealth]:
        return asyncio.ensure_future(in_thread(partial(health_of, self._where)))

    async def _try_journal(self) -> str:
        health = await asyncio.shield(self._health)
        if self._where.path:
            _require_room(self._where.path)
        if not health.version:
            return f"{self._where} will be made on first use"
        if health.is_held:
            problem = f"{self._where} was restored, so calls are put in doubt and not made"
            raise Concern(problem, "once nothing old is left to arrive: lattice restore --release")
        later = "" if health.is_current else ", which its next use upgrades"
        return f"{self._where} is in format {health.version}{later}"

    async def _try_tokens(self) -> str:
        try:
            holders = (await asyncio.shield(self._health)).token_holders
        except LatticeError:
            raise Concern("their tokens cannot be read", "mend the journal first") from None
        if without := [name for name in self._config.people if name not in holders]:
            problem = f"with no token, these cannot sign in: {', '.join(without)}"
            raise Concern(problem, "give each one with `lattice people token NAME`")
        return "each has a token"

    async def _try_redis(self) -> str:
        async with aclosing(RedisStore(self._config.memory.url())) as store:
            await store.get(("doctor",), "", touch=False)
        return "connected"


def _require_room(journal: Path) -> None:
    nearest = next(each for each in (journal, *journal.parents) if each.exists())
    if not os.access(nearest, os.W_OK) or (nearest != journal and not nearest.is_dir()):
        fix = "make it writable, or set LATTICE_HOME to another folder"
        raise JournalError(f"{journal} cannot be written", fix=fix)
    if (free := shutil.disk_usage(nearest).free) < _LOW_DISK:
        problem = f"the disk of {journal} has only {free // 10**6:,} MB free"
        raise Concern(problem, "free some space; `lattice prune` deletes old runs")


async def _try_temporal(settings: ClusterSettings) -> str:
    with needing_extra("cluster", "[cluster]"):
        from lattice.cluster.client import Temporal
    await Temporal(settings.endpoint()).require_namespace()
    return f"Temporal at {settings.address} has the namespace {settings.namespace}"


def _list_extras() -> str:
    """List the extras that are missing. One that is needed fails the check of what needs it."""
    missing = [extra for extra, module in _EXTRAS.items() if not find_spec(module)]
    return f"not installed: {', '.join(missing)}" if missing else "all are installed"
