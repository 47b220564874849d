"""Prints the output of `inbox` and `answer`, for readers who are not programmers."""

import json
import shlex
from collections.abc import Iterator
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path

from lattice.cli.run_output import print_line, print_run
from lattice.cli.terminal import FAILED, WAITING, Terminal
from lattice.lir.errors import LatticeError
from lattice.runtime.people import mailbox, review_sheet, sheet_cells
from lattice.runtime.people.assignees import Reviewer
from lattice.runtime.people.questions import Request
from lattice.runtime.people.typed_answers import (
    OK,
    is_approval,
    offers_ok,
    read_argument,
    whole_answer,
)
from lattice.runtime.wording import counted
from lattice.service import Service
from lattice.service.runs import RunIsStuck
from lattice.tables import InputFile, Style

_CUT_AT = 1200
_MANY = 5


@dataclass
class InboxPrinter:
    """Lists questions and takes answers, saying what came of each."""

    terminal: Terminal
    service: Service
    reviewer: Reviewer

    def list_questions(self, workflow: str | None) -> None:
        count = 0
        for request in self.service.inbox.questions(self.reviewer, workflow):
            self.terminal.result(vars(request), "\n".join(_card(request, self.reviewer)))
            count += 1
        if not count:
            subject = f"Nothing in `{workflow}`" if workflow else "Nothing"
            self.terminal.note(
                f"{subject} is waiting for {'your' if self._others(workflow) else 'an'} answer."
            )
        elif count >= _MANY and not self.terminal.as_json:
            self.terminal.note(
                f"{count:,} questions. To answer them in a spreadsheet:"
                " lattice inbox --out review.xlsx" + _signature(self.reviewer)
            )

    def write_sheet(self, path: Path, workflow: str | None) -> None:
        rows = self.service.inbox.write_sheet(path, workflow, self.reviewer)
        said = f"Wrote {counted(rows, 'question')} to {path}"
        self.terminal.result({"rows": rows, "out": str(path)}, said)
        if rows:
            command = f"lattice answer --from {shlex.quote(str(path))}{_signature(self.reviewer)}"
            self.terminal.note(f"Fill in the answer columns, save it, and run: {command}")

    def mention_others(self, workflow: str | None) -> None:
        if others := self._others(workflow):
            listed = ", ".join(f"{count:,} for {name}" for name, count in others.items())
            self.terminal.note(
                f"Assigned questions wait: {listed}. `lattice inbox --by NAME` lists a person's."
            )

    def _others(self, workflow: str | None) -> dict[str, int]:
        """Count the open questions of each assignee that does not stand for this reviewer."""
        inbox, others = self.service.inbox, {}
        for name in (each for each in inbox.assignees() if each not in self.reviewer.assignees):
            counts = inbox.counts([name])
            if count := counts.get(workflow, 0) if workflow else sum(counts.values()):
                others[name] = count
        return others

    def mention_doubts(self, workflow: str | None) -> None:
        runs = self.service.runs.latest(None, workflow, ["in_doubt"])
        if ids := [run.run_id for run in runs]:
            listed = ", ".join(ids[:_MANY]) + (", …" if len(ids) > _MANY else "")
            self.terminal.note(
                f"{counted(len(ids), 'run')} in doubt, where a call may or may not have acted:"
                f" {listed}. `lattice show RUN` says what to find out, and `lattice resolve`"
                " takes the answer."
            )

    async def answer(self, start: str, text: str, locale: str | None) -> None:
        service = self.service
        request = service.inbox.find(start)
        self.reviewer.require_assigned(request)
        try:
            mailbox.require_open(request)
            value = read_argument(Request.of(request), text, Style(locale))
            run = await service.inbox.answer(request, value, self.reviewer)
        except mailbox.AnswerRefused:
            await service.catch_up()  # If it came too late, the time-out takes effect.
            raise
        except RunIsStuck as error:
            self._tell_stuck([error])
            run = service.runs.get(request.run_id)
        print_run(self.terminal, service, run)

    async def answer_sheet(self, source: InputFile) -> None:
        terminal, inbox = self.terminal, self.service.inbox
        taken = inbox.post_sheet(source, self.reviewer, terminal.warn)
        stuck: list[LatticeError] = []
        async with aclosing(inbox.continue_runs(taken, stuck.append)) as runs:
            async for run in runs:
                print_line(terminal, run)
        await self.service.catch_up()
        for error in taken.errors:
            terminal.note(f"error: {error}")
        self._tell_stuck(stuck)
        counts = (
            (taken.unchanged, "taken before"),
            (len(taken.errors), "refused"),
            (taken.still_open, "left blank and still open"),
        )
        others = "".join(f", {count:,} {what}" for count, what in counts if count)
        terminal.note(f"{counted(taken.answered, 'answer')} taken{others}.")
        terminal.exit_with(FAILED if taken.errors else WAITING if taken.still_open else 0)

    def _tell_stuck(self, errors: list[LatticeError]) -> None:
        """Print each cause that holds runs up, once however many runs it holds."""
        for error in {each.message: each for each in errors}.values():
            self.terminal.note(str(error))
        if len(errors) > 1:
            self.terminal.note(f"This holds up {len(errors):,} runs; `lattice resume` takes all.")


def _signature(reviewer: Reviewer) -> str:
    """Return the option that a named person's commands need."""
    return f" --by {shlex.quote(reviewer.name or '')}" if reviewer.name in reviewer.people else ""


def _card(request: Request, reviewer: Reviewer) -> Iterator[str]:
    shown = sheet_cells.shown(request)
    yield f"{request.request_id}  {request.workflow}, {request.step}  ({request.run_id})"
    parts = {
        "Question": request.ask,
        "Trial": shown["is_trial"],
        "Permits": shown["permits"],  # Never cut short: it is what the person agrees to.
        "Input": _shortened(shown["input"]),
        "Options": _shortened(shown["options"]),
        "Candidate": shown["candidate"],
        "Sure of": shown["field_confidences"],
        "Reason": request.reason or "",
        "For": request.assignee or "",
        "Approvals": _approvals(request),
        "Deadline": shown["deadline"],
        "Wanted": "" if is_approval(request) else review_sheet.help_for(request),
    }
    commands = [(label, text + _signature(reviewer)) for label, text in _commands(request)]
    if reviewer.name in request.approved_by:
        commands = [each for each in commands if each[0] == "Refuse"]
    for label, text in (*parts.items(), *commands):
        # The bar keeps a line of someone's text from passing for a part of the card.
        for number, line in enumerate(text.splitlines()):
            yield f"  {'' if number else label:<9} │ {line}".rstrip()
    yield ""


def _approvals(request: Request) -> str:
    if request.approvals == 1:
        return ""
    names = f", by {' and '.join(request.approved_by)}" if request.approved_by else ""
    return f"{len(request.approved_by)} of {request.approvals}{names}"


def _commands(request: Request) -> Iterator[tuple[str, str]]:
    command, whole = f"lattice answer {request.request_id}", whole_answer(request)
    if is_approval(request):
        yield from (("Approve", f"{command} yes"), ("Refuse", f"{command} no"))
        return
    if offers_ok(request, whole):
        yield "Accept", f"{command} {OK}"
    fields = (f"{json.dumps(each.path[0], ensure_ascii=False)}: …" for each in whole.inner)
    example = f"{{{', '.join(fields)}}}" if whole.inner else "…"
    yield "Answer", f"{command} {shlex.quote(example)}"


def _shortened(text: str) -> str:
    if len(text) <= _CUT_AT:
        return text
    return f"{text[:_CUT_AT]} … ({len(text) - _CUT_AT:,} more characters in --out or --json)"
