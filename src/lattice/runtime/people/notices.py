"""Decides who is told of a notice, and words what they are told."""

import math
import time
from dataclasses import dataclass

from lattice.contracts.effects import AskPerson, SettleDoubt
from lattice.contracts.journal import Journal
from lattice.contracts.mailbox import RequestRecord
from lattice.contracts.notifications import ABOUT_REQUESTS, Notice
from lattice.contracts.runs import RunRecord
from lattice.interpreter.tool_op import KEY_CONFLICT, UNCLEAR_REPEAT
from lattice.notifications.message import Message, plain_line
from lattice.runtime.people import mailbox
from lattice.runtime.people.assignees import answerers, valid_approvals
from lattice.runtime.setup.notify_settings import OPERATORS, REVIEWERS, AddressBook

_LINE, _DIGEST_LINE, _NAME = 400, 120, 80


@dataclass(frozen=True)
class Notices:
    """Reads notices against the journal and lattice.toml as they are now."""

    journal: Journal
    book: AddressBook
    link: str

    def request_of(self, notice: Notice) -> RequestRecord | None:
        """Return the request that a notice is about, if that can still be answered."""
        if notice.kind not in ABOUT_REQUESTS:
            return None
        request = self.journal.requests.get(notice.subject)
        return request if request and mailbox.is_open(request) else None

    def destinations(self, notice: Notice, request: RequestRecord | None) -> list[str]:
        if request is None:
            return [] if notice.kind in ABOUT_REQUESTS else self.book.destinations([OPERATORS])
        if request.assignee is None:
            return self.book.destinations(
                [REVIEWERS if mailbox.is_question(request) else OPERATORS]
            )
        people = self.book.people
        approved = {each.by for each in valid_approvals(request, people)}
        return self.book.destinations(answerers(request, people) - approved)

    def message(self, notice: Notice, name: str) -> Message | None:
        """Word a notice for a destination, unless it is no longer for that one."""
        request = self.request_of(notice)
        if name not in self.destinations(notice, request):
            return None
        if request:
            return self._about_request(notice, request)
        if notice.kind in ("failing", "recovered"):
            return self._about_trigger(notice)
        if (run := self.journal.runs.get(notice.subject)) is None:
            return None
        return self._about_repeat(run) if notice.kind == "repeat" else self._about_stop(notice, run)

    def digest(self, name: str, count: int, first: list[Message]) -> Message:
        """Word one message for `count` deliveries, of which these are the oldest."""
        lines = [plain_line(f"{each.title}: {each.lines[0]}", _DIGEST_LINE) for each in first]
        lines += [f"And {count - len(first):,} more."] if count > len(first) else []
        if name.startswith(OPERATORS):
            return Message(f"{count:,} runs or triggers need a look", f"{self.link}/runs", lines)
        return Message(f"{count:,} questions wait for an answer", f"{self.link}/review", lines)

    def _about_request(self, notice: Notice, request: RequestRecord) -> Message:
        asked, workflow = mailbox.asked_in(request), _name(request.workflow)
        if isinstance(asked, SettleDoubt):
            lines = [
                plain_line(f"`{asked.call.name}` may or may not have acted: {asked.reason}", _LINE),
                "Find out which, and say so on the run's page. Until then it is not called again.",
            ]
            link = f"{self.link}/runs/{request.run_id}"
            return Message(f"A run of {workflow} is in doubt", link, lines)
        assert isinstance(asked, AskPerson)
        title, lines = f"A question from {workflow}", [plain_line(asked.ask, _LINE)]
        if approvals := valid_approvals(request, self.book.people):
            title = f"A further approval is needed in {workflow}"
            lines.append(f"Approved so far by {', '.join(each.by for each in approvals)}.")
        if request.deadline is not None:
            lines.append(f"It times out at {_time(request.deadline)}.")
        title = f"Reminder: {title}" if notice.kind == "reminder" else title
        return Message(title, f"{self.link}/review/{request.request_id}", lines)

    def _about_stop(self, notice: Notice, run: RunRecord) -> Message | None:
        """Word a run's failure or interruption, unless it has been resumed since."""
        if not run.outcome or run.status != ("failed" if notice.kind == "failed" else "running"):
            return None
        lines = [plain_line(run.outcome.get("message", ""), _LINE), "Its page says how to go on."]
        link = f"{self.link}/runs/{run.run_id}"
        return Message(f"A run of {_name(run.workflow)} has {notice.kind}", link, lines)

    def _about_repeat(self, run: RunRecord) -> Message:
        outcome, line = run.outcome or {}, "Its key arrived again, and started nothing."
        if outcome.get("code") in (KEY_CONFLICT, UNCLEAR_REPEAT):
            line = plain_line(outcome.get("message", ""), _LINE)
        elif run.repeat_of:
            line = f"A call that {run.repeat_of} had made was not made again."
        title = f"A run of {_name(run.workflow)} was held as a repeat"
        return Message(title, f"{self.link}/runs/{run.run_id}", [line])

    def _about_trigger(self, notice: Notice) -> Message:
        state, name = self.journal.triggers.state(notice.subject), _name(notice.subject)
        if notice.kind == "recovered":
            lines = [f"It has worked since {_time(notice.due)}."]
            return Message(f"The trigger {name} works again", f"{self.link}/", lines)
        lines = [plain_line(state.last_error or "", _LINE), "You will be told when it recovers."]
        return Message(f"The trigger {name} keeps failing", f"{self.link}/", lines)


def next_reminder(notice: Notice, request: RequestRecord | None, now: float) -> Notice | None:
    """Return the reminder that follows a notice. Those missed while no server ran are skipped."""
    if request is None or not request.remind or notice.kind == "changed":
        return None
    periods = math.floor((now - request.opened_at) / request.remind) + 1
    return Notice(notice.subject, "reminder", request.opened_at + periods * request.remind)


def _time(at: float) -> str:
    """Name the zone, since the reader's may not be the server's."""
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(at))


def _name(name: str) -> str:
    return plain_line(name, _NAME)
