"""Takes work from Temporal's queues, and heartbeats while it is done."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TypeAlias

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from lattice.cluster.workflow import ACTIVITY, Attend, feeding_queue
from lattice.contracts.cluster import (
    CRASHED,
    HANDED_BACK,
    NOT_IN_JOURNAL,
    ClusterError,
    Order,
    WorkerResult,
)
from lattice.lir.errors import ConfigError, LatticeError

Advance: TypeAlias = Callable[[str, Order], Awaitable[WorkerResult]]

_HEARTBEAT_SECONDS = 1
_BATCHES_AT_ONCE = 16
_ACTIVITY_POLLS = PollerBehaviorSimpleMaximum(1)
"""Each poll that a frozen worker has open swallows one task until that times out."""
_QUICK_REFUSALS, _LONGEST_PAUSE = 20, 30
_OFFERS_OF_AN_UNKNOWN = 250
"""About an hour's worth. It was probably pruned, since no other journal's worker has taken it."""


class Poller:
    """Takes runs and batches from Temporal's queues, and calls `advance` on each.

    `advance` is cancelled when its target has gone to another worker, or time has run out.
    """

    def __init__(
        self, client: Client, queue: str, advance: Advance, concurrency: int, grace: float
    ) -> None:
        @activity.defn(name=ACTIVITY)
        async def attend(target: str, order: Order) -> WorkerResult:
            return await _heartbeating(advance(target, order))

        def worker(name: str, slots: int, seconds: float, workflows: list[type]) -> Worker:
            return Worker(
                client,
                task_queue=name,
                workflows=workflows,
                activities=[attend],
                max_concurrent_activities=slots,
                graceful_shutdown_timeout=timedelta(seconds=seconds),
                max_heartbeat_throttle_interval=timedelta(seconds=_HEARTBEAT_SECONDS),
                # A cached workflow would stick to its worker, dead or alive. Histories are short.
                max_cached_workflows=0,
                # An eager activity would go ahead of those that wait to be taken over.
                disable_eager_activity_execution=True,
                activity_task_poller_behavior=_ACTIVITY_POLLS,
            )

        self._workers = [
            worker(queue, concurrency, grace, [Attend]),
            worker(feeding_queue(queue), _BATCHES_AT_ONCE, 0, []),
        ]

    async def run(self) -> None:
        """Poll until `drain` has been called and the work under way is over."""
        try:
            await asyncio.gather(*(each.run() for each in self._workers))
        except RuntimeError:
            fix = "check the namespace and the credentials under [cluster], then start it again"
            raise ClusterError("Temporal has turned this worker away", fix=fix) from None

    async def drain(self) -> None:
        await asyncio.gather(*(each.shutdown() for each in self._workers))


async def _heartbeating(work: Awaitable[WorkerResult]) -> WorkerResult:
    async def beat() -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT_SECONDS / 4)  # The SDK sends one a period.
            activity.heartbeat()

    beating, pause = asyncio.create_task(beat()), None
    try:
        return await work
    except asyncio.CancelledError:
        code = HANDED_BACK
    except Exception as error:
        code = error.code if isinstance(error, LatticeError) else CRASHED
        if code == NOT_IN_JOURNAL and activity.info().attempt >= _OFFERS_OF_AN_UNKNOWN:
            return WorkerResult(code)
        if code == CRASHED or isinstance(error, ConfigError):
            pause = _pause_after(activity.info().attempt)
    finally:
        beating.cancel()
    # Raised out here so that it has no cause: a message may quote users' data.
    raise ApplicationError(
        code, type=code, next_retry_delay=pause, category=ApplicationErrorCategory.BENIGN
    )


def _pause_after(attempt: int) -> timedelta:
    """Return the wait before refused work is offered again: short at first, and then long.

    Workers take offers in turn, so at even pauses two runs could each keep meeting the wrong one.
    """
    longest = min(2 + max(attempt - _QUICK_REFUSALS, 0), _LONGEST_PAUSE)
    return timedelta(seconds=random.uniform(0.05, longest))
