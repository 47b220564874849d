"""The one Temporal workflow: have a worker advance a run, then sleep until its next deadline.

It ends when there is no deadline, since the next signal starts it again. Open histories are
replayed against this code, so a change to its commands needs `workflow.patched`.
"""

from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from lattice.contracts.cluster import Order, WorkerResult, is_batch

WORKFLOW, ACTIVITY, WAKE, PING = "lattice", "advance", "wake", "ping"

_TURNS_A_HISTORY = 50
_SILENCE = timedelta(seconds=4)
"""A worker that sends no heartbeat for this long is taken for dead."""
_FOREVER = timedelta(days=3650)
_RETRIES = RetryPolicy(timedelta(seconds=0.1), 1.5, maximum_interval=timedelta(seconds=2))


def feeding_queue(queue: str) -> str:
    """Name the queue that starts batches' rows, apart from the slots that those rows need."""
    return f"{queue}-batches"


@workflow.defn(name=WORKFLOW, sandboxed=False)
class Attend:
    """The Temporal workflow that has one run or batch advanced whenever it is woken or due."""

    @workflow.init
    def __init__(self, target: str, order: Order) -> None:
        self._order = order
        self._is_woken = False

    @workflow.signal(name=WAKE)
    def wake(self, order: Order) -> None:
        self._order, self._is_woken = order, True

    @workflow.query(name=PING)
    def ping(self) -> bool:
        """Answer a query. Only a worker can, so an answer shows that one is alive."""
        return True

    @workflow.run
    async def run(self, target: str, order: Order) -> None:
        queue = workflow.info().task_queue
        for _ in range(_TURNS_A_HISTORY):
            self._is_woken = False
            standing: WorkerResult = await workflow.execute_activity(
                ACTIVITY,
                args=[target, self._order],
                result_type=WorkerResult,
                task_queue=feeding_queue(queue) if is_batch(target) else queue,
                start_to_close_timeout=_FOREVER,
                heartbeat_timeout=_SILENCE,
                retry_policy=_RETRIES,
            )
            if standing.seconds_to_deadline is not None:
                with suppress(TimeoutError):
                    await workflow.wait_condition(
                        lambda: self._is_woken, timeout=standing.seconds_to_deadline
                    )
            elif not self._is_woken:
                return
            if workflow.info().is_continue_as_new_suggested():
                break
        workflow.continue_as_new(args=[target, self._order])
