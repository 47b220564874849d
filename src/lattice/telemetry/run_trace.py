"""The open spans of one run, while this process drives it."""

import re

from opentelemetry.trace import Span, StatusCode, Tracer, set_span_in_context

from lattice.contracts.journal import RunRecord
from lattice.lir.values import Json, to_usd
from lattice.telemetry import names
from lattice.telemetry.calls import Attributes, Call, as_attributes, present

_LAST_PART = re.compile(r"(\A|/)[^/\[]*\Z|\[\d*\]\Z")
_INDEX = re.compile(r"\[\d+\]")


def nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)


class RunTrace:
    def __init__(self, tracer: Tracer, run: RunRecord, root: Span, *, captures: bool) -> None:
        self.run = run
        self.root = root
        self._tracer = tracer
        self._captures = captures
        self._open: dict[str, list[Span]] = {}
        """By step: its span, and within that its agent's."""

    def span_of(self, step: str, at: float) -> Span:
        """A step's span begins with the first sign of it, or of a step inside it."""
        if not step:
            return self.root
        if step.endswith("[]"):  # A callee's body is the whole of its step.
            return self.span_of(step[:-2], at)
        if step not in self._open:
            outer = self.span_of(_LAST_PART.sub("", step, count=1), at)
            name = f"step {_INDEX.sub('[]', step)}"  # Few names, however many items.
            self._open[step] = [self._start(name, outer, at, {"lattice.step": step})]
        return self._open[step][-1]

    def agent_began(self, step: str, agent: str, at: float) -> None:
        attributes = {names.OPERATION: "invoke_agent", names.AGENT: agent}
        span = self._start(f"invoke_agent {agent}", self.span_of(step, at), at, attributes)
        self._open[step].append(span)

    def call_ended(self, step: str, call: Call, began: float, at: float) -> Span:
        attributes = present(call.attributes) | {
            "lattice.step": step,
            "lattice.run_id": self.run.run_id,
        }
        attributes |= as_attributes(call.content) if self._captures else {}
        context = set_span_in_context(self.span_of(step, began))
        span = self._tracer.start_span(
            call.name, context, call.kind, attributes, start_time=nanoseconds(began)
        )
        if names.ERROR in attributes:
            span.set_status(StatusCode.ERROR, attributes[names.ERROR])
        span.end(nanoseconds(at))
        return span

    def step_ended(self, step: str, outcome: dict[str, Json], at: float) -> Span:
        innermost = self.span_of(step, at)
        for span in reversed(self._open.pop(step, [])):
            self._conclude(span, outcome)
            span.end(nanoseconds(at))
        return innermost

    def end(self, status: str, at: float) -> None:
        """Steps that are still open were waiting, or were cut short."""
        for spans in reversed(self._open.values()):
            for span in reversed(spans):
                span.set_attribute("lattice.outcome", "unfinished")
                span.end(nanoseconds(at))
        totals, outcome = self.run.totals, self.run.outcome or {}
        self.root.set_attributes(
            {
                "lattice.status": status,
                "lattice.cost_usd": to_usd(totals.nanos),
                "lattice.model_calls": totals.model_calls,
            }
        )
        if status in ("failed", "interrupted") and outcome:
            self._blame(self.root, outcome)
        self.root.end(nanoseconds(at))

    def _conclude(self, span: Span, outcome: dict[str, Json]) -> None:
        told = {"outcome": "ending", "rung": "rung", "confidence": "confidence"}
        span.set_attributes(present({f"lattice.{k}": outcome.get(v) for k, v in told.items()}))
        if outcome["ending"] == "failed":
            self._blame(span, outcome)

    def _blame(self, span: Span, outcome: dict[str, Json]) -> None:
        """A message may quote the input, so it counts as content."""
        span.set_attribute(names.ERROR, code := outcome.get("code") or "failed")
        span.set_status(StatusCode.ERROR, outcome.get("message") if self._captures else code)

    def _start(self, name: str, outer: Span, at: float, attributes: Attributes) -> Span:
        attributes = attributes | {"lattice.run_id": self.run.run_id}
        return self._tracer.start_span(
            name, set_span_in_context(outer), attributes=attributes, start_time=nanoseconds(at)
        )
