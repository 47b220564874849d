"""Telemetry that is on: turns each event into spans, metrics and a line of log."""

import asyncio
import hashlib
import os
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from importlib.metadata import version
from logging import DEBUG, INFO, WARNING

from opentelemetry.context import Context, get_current
from opentelemetry.trace import Span, StatusCode, set_span_in_context, use_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from lattice.contracts import events
from lattice.contracts.events import Event
from lattice.contracts.journal import RunRecord
from lattice.contracts.telemetry import Telemetry
from lattice.lir.diagnostics import Report
from lattice.telemetry import export, names
from lattice.telemetry.calls import Attributes, described, present
from lattice.telemetry.logs import Log
from lattice.telemetry.measures import Measures
from lattice.telemetry.run_trace import RunTrace, nanoseconds

_W3C = TraceContextTextMapPropagator()
_NOTED = ("cause", "from", "to", "fields", "agent", "reward", "request_id")
"""What a note may say that is never a user's or a model's text."""


@dataclass(slots=True)
class _Proof:
    began: float
    ended: float
    attributes: Attributes
    outer: Context = field(default_factory=get_current)
    """Where it belongs if no run follows."""
    is_told: bool = False


@dataclass(slots=True)
class _Watched:
    trace: RunTrace
    entered_at: float
    wanted_at: dict[str, float] = field(default_factory=dict)
    began: dict[str, Event] = field(default_factory=dict)


class Observer(Telemetry):
    is_on = True

    def __init__(self) -> None:
        self._log = Log()
        tracers, meters, self._own = export.providers()
        self._tracer = tracers.get_tracer("lattice", version("lattice-lre"))
        self._measures = Measures(meters.get_meter("lattice", version("lattice-lre")))
        capture = os.environ.get(names.CAPTURE, "").strip().lower()
        self._captures = capture in ("true", "span_only", "span_and_event")
        self._runs: dict[str, _Watched] = {}
        self._proofs: dict[str, _Proof] = {}

    def verified(self, workflow: str, program: str | None, report: Report, began: float) -> None:
        """It is told within the trace of the first run that relies on it."""
        findings = [each.code for each in report.findings if each.severity == "error"]
        attributes = {names.WORKFLOW: workflow, "lattice.is_safe": report.is_safe}
        proof = _Proof(
            began, time.time(), attributes | present({"lattice.errors": findings or None})
        )
        if program and report.is_safe:
            self._proofs[program] = proof
        else:
            self._tell(proof, proof.outer, began)

    def run_entered(self, run: RunRecord, *, trace: str | None, is_resumed: bool) -> str | None:
        now, proof = time.time(), None if is_resumed else self._proofs.get(run.program)
        attributes = {
            names.OPERATION: "invoke_workflow",
            names.WORKFLOW: run.workflow,
            "lattice.run_id": run.run_id,
            "lattice.program": run.program,
            "lattice.batch_id": run.batch_id,
            "lattice.forked_from": run.forked_from,
            "lattice.resumed": is_resumed,
        }
        outer = _W3C.extract({"traceparent": trace or _trace_of(run)}) if is_resumed else None
        root = self._tracer.start_span(
            f"invoke_workflow {run.workflow}",
            outer,
            attributes=present(attributes),
            start_time=nanoseconds(now),
        )
        if proof:
            self._tell(proof, set_span_in_context(root), now)
        watched = _Watched(RunTrace(self._tracer, run, root, captures=self._captures), now)
        self._runs[run.run_id] = watched
        self._write(INFO, events.RUN_RESUMED if is_resumed else events.RUN_STARTED, watched, root)
        carrier: dict[str, str] = {}
        _W3C.inject(carrier, set_span_in_context(root))
        return carrier.get("traceparent")

    def observe(self, event: Event) -> None:
        if (watched := self._runs.get(event.run_id)) is None:
            return
        match event.kind:
            case events.RUN_STARTED | events.RUN_RESUMED | events.TAUGHT:
                pass
            case events.RUN_STATUS:
                self._leave(event.run_id, event.data["status"], event.at)
            case events.EFFECT_STARTED if "request_id" not in event.data:
                watched.began[event.step] = event
            case events.EFFECT_STARTED:
                self._note(watched, event, "asked_person")
            case events.EFFECT_ENDED if "by" in event.data:
                self._note(watched, event, "person_answered")
            case events.EFFECT_ENDED:
                self._effect_ended(watched, event)
            case events.EFFECT_WITHDRAWN:
                watched.began.pop(event.step, None)
            case events.STEP_ENDED:
                self._step_ended(watched, event)
            case "agent_started":
                watched.trace.agent_began(event.step, event.data["agent"], event.at)
            case _:
                self._note(watched, event, event.kind)

    def run_left(self, run_id: str) -> None:
        if run_id in self._runs:
            self._leave(run_id, "interrupted", time.time())

    def performing(self, run_id: str, step: str) -> AbstractContextManager[object]:
        if (watched := self._runs.get(run_id)) is None:
            return nullcontext()
        now = watched.wanted_at[step] = time.time()
        span = watched.trace.span_of(step, now)
        return use_span(span, record_exception=False, set_status_on_exception=False)

    def span(self, name: str) -> AbstractContextManager[object]:
        return self._tracer.start_as_current_span(
            name, record_exception=self._captures, set_status_on_exception=self._captures
        )

    async def flush(self) -> None:
        for proof in self._proofs.values():
            if not proof.is_told:
                self._tell(proof, proof.outer, proof.began)
        if self._own:
            await asyncio.to_thread(self._own.flush)

    def _tell(self, proof: _Proof, outer: Context, now: float) -> None:
        """A program is proved once, so for later runs the span takes no time."""
        began, ended = (now, now) if proof.is_told else (proof.began, proof.ended)
        attributes = proof.attributes | {"lattice.cached": proof.is_told}
        span = self._tracer.start_span(
            "verify", outer, attributes=attributes, start_time=nanoseconds(began)
        )
        if not attributes["lattice.is_safe"]:
            span.set_status(StatusCode.ERROR, "unsafe")
        span.end(nanoseconds(ended))
        proof.is_told = True

    def _effect_ended(self, watched: _Watched, event: Event) -> None:
        step, began = event.step, watched.began.pop(event.step, event)
        wanted_at = watched.wanted_at.pop(step, event.at)
        if "request" not in began.data:
            return self._note(watched, event, "call_was_interrupted")
        address = f"{event.run_id}/{step}#{event.data['attempt']}"
        if call := described(address, began.data, event.data):
            since = wanted_at if began is event else began.at
            span = watched.trace.call_ended(step, call, since, event.at)
            self._measures.call_ended(watched.trace.run.workflow, call, event.at - since)
            level = WARNING if names.ERROR in call.attributes else DEBUG
            fields = {"step": step, "call": call.name, "seconds": round(event.at - since, 6)}
            self._write(level, "call_ended", watched, span, fields | call.attributes)
        return None

    def _step_ended(self, watched: _Watched, event: Event) -> None:
        data = event.data
        if data["ending"] == "skipped" or "from" in data or event.step.endswith("[]"):
            return
        span = watched.trace.step_ended(event.step, data, event.at)
        self._measures.step_ended(watched.trace.run.workflow, data)
        fields = {name: data.get(name) for name in ("ending", "code", "rung", "confidence")}
        level = WARNING if data["ending"] == "failed" else INFO
        self._write(level, event.kind, watched, span, {"step": event.step} | fields)

    def _note(self, watched: _Watched, event: Event, name: str) -> None:
        is_over = event.kind == events.REWARDED  # It follows its step's ending.
        span = watched.trace.span_of("" if is_over else event.step, event.at)
        told = present({key: event.data.get(key) for key in _NOTED} | {"step": event.step or None})
        span.add_event(name, {f"lattice.{key}": told[key] for key in told}, nanoseconds(event.at))
        self._write(WARNING if event.kind == events.ALERT else INFO, name, watched, span, told)

    def _leave(self, run_id: str, status: str, at: float) -> None:
        watched = self._runs.pop(run_id)
        run = watched.trace.run
        watched.trace.end(status, at)
        self._measures.run_stopped(run.workflow, status, at - watched.entered_at)
        fields = {"status": status, "code": (run.outcome or {}).get("code")}
        level = WARNING if status in ("failed", "in_doubt", "interrupted") else INFO
        self._write(level, events.RUN_STATUS, watched, watched.trace.root, fields)

    def _write(
        self, level: int, event: str, watched: _Watched, span: Span, more: Attributes | None = None
    ) -> None:
        run = watched.trace.run
        self._log.write(
            level, event, span, {"run_id": run.run_id, "workflow": run.workflow} | (more or {})
        )


def _trace_of(run: RunRecord) -> str:
    """For a run that began with telemetry off, so that its resumes still share one trace."""
    digits = hashlib.sha256(run.run_id.encode()).hexdigest()
    return f"00-{digits[:32]}-{digits[32:48]}-01"
