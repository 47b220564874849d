"""Prints a run, and sets the command's exit status from it."""

import json

from lattice.cli.terminal import FAILED, WAITING, Terminal
from lattice.lir.values import Json, as_text, preview
from lattice.runtime.people.mailbox import Request
from lattice.runtime.wording import call_text, usage_of
from lattice.service import DryRun, Run, Service

WAS_DRY = "This was a dry run: no call that changes anything was made."
AGAIN_ADVICE = "To make a repeat's calls all the same: lattice again {run}"
UNSURE_ADVICE = (
    "For fewer unsure answers, give the step more `examples`. To pass them on, give it `escalate`,"
    " or an `outcome: unsure` edge to a HUMAN step. To take every guess, set `min_confidence: 0`."
)
_ANSWER_ADVICE = "`lattice inbox` shows what is asked, and `lattice answer` answers it."
_SIGNAL_ADVICE = "To deliver an event: lattice signal EVENT --key KEY [JSON]"
_TIMER_ADVICE = (
    "Timers fire while `lattice serve` runs. With no server, run `lattice resume` once one is due."
)
_EXITS = {"completed": 0, "repeat": 0, "failed": FAILED, "cancelled": FAILED}


def print_run(
    terminal: Terminal, service: Service, run: Run, more: dict[str, Json] | None = None
) -> None:
    """Print a command's only run: its output, its usage, and what it waits for."""
    terminal.exit_with(exit_status(run))
    terminal.result(run.to_json() | (more or {}), _pretty(run.output) if run.has_output else None)
    if terminal.as_json:
        return
    terminal.note(f"{run.run_id} {run.status}: {usage_of(run.model_calls, run.total_cost_usd)}")
    for note in filter(None, (run.error, run.repeat_note)):
        terminal.note(note)
    if run.status == "repeat" and run.repeat_of != run.run_id:
        terminal.note(AGAIN_ADVICE.format(run=run.run_id))
    if run.is_unsure:
        terminal.note(UNSURE_ADVICE)
    if run.status != "completed":
        for request in service.inbox.records(run_id=run.run_id):
            terminal.note(f"{request.request_id}: {_waits_for(Request.of(request))}")
        for wait in service.signals.waits_of(run.run_id):
            terminal.note("\n  ".join((f"`{wait.step}` {wait.text}", *wait.problems)))
    for advice in waiting_advice(service, run):
        terminal.note(advice)


def waiting_advice(service: Service, run: Run) -> list[str]:
    """Say what will move a waiting run on: an answer, a signal, or the clock."""
    if run.status != "waiting":
        return []
    waits = service.signals.waits_of(run.run_id)
    applies = {
        _ANSWER_ADVICE: not waits or any(service.inbox.records(run_id=run.run_id)),
        _SIGNAL_ADVICE: any(each.event for each in waits),
        _TIMER_ADVICE: any(each.deadline for each in waits) and not service.storage.has_cluster,
    }
    return [advice for advice, holds in applies.items() if holds]


def _waits_for(request: Request) -> str:
    if request.approved_by:
        approved = " and ".join(request.approved_by)
        return f"approved by {approved}; waits for someone else in {request.assignee}"
    return f"waits for {request.assignee}" if request.assignee else request.ask


def print_line(terminal: Terminal, run: Run) -> None:
    """Print one of several runs, on one line."""
    terminal.exit_with(exit_status(run))
    terminal.result(run.to_json(), line_of(run))


def print_dry_run(terminal: Terminal, run: DryRun, prefix: str = "") -> None:
    """Print the calls that a dry run left out."""
    terminal.exit_with(exit_status(run))
    lines = [*map(_left_out, run.would_call), *([run.error] if run.error else [])]
    text = "\n".join(prefix + line for line in lines or ["would change nothing"])
    terminal.result(run.to_json(), text)


def exit_status(run: Run) -> int:
    return _EXITS.get(run.status, WAITING)


def line_of(run: Run) -> str:
    detail = preview(run.output, 200) if run.has_output else run.error or ""
    if run.repeat_note:
        detail = f"{detail} ({run.repeat_note})" if detail else run.repeat_note
    status = "unsure" if run.is_unsure else run.status
    return f"{run.run_id}  {status:<9}  {detail}".rstrip()


def _pretty(value: Json) -> str:
    is_nested = isinstance(value, dict | list)
    return json.dumps(value, ensure_ascii=False, indent=2) if is_nested else as_text(value)


def _left_out(call: dict[str, Json]) -> str:
    if earlier := call.get("repeat_of"):
        return f"would not repeat {call_text(call['tool'], call['args'])}, which {earlier} called"
    verb = "would call" if call["certain"] else "might call"
    if call["args"] is None:
        return f"{verb} {call['tool']}, with arguments that depend on an earlier call or answer"
    return f"{verb} {call_text(call['tool'], call['args'])}"
