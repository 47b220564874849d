"""A connection to Temporal, whose errors are Lattice's own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import cache
from typing import NamedTuple

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, WorkflowExecutionStatus, WorkflowQueryFailedError
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode, TLSConfig

from lattice.cluster.workflow import PING, WAKE, WORKFLOW
from lattice.contracts.cluster import ClusterError, Endpoint, Order

_CALL_SECONDS = 5
_PING = timedelta(seconds=2)
_TASK_TIMEOUT = timedelta(seconds=3)
"""How long a dead worker can sit on a workflow task. Temporal's default is 10 s."""

_CHECK_CREDENTIALS = "check `api_key_env` and the TLS settings under [cluster]"
_CAUSES = {
    RPCStatusCode.NOT_FOUND: ("has no namespace `{}`", "create it, or change `namespace`"),
    RPCStatusCode.UNAUTHENTICATED: ("refused the credentials", _CHECK_CREDENTIALS),
    RPCStatusCode.PERMISSION_DENIED: ("refused access to `{}`", _CHECK_CREDENTIALS),
    RPCStatusCode.RESOURCE_EXHAUSTED: ("is overloaded", "raise its rate limits"),
}
_UNREACHABLE = ("cannot be reached", "start it, or check `address` and `tls` under [cluster]")


class Attended(NamedTuple):
    """What Temporal knows of a run or a batch that it is looking after."""

    refusal: str | None
    """The code with which a worker last gave it back, unless another has it now."""


class Temporal:
    """The client through which Lattice wakes workers and asks after their work."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._client: Client | None = None
        self._connecting = asyncio.Lock()

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Client]:
        """Connect for one short exchange, and turn any failure into a `ClusterError`."""
        try:
            async with asyncio.timeout(_CALL_SECONDS):
                async with self._connecting:
                    self._client = self._client or await _connect(self.endpoint)
                yield self._client
        except (RPCError, RuntimeError, ValueError, TimeoutError) as error:
            status = error.status if isinstance(error, RPCError) else RPCStatusCode.UNAVAILABLE
            cause, fix = _CAUSES.get(status, _UNREACHABLE)
            problem = f"Temporal at {self.endpoint.address} {cause.format(self.endpoint.namespace)}"
            raise ClusterError(problem, fix=fix, code="temporal") from None

    async def require_namespace(self) -> Client:
        async with self.connected() as client:
            request = DescribeNamespaceRequest(namespace=self.endpoint.namespace)
            await client.workflow_service.describe_namespace(request)
            return client

    async def wake(self, target: str, order: Order) -> None:
        """Have a worker look at a run or a batch. Doing so twice does no harm."""
        async with self.connected() as client:
            await client.start_workflow(
                WORKFLOW,
                args=[target, order],
                id=target,
                task_queue=self.endpoint.queue,
                task_timeout=_TASK_TIMEOUT,
                start_signal=WAKE,
                start_signal_args=[order],
            )

    async def has_workers(self, target: str) -> bool:
        """Tell whether a worker answers. Temporal's own list keeps dead ones for minutes."""
        await self.require_namespace()
        async with self.connected() as client:
            try:
                await client.get_workflow_handle(target).query(PING, rpc_timeout=_PING)
            except RPCError as error:
                return error.status == RPCStatusCode.NOT_FOUND  # Not sent yet, so nothing is known.
            except WorkflowQueryFailedError:
                pass
            return True

    async def look_up(self, target: str) -> Attended | None:
        """Return what Temporal knows of a run or a batch, or None if it does not have it."""
        async with self.connected() as client:
            try:
                described = await client.get_workflow_handle(target).describe()
            except RPCError as error:
                if error.status == RPCStatusCode.NOT_FOUND:
                    return None
                raise
        if described.status != WorkflowExecutionStatus.RUNNING:
            return None
        for activity in described.raw_description.pending_activities:
            if not activity.HasField("last_started_time"):
                return Attended(activity.last_failure.application_failure_info.type or None)
        return Attended(None)


async def _connect(endpoint: Endpoint) -> Client:
    tls = TLSConfig(
        server_root_ca_cert=endpoint.ca,
        client_cert=endpoint.certificate,
        client_private_key=endpoint.private_key,
    )
    return await Client.connect(
        endpoint.address,
        namespace=endpoint.namespace,
        api_key=endpoint.api_key,
        tls=endpoint.tls and tls,
        runtime=_quiet_runtime(),
    )


@cache
def _quiet_runtime() -> Runtime:
    """Return an SDK runtime that does not print a line for each failed poll."""
    return Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None)
