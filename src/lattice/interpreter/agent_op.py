"""Runs AGENT, where the agent is built in or the router chooses it."""

from collections.abc import Generator
from typing import Any

from lattice.contracts.effects import Route
from lattice.contracts.events import AgentStarted
from lattice.contracts.outcomes import Outcome
from lattice.interpreter.nesting_ops import RunBodies
from lattice.interpreter.step import Step
from lattice.lir.expressions.functions import mismatch, text_of
from lattice.lir.nodes import WHY_UNSURE, AgentRun
from lattice.lir.schema import summarise


def run_agent(node: AgentRun, step: Step) -> Generator[Route | RunBodies, Any, Outcome]:
    """Run a built-in or routed agent. The critic's score becomes the step's confidence."""
    task, agent = step.evaluate(node.input), node.agents[0]
    if len(node.agents) > 1:
        agent = (yield Route(text_of(task), node.agents)).value["agent"]
    else:
        step.note(AgentStarted(agent))
    ended = yield RunBodies(node.body, [{"task": task, "agent": agent}])
    if isinstance(ended, Outcome):
        return ended
    if not isinstance(given := ended[0].value, dict):
        raise mismatch("an agent's output, score and reason for being unsure", given)
    output, score, reason = (given.get(name) for name in ("output", "score", WHY_UNSURE))
    if violations := node.validator.violations(output):
        problem = f"`{agent}` gave a bad result: {summarise(violations)}"
        return Outcome.failed("invalid_result", problem, output)
    if reason is None:
        return Outcome.ok(output, score)
    why = reason if len(node.agents) > 1 else f"the agent `{agent}` is unsure: {reason}"
    return Outcome("unsure", output, "unsure", why, score)
