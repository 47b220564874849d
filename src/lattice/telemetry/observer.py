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
from lattice.contracts.effects import AwaitEvent, AwaitTime
from lattice.contracts.event_codec import RUN_RESUMED, RUN_STARTED, RUN_STATUS, decode
from lattice.contracts.events import Event
from lattice.contracts.runs import RunRecord
from lattice.contracts.telemetry import Telemetry
from lattice.lir.diagnostics import Report
from lattice.telemetry import export, names
from lattice.telemetry.calls import Attributes, described, present
from lattice.telemetry.logs import Log
from lattice.telemetry.measures import Measures
from lattice.telemetry.run_trace import RunTrace, nanoseconds

_W3C = TraceContextTextMapPropagator()


@dataclass(slots=True)
class _Proof:
    """The times and attributes of one verification, kept for its span."""

    began: float
    ended: float
    attributes: Attributes
    outer: Context = field(default_factory=get_current)
    """Where it belongs if no run follows."""
    is_exported: bool = False


@dataclass(slots=True)
class _Watched:
    """The trace and timers of one run that this process drives."""

    trace: RunTrace
    entered_at: float
    wanted_at: dict[str, float] = field(default_factory=dict)
    began: dict[str, tuple[events.ToolCallStarted | events.ModelCallStarted, float]] = field(
        default_factory=dict
    )


class Observer(Telemetry):
    """Reports runs through OpenTelemetry and the log."""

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
        """Keep the proof, to export in the trace of the first run that relies on it."""
        findings = [each.code for each in report.findings if each.severity == "error"]
        attributes = {names.WORKFLOW: workflow, "lattice.is_safe": report.is_safe}
        proof = _Proof(
            began, time.time(), attributes | present({"lattice.errors": findings or None})
        )
        if program and report.is_safe:
            self._proofs[program] = proof
        else:
            self._export_proof(proof, proof.outer, began)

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
            self._export_proof(proof, set_span_in_context(root), now)
        watched = _Watched(RunTrace(self._tracer, run, root, captures=self._captures), now)
        self._runs[run.run_id] = watched
        self._write(INFO, RUN_RESUMED if is_resumed else RUN_STARTED, watched, root)
        carrier: dict[str, str] = {}
        _W3C.inject(carrier, set_span_in_context(root))
        return carrier.get("traceparent")

    def observe(self, event: Event) -> None:
        if (watched := self._runs.get(event.run_id)) is None:
            return
        match payload := decode(event):
            case events.StepEnded():
                self._step_ended(watched, event, payload)
            case events.ToolCallStarted() | events.ModelCallStarted():
                watched.began[event.step] = payload, event.at
            case events.CallEnded() | events.EffectPerformed():
                self._effect_ended(watched, event, payload)
            case events.RunStarted() | events.RunResumed() | events.Taught():
                pass
            case events.RunSettled() | events.RunForked():
                self._leave(event.run_id, payload.status, event.at)
            case events.RequestOpened(request=AwaitTime() | AwaitEvent()):
                self._note(watched, event, payload, "wait_began")
            case events.RequestAnswered(is_wait=True):
                self._note(watched, event, payload, "wait_ended")
            case events.RequestOpened():
                self._note(watched, event, payload, "asked_person")
            case events.RequestAnswered():
                self._note(watched, event, payload, "person_answered")
            case events.EffectWithdrawn():
                watched.began.pop(event.step, None)
            case events.AgentStarted():
                watched.trace.agent_began(event.step, payload.agent, event.at)
            case _:
                self._note(watched, event, payload, event.kind)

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
            if not proof.is_exported:
                self._export_proof(proof, proof.outer, proof.began)
        if self._own:
            await asyncio.to_thread(self._own.flush)

    def _export_proof(self, proof: _Proof, outer: Context, now: float) -> None:
        """Export a `verify` span. A program is proved once, so for later runs it takes no time."""
        began, ended = (now, now) if proof.is_exported else (proof.began, proof.ended)
        attributes = proof.attributes | {"lattice.cached": proof.is_exported}
        span = self._tracer.start_span(
            "verify", outer, attributes=attributes, start_time=nanoseconds(began)
        )
        if not attributes["lattice.is_safe"]:
            span.set_status(StatusCode.ERROR, "unsafe")
        span.end(nanoseconds(ended))
        proof.is_exported = True

    def _effect_ended(
        self, watched: _Watched, event: Event, ended: events.CallEnded | events.EffectPerformed
    ) -> None:
        step, wanted_at = event.step, watched.wanted_at.pop(event.step, event.at)
        instant = (ended, wanted_at) if isinstance(ended, events.EffectPerformed) else None
        if (start := watched.began.pop(step, None) or instant) is None:
            return self._note(watched, event, ended, "call_was_interrupted")
        began, since = start
        if call := described(f"{event.run_id}/{step}#{ended.attempt}", began, ended):
            span = watched.trace.call_ended(step, call, since, event.at)
            self._measures.call_ended(watched.trace.run.workflow, call, event.at - since)
            level = WARNING if names.ERROR in call.attributes else DEBUG
            fields = {"step": step, "call": call.name, "seconds": round(event.at - since, 6)}
            self._write(level, "call_ended", watched, span, fields | call.attributes)
        return None

    def _step_ended(self, watched: _Watched, event: Event, ended: events.StepEnded) -> None:
        outcome = ended.outcome
        if outcome.ending == "skipped" or ended.inherited_from or event.step.endswith("[]"):
            return
        span = watched.trace.step_ended(event.step, outcome, event.at)
        self._measures.step_ended(watched.trace.run.workflow, outcome)
        fields = {name: getattr(outcome, name) for name in ("ending", "code", "rung", "confidence")}
        level = WARNING if outcome.ending == "failed" else INFO
        self._write(level, event.kind, watched, span, {"step": event.step} | fields)

    def _note(self, watched: _Watched, event: Event, payload: events.Payload, name: str) -> None:
        is_over = isinstance(payload, events.AgentRewarded)  # It follows its step's ending.
        span = watched.trace.span_of("" if is_over else event.step, event.at)
        facts = present(_safe_facts(payload) | {"step": event.step or None})
        span.add_event(name, {f"lattice.{key}": facts[key] for key in facts}, nanoseconds(event.at))
        level = WARNING if isinstance(payload, events.BudgetAlert) else INFO
        self._write(level, name, watched, span, facts)

    def _leave(self, run_id: str, status: str, at: float) -> None:
        watched = self._runs.pop(run_id)
        run = watched.trace.run
        watched.trace.end(status, at)
        self._measures.run_stopped(run.workflow, status, at - watched.entered_at)
        fields = {"status": status, "code": (run.outcome or {}).get("code")}
        level = WARNING if status in ("failed", "in_doubt", "interrupted") else INFO
        self._write(level, RUN_STATUS, watched, watched.trace.root, fields)

    def _write(
        self, level: int, event: str, watched: _Watched, span: Span, more: Attributes | None = None
    ) -> None:
        run = watched.trace.run
        self._log.write(
            level, event, span, {"run_id": run.run_id, "workflow": run.workflow} | (more or {})
        )


def _safe_facts(payload: events.Payload) -> Attributes:
    """Return the fields of an event that never hold a user's or a model's text."""
    match payload:
        case events.Escalated():
            return {"cause": payload.cause, "from": payload.source, "to": payload.target}
        case events.ReplyRejected():
            return {"cause": payload.cause}
        case events.RepairAsked():
            return {"fields": payload.fields}
        case events.AgentRewarded():
            return {"agent": payload.agent, "reward": payload.reward}
        case events.RequestOpened():
            return {"request_id": payload.request_id}
    return {}


def _trace_of(run: RunRecord) -> str:
    """Make up a trace for a run that began with telemetry off, so that its resumes share one."""
    digits = hashlib.sha256(run.run_id.encode()).hexdigest()
    return f"00-{digits[:32]}-{digits[32:48]}-01"
