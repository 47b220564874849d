"""Tests a call against the policies of lattice.toml as they are now, not as its run began."""

from typing import TYPE_CHECKING

from lattice.contracts.effects import Address, CallTool, Failure
from lattice.contracts.events import CallEnded, ToolCallStarted
from lattice.interpreter.machine import Machine
from lattice.interpreter.ops import refusal
from lattice.lir.errors import LatticeError
from lattice.runtime.driving.log import RunLog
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
            bound = late.get(without_items(step.path))
            if bound and (refused := refusal(bound.guards, node, step)):
                return Failure(refused.code or "", refused.message or "", nothing_done=True)
        return None

    def _repeat(self, late: "LateGuards", address: Address, call: CallTool) -> Failure | None:
        """Refuse a second call where the first was made before the policy was added."""
        if not ((bound := late.get(without_items(address.step))) and bound.single_use):
            return None
        history = History(self._log.journal.runs.events(self._log.run.run_id))
        for (step, _), made in history.effects.items():
            is_same_tool = isinstance(made.request, CallTool) and made.request.name == call.name
            if is_same_tool and step != address.step and made.may_have_acted:
                problem = (
                    f"policy `{bound.single_use}` forbids it: `{step}` has called `{call.name}`"
                )
                return Failure("policy", problem, nothing_done=True)
        return None
