"""Takes a reviewer's answer: only from an assignee, and from as many people as must approve."""

import time
from dataclasses import replace

from lattice.contracts.codec import result_from
from lattice.contracts.effects import Returned
from lattice.contracts.journal import Journal
from lattice.contracts.mailbox import Approval, RequestRecord
from lattice.lir.values import Json, preview
from lattice.runtime.people import mailbox
from lattice.runtime.people.assignees import Reviewer, approvals_needed, valid_approvals
from lattice.runtime.people.mailbox import AnswerRefused, InvalidAnswer


def take_answer(
    journal: Journal, request_id: str, value: Json, reviewer: Reviewer, key: str | None = None
) -> None:
    """Durably store an answer. A yes that needs another's is kept, and the request stays open.

    `key` is the sender's own name for this answer, by which a repeat of it is known.
    """
    with journal.transaction(durable=True):
        request = journal.requests.hold(request_id) or mailbox.find_request(journal, request_id)
        reviewer.require_assigned(request)
        mailbox.require_open(request)
        value = mailbox.validate_answer(request, value)
        approvals, needed = valid_approvals(request, reviewer.people), approvals_needed(request)
        is_last = True
        if needed > 1 and _is_yes(value):
            _require_further_approval(request_id, approvals, value, reviewer)
            if not (is_last := len(approvals) + 1 >= needed):
                approvals += (Approval(reviewer.name or "", time.time(), value),)
        if (amended := replace(request, approvals=approvals, answer_key=key)) != request:
            journal.requests.amend(amended)
        if is_last:
            mailbox.post(journal, request, Returned(value), reviewer.name)


def has_approved(request: RequestRecord, name: str | None, value: Json) -> bool:
    """Tell whether this person's earlier approval of the request was this very answer."""
    return any((each.by, each.value) == (name, value) for each in request.approvals)


def approvers_of(request: RequestRecord) -> set[str | None]:
    """Return everyone who said yes to a request, or nobody unless its answer is a yes."""
    answer = result_from(request.answer)
    if isinstance(answer, Returned) and _is_yes(answer.value):
        return {request.answered_by, *(each.by for each in request.approvals)}
    return set()


def _is_yes(answer: Json) -> bool:
    return isinstance(answer, dict) and answer.get("approved") is True


def _require_further_approval(
    request_id: str, earlier: tuple[Approval, ...], value: Json, reviewer: Reviewer
) -> None:
    """Raise unless this yes is from someone new, and to the same thing as those before it."""
    if any(each.by == reviewer.name for each in earlier):
        problem = f"{reviewer.name} has approved this already, and it waits for someone else"
        raise AnswerRefused(problem, where=request_id, code="already_approved")
    if earlier and (agreed := _terms(earlier[0].value)) != _terms(value):
        terms = ", ".join(f"{name} {preview(each)}" for name, each in agreed.items()) or "no values"
        problem = f"{earlier[0].by} approved it with {terms}, and this differs"
        raise InvalidAnswer(problem, "give the same values, or refuse")


def _terms(approval: dict[str, Json]) -> dict[str, Json]:
    return {name: each for name, each in approval.items() if name not in ("approved", "comment")}
