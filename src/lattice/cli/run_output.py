"""Prints a run, and sets the command's exit status from it."""

import json

from lattice.cli.terminal import FAILED, WAITING, Terminal
from lattice.lir.values import Json, as_text, preview
from lattice.runtime.people.questions import Request
from lattice.runtime.reading.runs import usage_in_words
from lattice.runtime.reading.states import STATES
from lattice.runtime.wording import call_text
from lattice.service import DryRun, Run, Service

WAS_DRY = "This was a dry run: no call that changes anything was made."
_EXITS = {"completed": 0, "repeat": 0, "failed": FAILED, "cancelled": FAILED}


def print_run(
    terminal: Terminal, service: Service, run: Run, more: dict[str, Json] | None = None
) -> None:
    """Print a command's only run: its output, its usage, and what it waits for."""
    terminal.exit_with(exit_status(run))
    terminal.result(run.to_json() | (more or {}), _pretty(run.output) if run.has_output else None)
    if terminal.as_json:
        return
    terminal.note(f"{run.run_id} {STATES[run.state].label}: {usage_in_words(run)}")
    for note in filter(None, (run.error, run.repeat_note)):
        terminal.note(note)
    if run.status != "completed":
        for request in service.inbox.records(run_id=run.run_id):
            terminal.note(f"{request.request_id}: {_waits_for(Request.of(request))}")
        for wait in service.signals.waits_of(run.run_id):
            terminal.note("\n  ".join((f"`{wait.step}` {wait.text}", *wait.problems)))
    if run.next_step:
        terminal.note(run.next_step)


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
    return f"{run.run_id}  {run.state:<9}  {detail}".rstrip()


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
