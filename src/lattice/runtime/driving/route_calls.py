"""Performs a routing effect, and rewards the router as the routed step ends.

A decision is committed with its effect's result, and a reward with its step's ending. So a crash
keeps both of a pair or neither, and no step is rewarded twice.
"""

from dataclasses import dataclass, field
from functools import cached_property, partial

from lattice.contracts import events
from lattice.contracts.effects import Address, Failure, Returned, Route, SettleDoubt
from lattice.contracts.event_codec import decode
from lattice.contracts.outcomes import Outcome
from lattice.lir.values import Json, to_usd
from lattice.runtime.driving.log import RunLog
from lattice.runtime.reading.history import History, enclosing
from lattice.runtime.setup.checking import Runnable

_IN_DOUBT = Outcome("failed")
_NOT_ITS_FAULT = ("cancelled", "budget")


@dataclass(slots=True)
class _Routed:
    """A routed step that has not ended, and what its agent has used so far."""

    step: str
    decision_id: str
    agent: str
    nanos: int = 0
    seconds: float = 0.0
    has_begun: bool = False
    was_interrupted: bool = False
    began: dict[Address, float] = field(default_factory=dict)

    def count(self, step: str, payload: events.Payload, at: float) -> None:
        """Add the cost and time of a call. Time spent waiting for a person does not count."""
        if isinstance(payload, events.EffectStarted):
            self.has_begun = True
            if not isinstance(payload, events.RequestOpened):
                self.began[Address(step, payload.attempt)] = at
        elif isinstance(payload, events.EffectEnded):
            result = payload.result
            self.was_interrupted = isinstance(result, Failure) and result.code == "interrupted"
            if isinstance(payload, events.CallEnded) and payload.used:
                self.nanos += payload.used.nanos
            self.seconds += max(at - self.began.pop(Address(step, payload.attempt), at), 0.0)


def _choice_in(payload: events.Payload) -> dict[str, Json] | None:
    """Return what the router chose, if this event is a routing decision."""
    match payload:
        case events.EffectPerformed(request=Route(), result=Returned(value=dict(chosen))):
            return chosen
    return None


class RouteCalls:
    """Asks the router for one run's agents, and tells it how well each did."""

    def __init__(self, log: RunLog, runnable: Runnable, history: History) -> None:
        self._log = log
        self._agents = runnable.program.agents
        self._routing = runnable.bindings.routing
        self._history = history
        self._open: dict[str, _Routed] = {}
        if any(
            isinstance(each.request, Route) and address.step not in history.endings
            for address, each in history.effects.items()
        ):
            for event in log.journal.runs.events(log.run.run_id):
                self._follow(event.step, decode(event), event.at)
            log.watcher = self._watch

    async def perform(self, address: Address, route: Route) -> Returned:
        log, routing = self._log, self._routing
        # A fork repeats a task that the router has had its reward for.
        learns = not routing.stores.is_read_only and log.run.forked_from is None
        kept = self._half_done.get(address.step)
        names = [kept] if kept in route.agents else route.agents
        offered = {name: self._agents[name].capabilities for name in names}
        decision_id = f"{log.run.run_id}/{address}"
        decision, kind = await routing.decide(decision_id, route.task, offered, explore=learns)
        estimates = {name: round(each, 4) for name, each in decision.estimates.items()}
        chosen: dict[str, Json] = {"agent": decision.agent, "task_type": kind}
        if learns:
            chosen["decision"] = decision_id
            log.with_next_commit(partial(log.journal.routers.add, decision))
            log.watcher = self._watch
        result = Returned(chosen | {"estimates": estimates})
        log.add(address.step, events.EffectPerformed(address.attempt, route, result))
        return result

    @cached_property
    def _half_done(self) -> dict[str, str]:
        """Return the agent that must go on with each step that a retry or a fork keeps parts of."""
        runs, run = self._log.journal.runs, self._log.run
        begun = {outer for step in self._history.endings for outer in enclosing(step)}
        agents: dict[str, str] = {}
        run_id: str | None = run.run_id
        while begun and run_id and (record := runs.get(run_id)):
            choices = (
                (e.step, _choice_in(decode(e))) for e in runs.events(run_id) if e.step in begun
            )
            agents = {step: chosen["agent"] for step, chosen in choices if chosen} | agents
            run_id = record.forked_from
        return agents

    def _watch(self, step: str, payload: events.Payload, at: float) -> None:
        """Reward the router for each routed step that this event settles."""
        outcome = payload.outcome if isinstance(payload, events.StepEnded) else _IN_DOUBT
        for routed in self._follow(step, payload, at):
            if not routed.has_begun or outcome.code in _NOT_ITS_FAULT:
                continue
            score, usd = outcome.confidence, to_usd(routed.nanos)
            reward = self._routing.settings.reward(outcome.ending, score, usd, routed.seconds)
            routers = self._log.journal.routers
            self._log.with_next_commit(partial(routers.reward, routed.decision_id, reward))
            why = score, routed.nanos, round(routed.seconds, 3)
            self._log.add(routed.step, events.AgentRewarded(routed.agent, round(reward, 4), *why))

    def _follow(self, step: str, payload: events.Payload, at: float) -> list[_Routed]:
        """Count the event, and return the routed steps that it settles.

        A call in doubt settles its step as a failure. Were the reward to wait for a person, an
        agent that always raises would go on being chosen.
        """
        if isinstance(payload, events.StepEnded):
            return [self._open.pop(step)] if step in self._open else []
        if isinstance(payload, events.RunResumed):  # The time that a process was down is nobody's.
            for routed in self._open.values():
                routed.began.clear()
        elif chosen := _choice_in(payload):
            if "decision" in chosen:
                self._open[step] = _Routed(step, chosen["decision"], chosen["agent"])
        elif self._open:
            around = [each for each in (*enclosing(step), step) if each in self._open]
            for each in around:
                self._open[each].count(step, payload, at)
            if isinstance(payload, events.RequestOpened) and isinstance(
                payload.request, SettleDoubt
            ):
                return [self._open.pop(s) for s in around if not self._open[s].was_interrupted]
        return []
