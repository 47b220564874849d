"""Performs a routing effect, and rewards the router as the routed step ends.

A decision is committed with its effect's result, and a reward with its step's ending. So a crash
keeps both of a pair or neither, and no step is rewarded twice.
"""

from dataclasses import dataclass, field
from functools import cached_property, partial

from lattice.contracts import events
from lattice.contracts.codec import request_json
from lattice.contracts.effects import Address, Returned, Route
from lattice.contracts.events import Event
from lattice.lir.values import Json, to_usd
from lattice.runtime.driving.log import RunLog
from lattice.runtime.reading.history import History, enclosing
from lattice.runtime.setup.checking import Runnable

_WORK = ("model", "tool", "agent")
"""The effects whose time counts against an agent. Waiting for a person does not."""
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

    def count(self, event: Event) -> None:
        if event.kind == events.EFFECT_STARTED:
            self.has_begun = True
            if event.data["request"]["type"] in _WORK:
                self.began[Address(event.step, event.data["attempt"])] = event.at
        elif event.kind == events.EFFECT_ENDED:
            self.was_interrupted = (event.data["result"] or {}).get("code") == "interrupted"
            self.nanos += (event.data.get("used") or {}).get("nanos") or 0
            began = self.began.pop(Address(event.step, event.data["attempt"]), event.at)
            self.seconds += max(event.at - began, 0.0)


def _is_route(event: Event) -> bool:
    return (
        event.kind == events.EFFECT_ENDED and event.data.get("request", {}).get("type") == "route"
    )


class RouteCalls:
    def __init__(self, log: RunLog, runnable: Runnable, history: History) -> None:
        self._log = log
        self._agents = runnable.program.agents
        self._routing = runnable.bindings.routing
        self._history = history
        self._open: dict[str, _Routed] = {}
        if any(
            each.request["type"] == "route" and address.step not in history.endings
            for address, each in history.effects.items()
        ):
            for event in log.journal.runs.events(log.run.run_id):
                self._follow(event)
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
        log.ended(address, result, request=request_json(route))
        return result

    @cached_property
    def _half_done(self) -> dict[str, str]:
        """The agent of each step whose finished parts a retry or a fork keeps. It must go on."""
        runs, run = self._log.journal.runs, self._log.run
        begun = {outer for step in self._history.endings for outer in enclosing(step)}
        agents: dict[str, str] = {}
        run_id: str | None = run.run_id
        while begun and run_id and (record := runs.get(run_id)):
            routes = (e for e in runs.events(run_id) if e.step in begun and _is_route(e))
            agents = {e.step: e.data["result"]["value"]["agent"] for e in routes} | agents
            run_id = record.forked_from
        return agents

    def _watch(self, event: Event) -> None:
        for routed in self._follow(event):
            if not routed.has_begun or event.data.get("code") in _NOT_ITS_FAULT:
                continue
            ending, score = event.data.get("ending", "failed"), event.data.get("confidence")
            usd = to_usd(routed.nanos)
            reward = self._routing.settings.reward(ending, score, usd, routed.seconds)
            routers = self._log.journal.routers
            self._log.with_next_commit(partial(routers.reward, routed.decision_id, reward))
            why = {"score": score, "nanos": routed.nanos, "seconds": round(routed.seconds, 3)}
            data = {"agent": routed.agent, "reward": round(reward, 4), **why}
            self._log.add(events.REWARDED, routed.step, data)

    def _follow(self, event: Event) -> list[_Routed]:
        """Returns the routed steps that this event settles.

        A call in doubt settles its step as a failure. Were the reward to wait for a person, an
        agent that always raises would go on being chosen.
        """
        data = event.data
        if event.kind == events.STEP_ENDED:
            return [self._open.pop(event.step)] if event.step in self._open else []
        if event.kind == events.RUN_RESUMED:  # The time that a process was down is nobody's.
            for routed in self._open.values():
                routed.began.clear()
        elif _is_route(event):
            if "decision" in (chosen := data["result"]["value"]):
                self._open[event.step] = _Routed(event.step, chosen["decision"], chosen["agent"])
        elif self._open:
            around = [each for each in (*enclosing(event.step), event.step) if each in self._open]
            for step in around:
                self._open[step].count(event)
            if event.kind == events.EFFECT_STARTED and data["request"]["type"] == "doubt":
                return [self._open.pop(s) for s in around if not self._open[s].was_interrupted]
        return []
