"""Performs a tool call. Anything but a `read` is durable in the journal before it is made."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from lattice.contracts.codec import request_json
from lattice.contracts.effects import REPEAT, Address, CallTool, Cost, Failure, Returned
from lattice.contracts.events import CallEnded, Event, ToolCallStarted
from lattice.contracts.ledger import CallId
from lattice.contracts.tools import (
    BadArguments,
    BoundTool,
    HasFewConnections,
    NothingDone,
    NotSetUp,
    SendsMail,
    ToolContext,
    ToolError,
    ToolResult,
)
from lattice.interpreter.scope import is_unknown
from lattice.interpreter.tool_op import NOT_SET_UP
from lattice.lir.program import EffectKind
from lattice.lir.values import Json, json_fault
from lattice.runtime.driving.budget import Reservations
from lattice.runtime.driving.log import RunLog
from lattice.runtime.driving.probing import CRASHED, KILLS_ITS_PROCESS, Probes
from lattice.runtime.ledger.guard import Held, RepeatGuard, is_recorded
from lattice.runtime.ledger.matching import idempotency_key
from lattice.runtime.reading.history import History
from lattice.runtime.setup.checking import Runnable
from lattice.tools.agent import PythonAgent
from lattice.tools.python import PythonTool

_POLL_SECONDS = 0.05
_MAX_MESSAGE = 2000
_FREE = Cost()

Result = Returned | Failure
Attempt = tuple[Result, Cost]


async def _when_connected(
    queue: HasFewConnections,
    make: Callable[[Address, CallTool, BoundTool], Awaitable[Result | None]],
    address: Address,
    call: CallTool,
    tool: BoundTool,
) -> Result | None:
    async with queue.connection():
        return await make(address, call, tool)


class ToolCalls:
    """Makes one run's tool calls, except those that the ledger holds back as repeats."""

    def __init__(
        self,
        log: RunLog,
        reservations: Reservations,
        runnable: Runnable,
        guard: RepeatGuard,
        on_late_result: Callable[[Address, Json], None],
        probes: Probes,
    ) -> None:
        self._log = log
        self._probes = probes
        self._reservations = reservations
        self._runnable = runnable
        self._guard = guard
        self._on_late_result = on_late_result
        self._originals: dict[str, History] = {}
        self._overdue: set[asyncio.Task[Attempt]] = set()
        self._not_set_up: dict[Address, NotSetUp] = {}
        self._idempotency_keys: dict[str, str] = {}
        self.under_way: dict[Address, EffectKind] = {}
        """Calls whose start is recorded. Any other may still be cancelled without a trace."""

    async def perform(self, address: Address, call: CallTool) -> Result:
        if call.effect != "read" and not self._log.run.allow_effects:
            return self._without_calling(address, call, self._as_in_original(address.step, call))
        tool = self._runnable.tool(call)
        make = self._call if is_recorded(call) or tool.signature.max_nanos else self._read
        if isinstance(tool, HasFewConnections):
            make = partial(_when_connected, tool, make)
        try:
            while (result := await make(address, call, tool)) is None:
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            self.under_way.pop(address, None)
        if error := self._not_set_up.pop(address, None):
            raise error
        return result

    async def _read(self, address: Address, call: CallTool, tool: BoundTool) -> Result | None:
        """Make a call that changes and costs nothing, and so need not be committed first."""
        self._log.add(address.step, ToolCallStarted(address.attempt, call))
        self.under_way[address] = call.effect
        result, used = await self._invoke(address, call, tool)
        if used == _FREE:
            self._log.add(address.step, CallEnded(address.attempt, result))
        else:
            self._reservations.settle(address.step, _FREE, used)
            self._log.add(address.step, CallEnded(address.attempt, result, used))
        return result

    async def _call(self, address: Address, call: CallTool, tool: BoundTool) -> Result | None:
        """Commit the intent, and make the call. Return None while the same call is under way."""
        step, most = address.step, Cost(tool.signature.max_nanos)
        prints = self._guard.prepare(step, call, tool) if is_recorded(call) else None
        intent: Event | Held = Held(None)

        def record_intent() -> None:
            nonlocal intent
            begun = prints and self._guard.begin(step, call, prints, self._is_under_way)
            if isinstance(begun, Held):
                intent = begun
                return
            if begun:
                self._idempotency_keys[step] = begun
            intent = self._log.add(step, ToolCallStarted(address.attempt, call, most))
            self.under_way[address] = call.effect

        async with self._reservations.reserve(step, most, record_intent):
            if isinstance(intent, Held):
                self._reservations.settle(step, most, _FREE)
                return intent.result and self._without_calling(address, call, intent.result)
            await self._log.sync(intent)
            doubt = self._guard.held_by_restore(step, call)
            result, used = (doubt, _FREE) if doubt else await self._invoke(address, call, tool)
            self._reservations.settle(step, most, used, result)
        if prints:
            self._guard.end(step, call, result)
            del self._idempotency_keys[step]
        self._log.add(step, CallEnded(address.attempt, result, used))
        # A thread's result has waited for the event loop already, and others have come with it.
        if isinstance(tool, PythonTool) and not tool.is_async:
            self._log.commit_soon()
        else:
            self._log.commit()
        return result

    def _is_under_way(self, step: str) -> bool:
        return any(address.step == step for address in self.under_way)

    def _invoke(self, address: Address, call: CallTool, tool: BoundTool) -> Awaitable[Attempt]:
        self._log.commit_if_due()
        attempt = self._attempt if call.timeout is None else self._attempt_in_time
        is_due = self._probes.is_due_for_tool(address.step, call)
        if is_due and isinstance(tool, PythonTool | PythonAgent):
            return self._after_probe(address, call, tool, partial(attempt, address, call, tool))
        return attempt(address, call, tool)

    async def _after_probe(
        self,
        address: Address,
        call: CallTool,
        tool: BoundTool,
        attempt: Callable[[], Awaitable[Attempt]],
    ) -> Attempt:
        """Make the call unless its probe crashes. The probe is charged as a call is.

        The copy's result is not used: what the tool did in that copy's memory is lost.
        """
        in_copy = partial(tool.call, call.args, self._context(address.step, call))
        if death := (await self._probes.probe(call.name, in_copy, call.timeout)).death:
            problem = f"`{call.name}` {KILLS_ITS_PROCESS} ({death})"
            return Failure(CRASHED, problem), Cost(tool.signature.max_nanos)
        result, used = await attempt()
        return result, Cost(2 * used.nanos)

    async def _attempt_in_time(self, address: Address, call: CallTool, tool: BoundTool) -> Attempt:
        task = asyncio.create_task(self._attempt(address, call, tool))
        try:
            # Stopping a `once` call halfway could be worse than letting it finish unwatched.
            awaited = asyncio.shield(task) if call.effect == "once" else task
            return await asyncio.wait_for(awaited, call.timeout)
        except TimeoutError:
            self._overdue.add(task)
            task.add_done_callback(lambda _: self._came_back_late(address, task))
            problem = f"`{call.name}` did not come back within {call.timeout:g} s"
            return Failure("timeout", problem), Cost(tool.signature.max_nanos)

    def _came_back_late(self, address: Address, task: asyncio.Task[Attempt]) -> None:
        self._overdue.discard(task)
        if not task.cancelled() and isinstance(result := task.result()[0], Returned):
            self._on_late_result(Address(address.step, address.attempt + 1), result.value)

    def _context(self, step: str, call: CallTool) -> ToolContext:
        run_id = self._log.run.run_id
        key = self._idempotency_keys.get(step) or idempotency_key(CallId(run_id, step), call)
        return ToolContext(key, run_id, step)

    async def _attempt(self, address: Address, call: CallTool, tool: BoundTool) -> Attempt:
        most = Cost(nanos) if (nanos := tool.signature.max_nanos) else _FREE
        context = partial(self._context, address.step, call)
        try:
            if isinstance(tool, PythonTool):
                result = ToolResult(await tool.result_of(call.args, context))
            elif isinstance(tool, SendsMail) and (origin := self._log.run.origin):
                result = await tool.call(call.args, context(), origin.unanswerable)
            elif isinstance(tool, PythonAgent):
                stream = self._log.tokens.open_reply(self._log.run.run_id, address)
                async with self._runnable.bindings.masked_stream(stream.write) as write:
                    result = await tool.call(call.args, context(), write)
            else:
                result = await tool.call(call.args, context())
        except NotSetUp as error:
            self._not_set_up[address] = error
            return self._failure(NOT_SET_UP, error.message, nothing_done=True), Cost()
        except ToolError as error:
            problem = f"`{call.name}` {error}"
            failure = self._failure(error.code, problem, nothing_done=error.nothing_done)
            return replace(failure, retry_after=error.retry_after), (
                Cost() if error.nothing_done else most
            )
        except BadArguments as error:
            problem = f"the arguments do not fit `{call.name}`: {error}"
            return self._failure("invalid_arguments", problem, nothing_done=True), Cost()
        except NothingDone as error:
            problem = f"`{call.name}` did nothing: {error}"
            return self._failure("nothing_done", problem, nothing_done=True), Cost()
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from None
            problem = f"`{call.name}` raised {type(error).__name__}: {error}"
            return self._failure("tool_error", problem), most
        used = most if result.nanos is None else Cost(result.nanos)
        if fault := json_fault(result.value):
            return self._failure(
                "invalid_result", f"`{call.name}` gave a bad result: {fault}"
            ), used
        return Returned(self._runnable.bindings.masked(result.value)), used

    def _failure(self, code: str, problem: str, *, nothing_done: bool = False) -> Failure:
        message = self._runnable.bindings.without_secrets(problem)[:_MAX_MESSAGE]
        return Failure(code, message, nothing_done=nothing_done)

    def _as_in_original(self, step: str, call: CallTool) -> Result:
        """Return, to a fork, the result of the same call in the run that it came from."""
        runs, run_id = self._log.journal.runs, self._log.run.forked_from
        while run_id is not None and (original := runs.get(run_id)):
            if run_id not in self._originals:
                self._originals[run_id] = History(runs.events(run_id))
            history, run_id = self._originals[run_id], original.forked_from
            outcome, made = history.outcome(step), history.last_call(step)
            is_same = made is not None and request_json(made) == request_json(call)
            if outcome and outcome.ending == "ok" and is_same:
                is_gone = is_unknown(outcome)
                return Failure(REPEAT, "it was pruned") if is_gone else Returned(outcome.value)
        problem = f"a fork calls `{call.name}` ({call.effect}) only if its effects are allowed"
        return Failure("effects_not_allowed", problem, nothing_done=True)

    def _without_calling(self, address: Address, call: CallTool, result: Result) -> Result:
        self._log.add(address.step, ToolCallStarted(address.attempt, call))
        self._log.add(address.step, CallEnded(address.attempt, result, was_called=False))
        return result
