"""The open spans of one run, while this process drives it."""

import re

from opentelemetry.trace import Span, StatusCode, Tracer, set_span_in_context

from lattice.contracts.codec import outcome_from
from lattice.contracts.outcomes import Outcome
from lattice.contracts.runs import RunRecord
from lattice.lir.values import to_usd
from lattice.telemetry import names
from lattice.telemetry.calls import Attributes, CallSpan, as_attributes, present

_LAST_PART = re.compile(r"(\A|/)[^/\[]*\Z|\[\d*\]\Z")
_INDEX = re.compile(r"\[\d+\]")


def nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)


class RunTrace:
    """Opens and closes the spans of one run's steps, under the run's own span."""

    def __init__(self, tracer: Tracer, run: RunRecord, root: Span, *, captures: bool) -> None:
        self.run = run
        self.root = root
        self._tracer = tracer
        self._captures = captures
        self._open: dict[str, list[Span]] = {}
        """By step: its span, and within that its agent's."""

    def span_of(self, step: str, at: float) -> Span:
        """Return a step's span, which begins at the first event of it or of a step inside it."""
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

    def call_ended(self, step: str, call: CallSpan, began: float, at: float) -> Span:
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

    def step_ended(self, step: str, outcome: Outcome, at: float) -> Span:
        innermost = self.span_of(step, at)
        for span in reversed(self._open.pop(step, [])):
            self._set_outcome(span, outcome)
            span.end(nanoseconds(at))
        return innermost

    def end(self, status: str, at: float) -> None:
        """End the run's span, and those of the steps that were waiting or cut short."""
        for spans in reversed(self._open.values()):
            for span in reversed(spans):
                span.set_attribute("lattice.outcome", "unfinished")
                span.end(nanoseconds(at))
        totals, outcome = self.run.totals, self.run.outcome
        self.root.set_attributes(
            {
                "lattice.status": status,
                "lattice.cost_usd": to_usd(totals.nanos),
                "lattice.model_calls": totals.model_calls,
            }
        )
        if status in ("failed", "interrupted") and outcome:
            self._set_error(self.root, outcome_from(outcome))
        self.root.end(nanoseconds(at))

    def _set_outcome(self, span: Span, outcome: Outcome) -> None:
        facts = {"outcome": outcome.ending, "rung": outcome.rung, "confidence": outcome.confidence}
        span.set_attributes(present({f"lattice.{name}": each for name, each in facts.items()}))
        if outcome.ending == "failed":
            self._set_error(span, outcome)

    def _set_error(self, span: Span, outcome: Outcome) -> None:
        """Mark the span as failed. A message may quote the input, so it counts as content."""
        span.set_attribute(names.ERROR, code := outcome.code or "failed")
        span.set_status(StatusCode.ERROR, outcome.message if self._captures else code)

    def _start(self, name: str, outer: Span, at: float, attributes: Attributes) -> Span:
        attributes = attributes | {"lattice.run_id": self.run.run_id}
        return self._tracer.start_span(
            name, set_span_in_context(outer), attributes=attributes, start_time=nanoseconds(at)
        )
