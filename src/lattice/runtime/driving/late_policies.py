"""Tests a call against the policies of lattice.toml as they are now, not as its run began."""

from collections.abc import Iterator
from itertools import count
from typing import TYPE_CHECKING

from lattice.contracts.effects import Address, CallTool, Failure
from lattice.contracts.events import CallEnded, ToolCallStarted
from lattice.contracts.mailbox import RequestRecord
from lattice.interpreter.machine import Machine
from lattice.interpreter.ops import refusal
from lattice.lir.errors import LatticeError
from lattice.lir.nodes import Human
from lattice.runtime.driving.log import RunLog
from lattice.runtime.people.answering import approvers_of
from lattice.runtime.people.assignees import assignment_of
from lattice.runtime.people.mailbox import request_id_of
from lattice.runtime.reading.history import History, without_items
from lattice.runtime.setup.checking import Runnable

if TYPE_CHECKING:
    from lattice.compiler.linking.late_guards import LateGuards


class Forbidden(LatticeError):
    """A policy that was added during the run forbids a model call, so the run fails."""

    code = "policy"


class LatePolicies:
    """Refuses the calls that a new policy forbids. The journal has the refusal, so it replays."""

    def __init__(self, log: RunLog, runnable: Runnable, machine: Machine) -> None:
        self._log, self._runnable, self._machine = log, runnable, machine
        self._let_through: dict[str, Address] = {}
        """By single-use tool, the last call allowed, whose intent may not be committed yet."""

    def refuse_tool(self, address: Address, call: CallTool) -> Failure | None:
        """Record and return the failure of a tool call that is forbidden."""
        if not (late := self._runnable.late_guards()):
            return None
        if failure := self._failure(late, address) or self._repeat(late, address, call):
            self._log.add(address.step, ToolCallStarted(address.attempt, call))
            self._log.add(address.step, CallEnded(address.attempt, failure, was_called=False))
        return failure

    def require_allowed(self, address: Address) -> None:
        """Raise if a model call is forbidden."""
        if (late := self._runnable.late_guards()) and (failure := self._failure(late, address)):
            raise Forbidden(failure.message)

    def _failure(self, late: "LateGuards", address: Address) -> Failure | None:
        for node, step in self._machine.steps_around(address):
            if not (bound := late.get(without_items(step.path))):
                continue
            scope = step.path.removesuffix(node.id)
            void = [each.id for each in bound.approvers if self._had_outsider(each, scope)]
            if refused := refusal(bound.guards_without(void), node, step):
                return Failure(refused.code or "", refused.message or "", nothing_done=True)
        return None

    def _had_outsider(self, human: Human, scope: str) -> bool:
        """Tell whether an approval that counts as a group's was given by someone outside it."""
        people = self._runnable.bindings.people.current()
        return any(
            not approvers_of(request) <= people.members(group)
            for request in self._requests_at(scope + human.id)
            if (assignment := assignment_of(request))
            for group in human.groups_counted(assignment.assignee)
        )

    def _requests_at(self, step: str) -> Iterator[RequestRecord]:
        """Yield a HUMAN step's requests. One attempt between two may test its Python type."""
        last = 0
        for attempt in count():
            request_id = request_id_of(self._log.run.run_id, Address(step, attempt))
            if request := self._log.journal.requests.get(request_id):
                last = attempt
                yield request
            elif attempt > last + 1:
                return

    def _repeat(self, late: "LateGuards", address: Address, call: CallTool) -> Failure | None:
        """Refuse a second call where the first was made before the policy was added."""
        if not ((bound := late.get(without_items(address.step))) and bound.single_use):
            return None
        self._log.commit()
        history = History(self._log.journal.runs.events(self._log.run.run_id))
        callers = [
            step
            for (step, _), made in history.effects.items()
            if isinstance(made.request, CallTool)
            and made.request.name == call.name
            and made.may_have_acted
        ]
        last = self._let_through.get(call.name)
        if last and last not in history.effects and any(self._machine.steps_around(last)):
            callers.append(last.step)
        for step in callers:
            if step != address.step:
                problem = (
                    f"policy `{bound.single_use}` forbids it: `{step}` has called `{call.name}`"
                )
                return Failure("policy", problem, nothing_done=True)
        self._let_through[call.name] = address
        return None
