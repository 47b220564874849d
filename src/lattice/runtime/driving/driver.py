"""The live driver: performs what the machine wants until its run ends or must wait."""

import asyncio
import random
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from time import monotonic
from typing import assert_never

from lattice.contracts import effects, events
from lattice.contracts.codec import (
    mailbox_json,
    outcome_json,
    request_type,
    result_from,
    result_json,
)
from lattice.contracts.effects import Address, Failure, Performed
from lattice.contracts.events import Status
from lattice.contracts.mailbox import RequestRecord
from lattice.contracts.models import with_default_limits
from lattice.contracts.outcomes import Outcome
from lattice.contracts.requests import HeadQuery, InstantRequest, Request, Result
from lattice.contracts.runs import RunRecord
from lattice.contracts.telemetry import Telemetry
from lattice.interpreter.machine import Machine
from lattice.interpreter.scope import RunFacts
from lattice.lir.errors import ConfigError, JournalError, LatticeError
from lattice.lir.values import Json
from lattice.runtime.driving.budget import CapReached, Reservations
from lattice.runtime.driving.late_policies import Forbidden, LatePolicies
from lattice.runtime.driving.log import RunLog
from lattice.runtime.driving.model_calls import ModelCalls
from lattice.runtime.driving.probing import Probes
from lattice.runtime.driving.route_calls import RouteCalls
from lattice.runtime.driving.tool_calls import ToolCalls
from lattice.runtime.driving.waits import Waits
from lattice.runtime.ledger.fingerprints import Fingerprints
from lattice.runtime.ledger.guard import RepeatGuard, is_recorded
from lattice.runtime.ledger.matching import CallLedger
from lattice.runtime.people.assignees import NOBODY, why_unanswerable
from lattice.runtime.people.mailbox import request_id_of
from lattice.runtime.reading.history import History
from lattice.runtime.setup.checking import Runnable

POLL_SECONDS = 0.2
CANCELLED = Outcome.failed("cancelled", "the run was cancelled")

_MAX_UNCOMMITTED = 1000
_TURN_SECONDS = 0.002
"""How long one task may go from effect to effect before other runs have their turn."""
_INTERRUPTED = Failure("interrupted", "the process stopped before the call came back")


def facts_of(run: RunRecord) -> RunFacts:
    started = datetime.fromtimestamp(run.started_at, UTC)
    return RunFacts(run.run_id, started.isoformat(timespec="seconds"))


def status_of(outcome: Outcome) -> Status:
    if outcome.ending == "ok":
        return "completed"
    return "cancelled" if outcome == CANCELLED else "failed"


class Driver:
    """Drives one run: performs the effects that its machine asks for, and journals them.

    The run must have been claimed in its journal. However the driver stops, it releases the run.
    """

    def __init__(
        self,
        runnable: Runnable,
        log: RunLog,
        history: History,
        ledger: CallLedger,
        holds: Counter[str],
        on_late_result: Callable[[Address, Json], None],
        wake: Callable[[str], None],
        telemetry: Telemetry,
        probes: Probes,
        *,
        dry_run: bool = False,
    ) -> None:
        self.log = log
        self.runnable = runnable
        self._telemetry = telemetry
        self._run = log.run
        self._journal = log.journal
        reservations = Reservations(log, holds, runnable.program, history)
        self._models = ModelCalls(log, reservations, runnable, probes)
        self._guard = RepeatGuard(ledger, log, runnable, history)
        self._tools = ToolCalls(log, reservations, runnable, self._guard, on_late_result, probes)
        self._routes = RouteCalls(log, runnable, history)
        self._waits = Waits(log, wake)
        self._history = history
        self._tasks: dict[Address, asyncio.Task[object]] = {}
        self._finished: deque[Address] = deque()
        self._asked: dict[Address, effects.Suspension] = {}
        self._doubts: set[Address] = set()
        """Those of `_asked` that are about a call in doubt."""
        self._left_open = set(history.open_requests)
        """Requests from before a resume that the machine has not come back to."""
        self._wake = asyncio.Event()
        self._alarm: asyncio.TimerHandle | None = None
        self._next_poll = 0.0 if history.next_seq else monotonic() + POLL_SECONDS
        self._is_cancelled = False
        self._is_interrupted = False
        for address, _ in history.interrupted_calls():
            history.apply(log.add(address.step, events.CallEnded(address.attempt, _INTERRUPTED)))
            self._guard.put_in_doubt(address.step)
        self._is_dry_run = dry_run
        self._machine = Machine(
            runnable.program, self._run.input, facts_of(self._run), history, dry_run=dry_run
        )
        self._policies = LatePolicies(log, runnable, self._machine)

    def nudge(self) -> None:
        """Look at the mailbox now."""
        self._next_poll = 0.0
        self._wake.set()

    @property
    def is_interrupted(self) -> bool:
        return self._is_interrupted

    def interrupt(self) -> None:
        """Stop once the calls that change things are back. The run can then be resumed."""
        self._is_interrupted = True
        self._wake.set()

    async def drive(self, on_release: Callable[[], None]) -> None:
        """Go on until the run ends, must wait, or is interrupted.

        `on_release` is called at the moment that a run which has ended or must wait is released.
        One that waits can be driven again, if it is claimed and nobody has added to its events.
        """
        try:
            while not self._is_interrupted:
                self._take_in_results()
                self._follow_machine()
                if self._tasks:
                    await self._sleep()
                elif await self._try_to_release(on_release):
                    return
        except Exception as error:
            if isinstance(error, LatticeError):
                message = self.runnable.bindings.without_secrets(error.message)
                self.log.explain_interruption(error.code, message)
            with suppress(JournalError):
                await self._abandon()
            raise
        finally:
            if self._alarm:
                self._alarm.cancel()
                self._alarm = None
        await self._abandon()

    async def _sleep(self) -> None:
        """Wait until a result or a nudge comes, or it is time to look at the mailbox."""
        if self._alarm is None:
            self._alarm = asyncio.get_running_loop().call_later(POLL_SECONDS, self._on_alarm)
        await self._wake.wait()
        self._wake.clear()

    def _on_alarm(self) -> None:
        self._alarm = None
        self.nudge()

    def _take_in_results(self) -> None:
        """Give the machine calls' results and then people's answers, in the journal's order."""
        while self._finished:
            address = self._finished.popleft()
            if (task := self._tasks.pop(address, None)) is None:
                continue
            if task.cancelled():
                self._machine.forget(address)
            elif isinstance(error := task.exception(), CapReached | Forbidden):
                why = Outcome.failed(error.code, error.message, details=error.details)
                self._stop(replace(why, step=address.step))
                self._machine.forget(address)
            else:
                self._machine.deliver(address, task.result())
        if monotonic() >= self._next_poll or self.log.uncommitted > _MAX_UNCOMMITTED:
            self._next_poll = monotonic() + POLL_SECONDS
            self._read_mailbox()
            if self.log.uncommitted:
                self.log.commit()

    def _read_mailbox(self) -> None:
        if not self._is_cancelled and self._journal.runs.must_cancel(self._run.run_id):
            self._is_cancelled = True
            self._stop(CANCELLED)
        self._follow_machine()
        self._waits.catch_up()
        for request in self._journal.requests.answered(self._run.run_id):
            address = Address(request.step, request.attempt)
            if request.topic:  # The answer before may have withdrawn it, which frees its signal.
                self._follow_machine()
            if (asked := self._asked.pop(address, None)) is None:
                continue
            result = result_from(request.answer)
            self._close(address)
            signed = request.answered_by, request.answered_at, isinstance(asked, effects.Wait)
            answered = events.RequestAnswered(address.attempt, result, *signed, request.approvals)
            self.log.add(address.step, answered)
            if isinstance(asked, effects.SettleDoubt):
                self._guard.resolve(address.step, asked.call, result)
            self._machine.deliver(address, result)

    def _stop(self, why: Outcome) -> None:
        if self._machine.outcome is None:
            self.log.add("", events.RunStopping(why))
            self._machine.stop(why, keep_doubts=why is not CANCELLED)

    def _follow_machine(self) -> None:
        for address, effect in self._take_commands():
            self._start(address, effect)

    def _take_commands(self) -> list[tuple[Address, Performed]]:
        """Carry out the machine's commands, and return the effects that need a task."""
        commands = self._machine.take_commands()
        wanted: list[tuple[Address, Performed]] = []
        for step, payload in commands.notes:
            self.log.add(step, payload)
        for address in commands.withdrawn:
            self._withdraw(address)
        for address, effect in commands.wanted.items():
            if isinstance(effect, effects.Suspension):
                self._open_request(address, effect)
            else:
                wanted.append((address, effect))
        return wanted

    def _start(self, address: Address, effect: Performed) -> None:
        self._tasks[address] = asyncio.create_task(self._perform(address, effect))

    async def _perform(self, address: Address, effect: Performed) -> object:
        """Perform an effect, and then those that follow it: a new task costs more than a quick one.

        It returns to `drive` if that has other work, if its turn is up, or if an effect changed
        the task (a context variable, a cancellation) in a way that the next one could notice.
        """
        task, context, until = self._tasks[address], copy_context(), monotonic() + _TURN_SECONDS
        try:
            while True:
                with self._telemetry.performing(self._run.run_id, address.step):
                    if isinstance(effect, effects.CallTool):
                        refused = self._policies.refuse_tool(address, effect)
                        result: object = refused or await self._tools.perform(address, effect)
                        if not refused and is_recorded(effect) and self._run.allow_effects:
                            until = monotonic() + _TURN_SECONDS  # It has waited for its commit.
                    else:
                        result = await self._result_of(address, effect)
                if self._wake.is_set() or self._is_interrupted:
                    return result
                if monotonic() > until or task.cancelling() or copy_context() != context:
                    return result
                self._machine.deliver(address, result)
                if len(wanted := self._take_commands()) != 1:
                    for each in wanted:
                        self._start(*each)
                    return result  # The machine will ignore it, having had it.
                del self._tasks[address]
                address, effect = wanted[0]
                self._tasks[address] = task
        finally:
            self._on_finished(address)  # The task's own callback would cost a turn of the loop.

    def _on_finished(self, address: Address) -> None:
        self._finished.append(address)
        self._wake.set()

    async def _result_of(self, address: Address, effect: Performed) -> object:
        assert not isinstance(effect, effects.CallTool)  # `_perform` makes those itself.
        self.log.commit_if_due()
        if isinstance(effect, effects.Route):
            return await self._routes.perform(address, effect)
        if isinstance(effect, effects.CallModel):
            self._policies.require_allowed(address)
            return await self._models.perform(address, effect)
        request: InstantRequest
        result: Result
        if isinstance(effect, effects.FindModel):
            request, result = (
                effect,
                with_default_limits(self.runnable.bindings.model(effect.model).profile),
            )
        elif isinstance(effect, effects.AskHead):
            request, result = HeadQuery.of(effect), await self.runnable.guess(effect)
        elif isinstance(effect, effects.ValidateType):
            broken = self.runnable.python_rules(effect.name).violations(effect.value)
            clean = self.runnable.bindings.without_secrets
            listed = [[list(each.path), each.keyword, clean(each.message)] for each in broken]
            request, result = effect, effects.Returned(listed)
        elif isinstance(effect, effects.Pause):
            await asyncio.sleep(max(effect.seconds * random.uniform(0.5, 1), effect.at_least))
            request, result = effect, None
        else:
            assert_never(effect)
        self.log.add(address.step, events.EffectPerformed(address.attempt, request, result))
        return result

    def _open_request(self, address: Address, asked: effects.Suspension) -> None:
        self._asked[address] = asked
        if isinstance(asked, effects.SettleDoubt):
            self._doubts.add(address)
        if address in self._left_open:
            self._left_open.remove(address)
            if isinstance(asked, effects.Wait):
                is_new = address in self._history.recent_requests
                self._waits.watch(request_id_of(self._run.run_id, address), asked, is_new=is_new)
            return
        run, request_id = self._run, request_id_of(self._run.run_id, address)
        event = self.log.add(address.step, events.RequestOpened(address.attempt, asked, request_id))
        deadline = None if asked.timeout is None else event.at + asked.timeout
        request = RequestRecord(
            request_id,
            run.run_id,
            run.workflow,
            *address,
            mailbox_json(asked),
            event.at,
            deadline,
        )
        if isinstance(asked, effects.Wait):
            self._waits.store(request, asked)
            return
        if isinstance(asked, effects.AskPerson):
            self._assign(request, asked)
            if request.state == "open" and (prints := self._gated_by(asked)):
                with self.log.committing():
                    self._add_approval(request, asked, prints)
                return
        self.log.with_next_commit(partial(self._journal.requests.add, request))
        if isinstance(asked, effects.SettleDoubt):
            self.log.commit()  # The call's own result may yet come, and needs somewhere to go.

    def _assign(self, request: RequestRecord, question: effects.AskPerson) -> None:
        """Give a request its assignee. If they stand for nobody, or in a dry run, end it now."""
        request.remind = question.remind
        if (assignment := question.assignment) is None:
            return
        request.assignee = assignment.assignee
        failure = why_unanswerable(assignment, self.runnable.bindings.people.current())
        if failure or self._is_dry_run:
            request.state = "answered"
            request.answer = result_json(failure or effects.Returned(None))
            request.assignee, request.answered_at = NOBODY, request.opened_at
            self.nudge()

    def _gated_by(self, question: effects.AskPerson) -> dict[str, Fingerprints]:
        """Return, by step, the fingerprints of the calls that an approval would allow."""
        if question.gates and self._run.allow_effects:
            with suppress(ConfigError):  # A tool that is not set up here stops only its own call.
                return {
                    step: self._guard.prepare(step, call, self.runnable.tool(call))
                    for step, call in question.gates.known.items()
                }
        return {}

    def _add_approval(
        self, request: RequestRecord, question: effects.AskPerson, prints: dict[str, Fingerprints]
    ) -> None:
        """Store an approval's request, answered already if it would allow only repeats."""
        answer, note = self._guard.answer_for(request.step, question, prints)
        if answer is None:
            request.asked["ask"] += note
        else:
            request.state, request.answer = "answered", result_json(answer)
            request.answered_by, request.answered_at = f"the earlier run {note}", request.opened_at
            self.nudge()
        self._journal.requests.add(request)

    def _withdraw(self, address: Address) -> None:
        if task := self._tasks.get(address):
            if address not in self._tools.under_way:
                task.cancel()  # If it has not begun, it never will, nor say that it has finished.
                task.add_done_callback(lambda _: self._on_finished(address))
        elif asked := self._asked.pop(address, None):
            self._withdraw_request(address, asked)

    def _withdraw_request(self, address: Address, request: Request) -> None:
        self._close(address)
        if isinstance(request, effects.AwaitEvent):
            self._waits.withdraw(request_id_of(self._run.run_id, address), request)
        self.log.add(address.step, events.EffectWithdrawn(address.attempt, request_type(request)))

    def _close(self, address: Address) -> None:
        self._doubts.discard(address)
        request_id = request_id_of(self._run.run_id, address)
        self.log.with_next_commit(partial(self._journal.requests.close, request_id))

    async def _try_to_release(self, on_release: Callable[[], None]) -> bool:
        """Release the run, unless an answer or a cancel has come. One transaction does both."""
        run, outcome, is_released = self._run, self._machine.outcome, False
        while self._left_open:
            address = self._left_open.pop()
            self._withdraw_request(address, self._history.effects[address].request)
        self._waits.catch_up()

        def release() -> None:
            nonlocal is_released
            if outcome is not None:
                run.status, run.outcome = status_of(outcome), outcome_json(outcome)
                if outcome.code == CapReached.code and outcome.details:
                    run.outcome["details"] = outcome.details
                if run.status == "completed" and self._guard.is_a_repeat(outcome):
                    run.status = "repeat"
            elif self._has_mail():
                self.nudge()
                return
            else:
                run.status = "in_doubt" if self._doubts else "waiting"
            self.log.settle()
            self.log.release_on_commit(on_release)
            is_released = True

        # Whoever reports a batch's rows syncs many of them at once.
        await self.log.commit_together(release, durable=run.batch_id is None)
        return is_released

    def _has_mail(self) -> bool:
        if not self._is_cancelled and self._journal.runs.must_cancel(self._run.run_id):
            return True
        answered = self._journal.requests.answered(self._run.run_id)
        return any(Address(each.step, each.attempt) in self._asked for each in answered)

    async def _abandon(self) -> None:
        """Record what the calls under way did, and leave the run for `resume`."""
        self._is_interrupted = True
        for address, task in self._tasks.items():
            if self._tools.under_way.get(address, "read") == "read":
                task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        with self.log.committing():
            self.log.release_on_commit()
