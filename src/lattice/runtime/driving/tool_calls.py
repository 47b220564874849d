"""Performs a tool call. Anything but a `read` is durable in the journal before it is made."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from lattice.contracts.codec import request_json
from lattice.contracts.effects import Address, CallTool, Cost, Failure, Returned
from lattice.contracts.events import CallEnded, ToolCallStarted
from lattice.contracts.journal import KeyRecord
from lattice.contracts.tools import (
    BadArguments,
    BoundTool,
    NothingDone,
    NotSetUp,
    ToolContext,
    ToolError,
    ToolResult,
)
from lattice.interpreter.tool_op import NOT_SET_UP
from lattice.lir.program import EffectKind
from lattice.lir.values import Json, digest, json_fault
from lattice.runtime.driving.budget import Reservations
from lattice.runtime.driving.log import RunLog
from lattice.runtime.driving.probing import CRASHED, KILLS_ITS_PROCESS, Probes
from lattice.runtime.reading.history import History
from lattice.runtime.setup.checking import Runnable
from lattice.tools.agent import PythonAgent
from lattice.tools.python import PythonTool

_KEY_POLL_SECONDS = 0.05
_MAX_MESSAGE = 2000
_FREE = Cost()

Result = Returned | Failure
Attempt = tuple[Result, Cost]


class _KeyIsHeld(Exception):
    """Raised when another call holds this call's key."""

    def __init__(self, result: Result | None) -> None:
        self.result = result
        """None while the holder's call is under way."""


class ToolCalls:
    """Makes one run's tool calls, and keeps a keyed call from being made twice."""

    def __init__(
        self,
        log: RunLog,
        reservations: Reservations,
        runnable: Runnable,
        on_late_result: Callable[[Address, Json], None],
        probes: Probes,
    ) -> None:
        self._log = log
        self._probes = probes
        self._reservations = reservations
        self._runnable = runnable
        self._on_late_result = on_late_result
        self._originals: dict[str, History] = {}
        self._overdue: set[asyncio.Task[Attempt]] = set()
        self._not_set_up: dict[Address, NotSetUp] = {}
        self.under_way: dict[Address, EffectKind] = {}
        """Calls whose start is recorded. Any other may still be cancelled without a trace."""

    async def perform(self, address: Address, call: CallTool) -> Result:
        if call.effect != "read" and not self._log.run.allow_effects:
            return self._without_calling(address, call, self._as_in_original(address.step, call))
        while True:
            try:
                made = await self._call(address, call)
                if error := self._not_set_up.pop(address, None):
                    raise error
                return made
            except _KeyIsHeld as held:
                if held.result is not None:
                    return self._without_calling(address, call, held.result)
            finally:
                self.under_way.pop(address, None)
            await asyncio.sleep(_KEY_POLL_SECONDS)

    def settle_key(self, step: str, call: CallTool, result: Result) -> None:
        """With the next commit, give the call's key its result, or free it if the call failed."""
        if isinstance(result, Returned):
            holder = KeyRecord(self._log.run.run_id, step, "done", result.value)
            self._replace_holder(step, call.name, call.key, holder, may_take_over=True)
        else:  # Giving up on a duplicate says nothing of what the first call did.
            self._replace_holder(step, call.name, call.key, None, may_take_over=result.nothing_done)

    def put_key_in_doubt(self, step: str, call: CallTool) -> None:
        """With the next commit, mark the call's key as held by a call that may have acted."""
        holder = KeyRecord(self._log.run.run_id, step, "in_doubt")
        self._replace_holder(step, call.name, call.key, holder, may_take_over=False)

    def _replace_holder(
        self, step: str, tool: str, key: str | None, new: KeyRecord | None, *, may_take_over: bool
    ) -> None:
        keys, ours = self._log.journal.keys, (self._log.run.run_id, step)
        if key is None:
            return

        def replace_holder() -> None:
            old = keys.get(tool, key)
            is_another = old and (old.run_id, old.step) != ours
            if old and is_another and not (may_take_over and self._is_abandoned(old)):
                return
            if new is None:
                keys.delete(tool, key)
            else:
                keys.put(tool, key, new)

        self._log.with_next_commit(replace_holder, tool, key)

    async def _call(self, address: Address, call: CallTool) -> Result:
        tool = self._runnable.tool(call)
        if call.effect == "read" and call.key is None and not tool.signature.max_nanos:
            self._log.add(address.step, ToolCallStarted(address.attempt, call))
            self.under_way[address] = call.effect
            result, used = await self._invoke(address, call, tool)
            if used == _FREE:
                self._log.add(address.step, CallEnded(address.attempt, result))
            else:
                self._reservations.settle(address.step, _FREE, used)
                self._log.add(address.step, CallEnded(address.attempt, result, used))
            return result
        most = Cost(tool.signature.max_nanos)

        def record_intent() -> None:
            self._take_key(address.step, call)
            self._log.add(address.step, ToolCallStarted(address.attempt, call, most))

        async with self._reservations.reserve(address.step, most, record_intent):
            self.under_way[address] = call.effect
            await self._log.sync()
            result, used = await self._invoke(address, call, tool)
            self._reservations.settle(address.step, most, used)
        if isinstance(result, Failure) and call.effect == "once" and not result.nothing_done:
            self.put_key_in_doubt(address.step, call)
        else:
            self.settle_key(address.step, call, result)
        self._log.add(address.step, CallEnded(address.attempt, result, used))
        self._log.commit()
        return result

    def _invoke(self, address: Address, call: CallTool, tool: BoundTool) -> Awaitable[Attempt]:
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
        identity = [run_id, step] if call.key is None else {call.name: call.key}
        return ToolContext(digest(identity)[:32], run_id, step)

    async def _attempt(self, address: Address, call: CallTool, tool: BoundTool) -> Attempt:
        most = Cost(nanos) if (nanos := tool.signature.max_nanos) else _FREE
        context = partial(self._context, address.step, call)
        try:
            if isinstance(tool, PythonTool):
                result = ToolResult(await tool.result_of(call.args, context))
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

    def _take_key(self, step: str, call: CallTool) -> None:
        if call.key is not None:
            keys, run_id = self._log.journal.keys, self._log.run.run_id
            holder = keys.get(call.name, call.key)
            is_another = holder and (holder.run_id, holder.step) != (run_id, step)
            if holder and is_another and (call.effect == "once" or not self._is_abandoned(holder)):
                # In this transaction, or a holder that has since finished would look abandoned.
                raise _KeyIsHeld(self._from_holder(holder, call))
            keys.put(call.name, call.key, KeyRecord(run_id, step, "calling"))

    def _is_abandoned(self, holder: KeyRecord) -> bool:
        """Tell whether the holder's call has no result, and nobody is waiting for one."""
        if holder.state != "calling":
            return holder.state == "in_doubt"
        if holder.run_id == self._log.run.run_id:
            return all(address.step != holder.step for address in self.under_way)
        return not self._log.journal.runs.is_owned(holder.run_id)

    def _from_holder(self, holder: KeyRecord, call: CallTool) -> Result | None:
        if holder.state == "done":
            return Returned(holder.result)
        if not self._is_abandoned(holder):
            return None
        problem = f"run {holder.run_id} called `{call.name}` with the same key, and may have acted"
        return Failure("key_in_doubt", problem)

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
                return Returned(outcome.value)
        problem = f"a fork calls `{call.name}` ({call.effect}) only with --allow-effects"
        return Failure("effects_not_allowed", problem, nothing_done=True)

    def _without_calling(self, address: Address, call: CallTool, result: Result) -> Result:
        self._log.add(address.step, ToolCallStarted(address.attempt, call))
        self._log.add(address.step, CallEnded(address.attempt, result, was_called=False))
        return result
