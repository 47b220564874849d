"""A fork: a new run that inherits the results before one step, and runs the rest again."""

import re
from collections.abc import Mapping
from dataclasses import replace

from lattice.compiler import Workflow
from lattice.contracts.events import STEP_ENDED
from lattice.contracts.journal import RunRecord
from lattice.lir.errors import UsageError, suggest
from lattice.lir.nodes import Graph, Human, Loop, Nesting, Node
from lattice.lir.schema import summarise
from lattice.lir.values import Json
from lattice.runtime.engine import Engine
from lattice.runtime.history import History, enclosing
from lattice.runtime.starting import new_run

_PART = re.compile(r"([^/\[]+)(\[(\d*)\])?")

_Route = list[tuple[str, str | None]]
"""A step's nodes, outermost first, each with its item's number if the path gives one."""


async def fork(
    engine: Engine,
    original: RunRecord,
    edited: Workflow | None,
    at: str,
    replaced: Mapping[str, Json],
    allow_effects: bool,
) -> RunRecord:
    runnable = engine.check(edited).runnable() if edited else engine.runnable_for(original)
    graph = runnable.program.graph
    _find(graph, at)
    if violations := runnable.program.validator.violations(original.input):
        raise UsageError(f"the run's input does not fit the workflow: {summarise(violations)}")
    history = History(engine.journal.runs.events(original.run_id))
    endings = _inherited(history, graph, [at, *replaced])
    endings |= {step: _replacement(graph, step, value) for step, value in replaced.items()}
    run = new_run(runnable, original.input)
    run = replace(run, forked_from=original.run_id, allow_effects=allow_effects)
    past = History()
    with engine.journal.transaction():
        log = engine.add(runnable, run)
        for step, ending in endings.items():
            past.apply(log.add(STEP_ENDED, step, ending | {"from": original.run_id}))
        log.commit()
    engine.drive(runnable, log, past)
    return await engine.settled(run.run_id)


def _inherited(history: History, graph: Graph, starts: list[str]) -> dict[str, dict[str, Json]]:
    reach = _Reach()
    routes = [_route(start) for start in starts]
    again = {
        path
        for path in history.endings
        if any(reach.follows(graph, _route(path), route) for route in routes)
    }
    again.update(history.failed_steps())
    kept = {}
    for path, event in history.endings.items():
        node = _node_at(graph, _route(path))
        if node is None or path in again or event.data["ending"] == "skipped":
            continue
        if _is_approval(node) and _may_permit_again(path, history, again, graph, reach):
            continue
        is_result = event.data["ending"] == "ok" and not path.endswith("]")
        if is_result and node.validator.violations(event.data.get("value")):
            problem = f"the result of `{path}` does not fit the edited workflow"
            raise UsageError(problem, fix=f"fork with --at '{path}'")
        kept[path] = event.data
    return kept


def _may_permit_again(
    approval: str, history: History, again: set[str], graph: Graph, reach: "_Reach"
) -> bool:
    """An approval is inherited only if all that comes after it in its scope is inherited too."""
    scope, _, name = approval.rpartition("/")
    outer = _node_at(graph, _route(scope)) if scope else None
    prefix, body = (f"{scope}/", outer.body) if isinstance(outer, Nesting) else ("", graph)
    if any(path in history.endings and path not in again for path in enclosing(approval)):
        return False
    later = (prefix + each for each in reach.descendants(body, name))
    return any(path in again or path not in history.endings for path in later)


class _Reach:
    def __init__(self) -> None:
        self._known: dict[tuple[int, str], set[str]] = {}

    def descendants(self, graph: Graph, name: str) -> set[str]:
        if (id(graph), name) not in self._known:
            found = self._known[id(graph), name] = set()
            for node in graph.nodes:
                if node.id == name or node.id in found:
                    found.update(graph.outgoing[node.id])
        return self._known[id(graph), name]

    def follows(self, graph: Graph, step: _Route, start: _Route) -> bool:
        """Whether a step is the start, holds it, is inside it, or comes after it."""
        for (name, item), (start_name, start_item) in zip(step, start, strict=False):
            if name != start_name:
                return name in self.descendants(graph, start_name)
            node = graph.by_id[name]
            if item and start_item and item != start_item:
                return isinstance(node, Loop) and int(item) > int(start_item)
            if isinstance(node, Loop) and not start_item and item not in (None, "0"):
                return True
            if isinstance(node, Nesting):
                graph = node.body
        return True


def _replacement(graph: Graph, step: str, value: Json) -> dict[str, Json]:
    node = _find(graph, step)
    if _is_approval(node):
        raise UsageError(f"`{step}` is an approval, which a fork asks for anew", fix="leave it out")
    *outer, (_, item) = _route(step)
    if item is not None or any(index is None for _, index in outer):
        raise UsageError(f"`{step}` is not one step", fix="name it as `lattice show` does")
    if violations := node.validator.violations(value):
        raise UsageError(f"the value for `{step}` is not valid: {summarise(violations)}")
    return {"ending": "ok", "value": value, "replaced": True}


def _is_approval(node: Node) -> bool:
    return isinstance(node, Human) and "approved" in node.result.get("properties", {})


def _route(path: str) -> _Route:
    return [(part[1], part[3]) for part in _PART.finditer(path)]


def _node_at(graph: Graph, route: _Route) -> Node | None:
    node = graph.by_id.get(route[0][0]) if route else None
    if len(route) <= 1:
        return node
    return _node_at(node.body, route[1:]) if isinstance(node, Nesting) else None


def _find(graph: Graph, path: str) -> Node:
    if (node := _node_at(graph, _route(path))) is None:
        known = (name for name, _ in graph.walk())
        raise UsageError(f"the workflow has no node `{path}`", fix=suggest(path, known))
    return node
