"""A worker's side of a cluster: advancing the runs, and feeding the batches, that it is given."""

import asyncio
import time
import traceback
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING

from lattice.contracts.cluster import NOT_IN_JOURNAL, Order, WorkerResult, is_batch
from lattice.contracts.event_codec import decode
from lattice.contracts.events import RunResumed, RunStarted
from lattice.lir.errors import ConfigError, JournalError, LatticeError
from lattice.runtime.actions import batches
from lattice.runtime.driving import timers
from lattice.runtime.driving.engine import Engine

if TYPE_CHECKING:
    from lattice.cluster.client import Temporal

_CLAIM_POLL_SECONDS = 0.1
_FORCE_SECONDS = 30
"""An owner that lives, and has lost its turn, gets this long to finish its calls and let go."""
_LOOK_AGAIN_SECONDS = 5
_REFUSAL_SECONDS = 60
_SOONEST_TIMER, _LONGEST_TIMER = 0.05, 365 * 86_400.0
_BEATS_A_HEALTH_CHECK, _BEATS_A_SWEEP = 5, 60


class Cluster:
    """Does the work that Temporal offers to this process, against the shared journal."""

    def __init__(self, engine: Engine) -> None:
        if engine.where.cluster is None or engine.cluster is None:
            raise ConfigError(
                "a worker needs a lattice.toml with [journal] and [cluster]",
                fix="run it in that file's folder, or give --config; see docs/cluster.md",
            )
        self._engine, self._cluster, self._journal = engine, engine.cluster, engine.journal
        self._refused: dict[str, tuple[float, str]] = {}
        """When and why each was given back. To try at every offer would flood its journal."""

    @property
    def temporal(self) -> "Temporal":
        return self._cluster.temporal

    async def maintain(self) -> None:
        """Until cancelled, do what dead processes left undone, and report outages."""
        for beat in count():
            try:
                self._cluster.send()
                self._engine.release_leftovers()
                if beat % _BEATS_A_SWEEP == 0:  # A run that began with no cluster has no timer.
                    self._engine.fire_timers()
                if beat % _BEATS_A_HEALTH_CHECK == 0:
                    await self._cluster.temporal.require_namespace()
            except LatticeError as error:
                self._cluster.say_once(f"{error.message}. Trying again.")
            await asyncio.sleep(1)

    async def advance(self, target: str, order: Order) -> WorkerResult:
        """Drive a run until it ends or must wait, or start a batch's rows."""
        try:
            if is_batch(target):
                if (batch := self._journal.batches.get(target)) is None:
                    raise self._not_in_journal()
                await batches.feed(self._engine, batch, order or {})
                return WorkerResult("fed")
            return await self._advance_run(target)
        except JournalError:
            raise
        except LatticeError as error:
            self._give_back(target, error)
            raise
        except Exception:
            problem = self._engine.bindings.without_secrets(traceback.format_exc())
            self._cluster.say_once(f"{target} is given back after a fault:\n{problem}")
            raise

    async def _advance_run(self, run_id: str) -> WorkerResult:
        engine, began, is_first_try = self._engine, time.monotonic(), True
        try:
            while (standing := self._standing(run_id)).status == "running":
                if not engine.is_driving(run_id):
                    self._require_not_refused(run_id)
                    is_overdue = time.monotonic() - began > _FORCE_SECONDS
                    if not engine.take_up_here(run_id):
                        if (is_first_try or is_overdue) and self._is_driven_in_python(run_id):
                            return WorkerResult("running", _LOOK_AGAIN_SECONDS)
                        if not (is_overdue and engine.take_up_here(run_id, force=True)):
                            await asyncio.sleep(_CLAIM_POLL_SECONDS)
                    is_first_try = False
                await engine.driven(run_id)
        except asyncio.CancelledError:
            engine.interrupt(run_id)
            with suppress(LatticeError):
                await engine.driven(run_id)
            raise
        await engine.recorder.sync()  # Temporal is about to forget the run.
        return standing

    def _is_driven_in_python(self, run_id: str) -> bool:
        """Say whether a user's own program owns the run, which must then not be forced out."""
        events = map(decode, self._journal.runs.events(run_id))
        entries = [each for each in events if isinstance(each, RunStarted | RunResumed)]
        return entries[-1].in_python

    def _standing(self, run_id: str) -> WorkerResult:
        """Return the run's status and next timer, first firing those that are due."""
        if (run := self._engine.record(run_id)) is None:
            raise self._not_in_journal()
        if run.status not in ("waiting", "in_doubt"):
            return WorkerResult(run.status)
        if timers.fire_in_run(self._journal, run_id):
            return self._standing(run_id)
        if (deadline := self._journal.requests.next_deadline(run_id)) is None:
            return WorkerResult(run.status)
        seconds = min(max(deadline - time.time(), _SOONEST_TIMER), _LONGEST_TIMER)
        return WorkerResult(run.status, seconds)

    def _not_in_journal(self) -> ConfigError:
        problem = (
            f"it is not in {self._engine.where}. Unless it was pruned, two journals share this"
            " queue: give each its own `queue` under [cluster]"
        )
        return ConfigError(problem, code=NOT_IN_JOURNAL)

    def _require_not_refused(self, run_id: str) -> None:
        at, code = self._refused.get(run_id, (None, ""))
        is_recent = at is not None and time.monotonic() - at < _REFUSAL_SECONDS
        if is_recent and not self._journal.runs.must_cancel(run_id):
            raise _RefusedAlready("", code=code)

    def _give_back(self, target: str, error: LatticeError) -> None:
        if isinstance(error, _RefusedAlready):
            return
        now = time.monotonic()
        recent = {k: was for k, was in self._refused.items() if now - was[0] < _REFUSAL_SECONDS}
        self._refused = recent | {target: (now, error.code)}
        problem = self._engine.bindings.without_secrets(error.message)
        self._cluster.say_once(f"{target} is left for another worker: {problem}")


class _RefusedAlready(ConfigError):
    """Raised when this worker is offered a run that it has refused before."""

    pass
