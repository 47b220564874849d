"""Decides which calls are probed before they are made, in case they kill the process.

A run is a suspect if its process died after resuming it, with no step ended, or on a cluster if its
worker died at all. Its calls to Python code are then probed, and one that kills its copy fails. A
`once` call is never probed, since it may not be repeated: a crash leaves it in doubt.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine, Hashable
from functools import partial
from typing import Any

from lattice.contracts.effects import CallTool, Failure
from lattice.runtime.reading.history import History
from lattice.util.crashes import PROBE_SECONDS, Probe, probe
from lattice.util.threads import in_thread

CRASHED = "crashed"
KILLS_ITS_PROCESS = "kills its process on this input"

_PROBES_A_SUSPECT = 500
"""A crash loses fewer calls than this, so a run that gets further was stopped from outside."""


class Probes:
    """One run's probes. All runs share `watched`, which counts the doubts about each callee."""

    def __init__(self, watched: Counter[Hashable], suspect: History | None) -> None:
        self._watched = watched
        self._left = _PROBES_A_SUSPECT if suspect else 0
        self._unfinished = {
            address.step
            for address, each in (suspect.effects.items() if suspect else ())
            if each.ended_seq is None or _is_crash(each.result)
        }

    def is_due(self, callee: Hashable) -> bool:
        """Tell whether to probe a call. Other rows may crash a callee too, so it is watched."""
        return self._left > 0 or self._watched[callee] > 0

    def is_due_for_tool(self, step: str, call: CallTool) -> bool:
        if call.effect == "idempotent":  # Its start is durable, so only one under way is suspect.
            return step in self._unfinished or self._watched[call.name] > 0
        return call.effect == "read" and self.is_due(call.name)

    async def probe(
        self, callee: Hashable, call: Callable[[], Coroutine[Any, Any, object]], limit: float | None
    ) -> Probe:
        """Make a call in a copy of the process, while the other runs go on."""
        is_suspect = int(self._left > 0)
        self._left -= is_suspect
        self._watched[callee] += is_suspect
        try:
            work = partial(probe, lambda: asyncio.run(call()), limit or PROBE_SECONDS)
            found = await in_thread(work)
        finally:
            self._watched[callee] -= is_suspect
        self._watched[callee] += bool(found.death)
        return found


def has_crashed(history: History) -> bool:
    """Tell whether a call of this run was found to crash, as it may again when it is retried."""
    return any(_is_crash(each.result) for each in history.effects.values())


def _is_crash(result: object) -> bool:
    return isinstance(result, Failure) and result.code == CRASHED
