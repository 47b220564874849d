"""A person as an agent: each task is a request in the inbox."""

import asyncio
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Literal

from lattice.agents.built_in import BuiltIn, settings_of
from lattice.api import Runtime, service_of
from lattice.compiler.authoring.builder import typed_schema
from lattice.contracts import events
from lattice.contracts.effects import AskPerson, CallTool, Returned
from lattice.contracts.event_codec import decode
from lattice.contracts.events import Event
from lattice.contracts.tools import Tool
from lattice.lir.agents import TEXT, Design
from lattice.lir.durations import as_seconds
from lattice.lir.python_rules import PythonRules
from lattice.lir.values import Json
from lattice.service import (
    POLL_SECONDS,
    Run,
)


@dataclass(frozen=True)
class AuditEntry:
    """One task that a human agent was given, and what came of it."""

    run_id: str
    step: str
    task: str
    asked_at: float
    status: Literal["open", "answered", "preloaded", "timed_out", "withdrawn"] = "open"
    answer: Json = None
    by: str | None = None
    closed_at: float | None = None


class HumanAgent(BuiltIn):
    """An agent whose tasks a person answers in the inbox.

    Any `answers` are used first, in order or by task, in place of the person.
    """

    def __init__(
        self,
        agent_id: str,
        name: str | None = None,
        *,
        timeout: float | str | timedelta | None = None,
        assignee: str | None = None,
        schema: object = None,
        answers: Iterable[object] | Mapping[str, object] = (),
        capabilities: Iterable[str] | None = None,
        description: str = "Asks a person.",
    ) -> None:
        super().__init__(agent_id, name, capabilities=capabilities, description=description)
        self._by_task = dict(answers) if isinstance(answers, Mapping) else {}
        in_order = [answers] if isinstance(answers, str) else answers
        self._in_order = deque(() if self._by_task else in_order)
        if self._by_task or self._in_order:
            preloaded = Tool(self._preloaded, f"{agent_id}:preloaded", "read")
            self._functions = {preloaded.name: preloaded}
        self._types: dict[str, PythonRules] = {}
        with settings_of(agent_id):
            self._design = Design.model_validate(
                {
                    "kind": "human",
                    "assignee": assignee,
                    "result": typed_schema(schema, f"agent {agent_id}", self._types) or TEXT,
                }
                | {"tools": list(self._functions), "timeout": as_seconds(timeout)}
            )

    async def audit_log(self, runtime: Runtime) -> list[AuditEntry]:
        """Return all that the journal holds of this agent's tasks, oldest first."""
        runs = service_of(runtime).runs
        recorded = (runs.events(run.run_id) for run in runs.latest(None, None))
        entries = (entry for each in recorded for entry in self._entries(each))
        return sorted(entries, key=lambda entry: entry.asked_at)

    async def _preloaded(self, task: str) -> list[Any]:
        """Return the next answer in a list, which is empty once they have run out."""
        if task in self._by_task:
            return [self._by_task[task]]
        return [self._in_order.popleft()] if self._in_order else []

    async def _settled(self, run: Run, runtime: Runtime) -> Run:
        while run.status in ("waiting", "running"):
            await asyncio.sleep(POLL_SECONDS)
            run = await runtime.get(run)
        return run

    def _entries(self, recorded: Iterable[Event]) -> list[AuditEntry]:
        ours: set[str] = set()
        entries: dict[tuple[str, int], AuditEntry] = {}
        for event in recorded:
            payload = decode(event)
            if isinstance(payload, events.AgentStarted) and payload.agent == self.agent_id:
                ours |= {f"{event.step}[]/ask", f"{event.step}[]/preloaded"}
            if event.step not in ours:
                continue
            match payload:
                case (
                    events.RequestOpened(request=AskPerson(ask=task))
                    | events.ToolCallStarted(request=CallTool(args={"task": task}))
                ):
                    step = event.step.rpartition("[]/")[0]
                    entry = AuditEntry(event.run_id, step, task, event.at)
                    entries[event.step, payload.attempt] = entry
                case events.CallEnded() | events.RequestAnswered() | events.EffectWithdrawn():
                    if (key := (event.step, payload.attempt)) in entries:
                        entries[key] = _closed(entries[key], payload, event.at)
        return [
            each for (step, _), each in entries.items() if step.endswith("/ask") or each.closed_at
        ]


def _closed(entry: AuditEntry, ended: events.Payload, at: float) -> AuditEntry:
    match ended:
        case events.CallEnded(result=Returned(value=[answer, *_])):
            return replace(entry, status="preloaded", answer=answer, closed_at=at)
        case events.EffectWithdrawn():
            return replace(entry, status="withdrawn", closed_at=at)
        case events.RequestAnswered(result=Returned(value=answer)):
            at = ended.answered_at or at
            return replace(entry, status="answered", answer=answer, by=ended.by, closed_at=at)
        case events.RequestAnswered():
            return replace(entry, status="timed_out", closed_at=ended.answered_at or at)
    return entry
