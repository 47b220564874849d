"""A cluster's worker: polls Temporal for work, and drains when it is told to stop."""

import asyncio
from collections.abc import Callable

from lattice.service import Service

_FAREWELL_SECONDS = 5


class Worker:
    """Polls for runs, and drives up to `concurrency` at once.

    It calls `tell` when it starts and when it drains.
    """

    def __init__(
        self, service: Service, concurrency: int, grace: float, tell: Callable[[str], None]
    ) -> None:
        self._service, self._cluster = service, service.cluster
        self._concurrency, self._grace, self._tell = concurrency, grace, tell

    async def serve(self, stop: asyncio.Event) -> None:
        """Work until `stop` is set. Runs then have `grace` seconds to end, or are handed back."""
        cluster, temporal = self._cluster, self._cluster.temporal
        from lattice.cluster.polling import Poller

        # A broken set-up fails now, not at the first run.
        tools = len(self._service.workflows.bindings.tools)
        client, queue = await temporal.require_namespace(), temporal.endpoint.queue
        poller = Poller(client, queue, cluster.advance, self._concurrency, self._grace)
        polling = asyncio.create_task(poller.run())
        maintaining = asyncio.create_task(cluster.maintain())
        polling.add_done_callback(lambda _: stop.set())
        self._tell(
            f"Working on the queue `{queue}` at {temporal.endpoint.address}:"
            f" {self._concurrency} at once, with {tools} tools."
        )
        try:
            await stop.wait()
            if not polling.done():
                self._tell("Draining: no new run is taken. Signal again to stop at once.")
                draining = asyncio.create_task(poller.drain())
                await asyncio.wait([draining], timeout=self._grace + 1)
                await self._service.idle()
                await asyncio.wait([draining, polling], timeout=_FAREWELL_SECONDS)
            if polling.done():
                polling.result()
        finally:
            maintaining.cancel()
