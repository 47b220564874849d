"""Metrics. Their attributes take few values: no run id, and no item's index."""

from opentelemetry.metrics import Meter

from lattice.contracts.outcomes import Outcome
from lattice.telemetry import names
from lattice.telemetry.calls import CallSpan, present

_DIMENSIONS = (
    names.OPERATION,
    names.PROVIDER,
    names.MODEL,
    names.TOOL,
    names.AGENT,
    names.ERROR,
    "lattice.purpose",
)


class Measures:
    """Records the metrics of calls, steps and runs."""

    def __init__(self, meter: Meter) -> None:
        self._duration = meter.create_histogram(
            names.DURATION_METRIC, "s", explicit_bucket_boundaries_advisory=names.SECONDS_BUCKETS
        )
        self._tokens = meter.create_histogram(
            names.TOKENS_METRIC, "{token}", explicit_bucket_boundaries_advisory=names.TOKENS_BUCKETS
        )
        self._cost = meter.create_counter("lattice.cost", "USD")
        self._steps = meter.create_counter("lattice.steps", "{step}")
        self._runs = meter.create_counter("lattice.runs", "{run}")
        self._run_duration = meter.create_histogram(
            "lattice.run.duration", "s", explicit_bucket_boundaries_advisory=names.SECONDS_BUCKETS
        )

    def call_ended(self, workflow: str, call: CallSpan, seconds: float) -> None:
        attributes = call.attributes
        about = present({name: attributes.get(name) for name in _DIMENSIONS}) | {
            names.WORKFLOW: workflow
        }
        if names.OPERATION in about:
            self._duration.record(max(seconds, 0), about)
        for kind in ("input", "output"):
            if (count := attributes.get(names.USAGE[f"{kind}_tokens"])) is not None:
                self._tokens.record(max(count, 0), about | {names.TOKEN_TYPE: kind})
        if cost := attributes["lattice.cost_usd"]:
            self._cost.add(cost, about)

    def step_ended(self, workflow: str, outcome: Outcome) -> None:
        about = {"lattice.outcome": outcome.ending, "lattice.rung": outcome.rung}
        self._steps.add(1, present(about) | {names.WORKFLOW: workflow})

    def run_stopped(self, workflow: str, status: str, seconds: float) -> None:
        about = {names.WORKFLOW: workflow, "lattice.status": status}
        self._runs.add(1, about)
        self._run_duration.record(max(seconds, 0), about)
