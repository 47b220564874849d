"""Repeating a stored run, in whole or in part: replay and fork."""

from collections.abc import Mapping

from lattice.compiler import Workflow
from lattice.contracts.runs import RunRecord
from lattice.lir.values import Json
from lattice.runtime.actions import forking
from lattice.runtime.actions.forking import UNGUARDED, OneTime
from lattice.runtime.actions.replay import Diverged, as_replayed, replay
from lattice.runtime.driving.engine import Engine
from lattice.runtime.reading.runs import Run, refuse_forgotten
from lattice.service.runs import Runs

__all__ = ["Debugging", "Diverged", "OneTime", "as_replayed"]


class Debugging:
    """Runs a stored run again, with its own program or with an `edited` workflow."""

    def __init__(self, engine: Engine, runs: Runs) -> None:
        self._engine, self._runs = engine, runs

    async def begin_fork(
        self,
        run_id: str,
        at: str,
        replaced: Mapping[str, Json],
        edited: Workflow | None,
        allow_effects: bool,
        guard: OneTime = UNGUARDED,
    ) -> str:
        """Start a run that inherits the results before `at`, and return its id."""
        original = self._whole(run_id)
        return await forking.begin_fork(
            self._engine, original, edited, at, replaced, allow_effects, guard
        )

    async def begin_again(self, run_id: str, guard: OneTime = UNGUARDED) -> str:
        """Start a run that makes the calls which this one held back, and return its id."""
        return await forking.begin_again(self._engine, self._whole(run_id), guard)

    def replay(self, run_id: str, edited: Workflow | None) -> Run:
        """Repeat a run from the journal alone. Raise `Diverged` at the first step that differs."""
        record = self._whole(run_id)
        replay(self._engine, record, edited)
        return as_replayed(self._runs.view(record))

    def _whole(self, run_id: str) -> RunRecord:
        refuse_forgotten(record := self._runs.record(run_id))
        return record
