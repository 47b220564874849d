"""Decides which calls are probed before they are made, in case they kill the process.

A run is a suspect once it has been resumed and has stopped again without ending a step. Its calls
to Python code are then probed, and one that kills its copy fails. A `once` call is never probed,
since it may not be repeated: a crash leaves it in doubt.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine, Hashable
from functools import partial
from typing import Any

from lattice.contracts.effects import Failure
from lattice.runtime.reading.history import History
from lattice.util.crashes import PROBE_SECONDS, probe
from lattice.util.threads import in_thread

CRASHED = "crashed"

_PROBES_A_SUSPECT = 500
"""A crash loses fewer calls than this, so a run that gets further was stopped from outside."""


class Probes:
    """One run's probes. All runs share `watched`, which counts the doubts about each callee."""

    def __init__(self, watched: Counter[Hashable], is_suspect: bool) -> None:
        self._watched = watched
        self._left = _PROBES_A_SUSPECT if is_suspect else 0

    def is_due(self, callee: Hashable, *, is_free: bool) -> bool:
        """Tell whether to probe a call. Other rows may crash a callee too, so it is watched."""
        return self._left > 0 or (is_free and self._watched[callee] > 0)

    async def crash_of(
        self, callee: Hashable, call: Callable[[], Coroutine[Any, Any, object]], limit: float | None
    ) -> str | None:
        """Probe a call, and return the words for its failure if it kills its process."""
        is_suspect = int(self._left > 0)
        self._left -= is_suspect
        self._watched[callee] += is_suspect
        try:
            work = partial(probe, lambda: asyncio.run(call()), limit or PROBE_SECONDS)
            death = await in_thread(work)
        finally:
            self._watched[callee] -= is_suspect
        if death is None:
            return None
        self._watched[callee] += 1
        return f"kills its process on this input ({death})"


def has_crashed(history: History) -> bool:
    """Tell whether a call of this run was found to crash, as it may again when it is retried."""
    results = (each.result for each in history.effects.values())
    return any(isinstance(each, Failure) and each.code == CRASHED for each in results)
