"""A run as the API shows it."""

from itertools import islice
from typing import Annotated, Literal

from fastapi import Query

from lattice.contracts.events import Status
from lattice.contracts.runs import RunRecord
from lattice.lir.values import Json, as_text, to_usd
from lattice.runtime.reading.runs import can_reopen
from lattice.runtime.reading.states import STATES, RunState
from lattice.server.api.errors import as_parameters
from lattice.server.api.shapes import View
from lattice.server.api.state import ServerState

RunStatus = Literal[Status, "interrupted"]
Wait = Annotated[
    float,
    Query(ge=0, le=300, description="Answer once it has ended or must wait, or after this long."),
]

_PREVIEW_CHARS = 200


class _Facts(View):
    run_id: str
    workflow: str
    status: RunStatus
    state: RunState
    """The status, told more exactly."""
    label: str
    """The state in a few words."""
    error: str | None
    error_code: str | None
    error_step: str | None
    is_unsure: bool
    cost_usd: float | None
    """Null if it called a model whose price is unknown."""
    is_cost_bound: bool
    """The cost is only an upper bound, as it counts some call at what was reserved for it."""
    tokens: int
    model_calls: int
    repairs: int
    escalations: int
    started_at: float
    """Seconds since the epoch."""
    batch_id: str | None
    forked_from: str | None
    repeat_of: str | None
    """The earlier run that had made a call which this one therefore did not make."""


class RunSummary(_Facts):
    """A run in a list, with the start of its input and output."""

    input_preview: str
    """Its start, on one line. A lone field is given without its name."""
    output_preview: str


class Run(_Facts):
    """A run, with its whole input and output."""

    input: Json
    output: Json
    candidate: Json
    """The last answer of the step that failed, or was unsure."""
    allow_effects: bool
    """False for a fork that may not change anything."""
    can_resume: bool
    """It is interrupted, or it failed in a step that can be tried again."""
    cause: str
    """What its state means. It may be empty."""
    next_step: str | None
    max_usd: float | None
    max_tokens: int | None
    version: int
    """Send it with an action, which is then refused if somebody else has acted first."""


def summary_of(server: ServerState, record: RunRecord) -> RunSummary:
    facts = _facts_of(server, record)
    given = "" if record.input is None else _preview(record.input)
    output = _preview(facts["output"]) if facts["status"] in ("completed", "repeat") else ""
    return RunSummary(**facts, input_preview=given, output_preview=output)


def view_of(server: ServerState, record: RunRecord) -> Run:
    facts = _facts_of(server, record)
    return Run(
        **facts,
        input=record.input,
        allow_effects=record.allow_effects,
        can_resume=facts["status"] == "interrupted" or can_reopen(record),
        cause=STATES[facts["state"]].cause,
        max_usd=None if record.max_nanos is None else to_usd(record.max_nanos),
        max_tokens=record.max_tokens,
        version=record.version,
    )


async def view_after(server: ServerState, run_id: str, seconds: float) -> Run:
    """Return the run once it has stopped, or the time is up. What it shows is durable."""
    await server.background.wait(run_id, seconds, lambda: server.background.is_going(run_id))
    view = view_of(server, server.service.runs.record(run_id))
    await server.service.storage.sync()
    return view


def _facts_of(server: ServerState, record: RunRecord) -> dict[str, Json]:
    run = server.service.runs.view(record, is_queued=server.background.has(record.run_id))
    return run.to_json() | {
        "forked_from": record.forked_from,
        "label": STATES[run.state].label,
        "next_step": run.next_step and as_parameters(run.next_step),
    }


def _preview(value: Json) -> str:
    if isinstance(value, dict):
        shown = islice(value.items(), _PREVIEW_CHARS)
        label = "{}: " if len(value) > 1 else ""
        text = " · ".join(label.format(name) + as_text(each) for name, each in shown)
    else:
        text = as_text(value)
    return text if len(text) <= _PREVIEW_CHARS else text[: _PREVIEW_CHARS - 1] + "…"
