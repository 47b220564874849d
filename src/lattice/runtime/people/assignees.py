"""Decides who may see and answer a question."""

from dataclasses import dataclass, field

from lattice.contracts.codec import request_from
from lattice.contracts.effects import AskPerson, Assignment, Failure
from lattice.contracts.mailbox import Approval, RequestRecord
from lattice.lir.advice import Advice, Option
from lattice.lir.errors import UsageError
from lattice.lir.people import People
from lattice.lir.values import preview

NOBODY = "(nobody)"
"""The assignee of a question that failed for want of one. No person or group can have this name."""


@dataclass(frozen=True)
class Reviewer:
    """Whoever reads or answers the inbox."""

    name: str | None = None
    """What their answers are recorded under."""
    people: People = field(default_factory=People)
    """Empty where the name is only a label, as with a shared token, so that it opens nothing."""

    @property
    def assignees(self) -> tuple[str | None, ...]:
        """Return the assignees whose questions are theirs. None stands for the unassigned."""
        return (None, *self.people.names_of(self.name))

    def may_answer(self, request: RequestRecord) -> bool:
        return request.assignee is None or self.name in answerers(request, self.people)

    def require_assigned(self, request: RequestRecord) -> None:
        """Raise unless they may answer. The error reveals nothing of what is asked."""
        if self.may_answer(request):
            return
        problem = f"the question is assigned to `{request.assignee}`"
        problem += f", so `{self.name}` cannot answer it" if self.name else ""
        fix: str | Advice = "hand it on with `lattice people reassign`, as nobody can answer it"
        if not self.people.listed:
            fix = Advice("give the lattice.toml that names its people, with ", Option("config"))
        if names := sorted(answerers(request, self.people)):
            fix = Advice(
                "it is for ", ", ".join(names[:10]), "; say who you are with ", Option("by")
            )
        raise UsageError(problem, where=request.request_id, fix=fix, code="not_assignee")


def assignment_of(request: RequestRecord) -> Assignment | None:
    """Return the assignment as the workflow made it, before any reassignment."""
    asked = request_from(request.asked) if request.assignee else None
    return asked.assignment if isinstance(asked, AskPerson) else None


def approvals_needed(request: RequestRecord) -> int:
    return assignment.approvals if (assignment := assignment_of(request)) else 1


def answerers(request: RequestRecord, people: People) -> frozenset[str]:
    """Return the people who may answer an assigned question, as lattice.toml stands now."""
    assignment = assignment_of(request)
    return people.members(request.assignee or "", assignment.among if assignment else ())


def valid_approvals(request: RequestRecord, people: People) -> tuple[Approval, ...]:
    """Return the approvals so far, without those of people who may no longer answer."""
    return tuple(each for each in request.approvals if each.by in answerers(request, people))


def why_unanswerable(assignment: Assignment, people: People) -> Failure | None:
    """Return the failure of a question whose assignee stands for too few people, if it does."""
    name, needed = assignment.assignee, assignment.approvals
    if (count := len(people.members(name, assignment.among))) >= needed:
        return None
    if not people.members(name):
        problem = f"there is no person or group {preview(name)}; {people.fix_for(name[:200])}"
    elif not count:
        problem = f"`{name}` is not among {' and '.join(f'`{g}`' for g in assignment.among)}"
    else:
        problem = f"{needed} people must approve, and `{name}` has {count}"
    return Failure("unknown_assignee", problem)
