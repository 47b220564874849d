"""Cuts a task into sub-goals. Code finds where it could be cut, and the model says where it is.

A sub-goal is a stretch of the task, so a small model cannot drop a value or make one up.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lattice.planning.foreign import is_foreign
from lattice.planning.mentions import QUOTATION, mentions

MAX_INSTRUCTION = 2_000

_BULLET = r"(?:[-*•]|\d{1,2}[.)])[ \t]"
_JOINER = r"(?:and|then|but|so)\b"
_OPENER = r"(?:also|first|next(?=,)|finally|lastly|afterwards?|after that)\b"
_STOP = r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|No|vs))(?<!\bMrs)(?<!e\.g)(?<!i\.e)\.+"
_CUT = re.compile(
    rf"(?:^(?:{_BULLET})?|(?:{_STOP}|[!?;,]|:(?=\s*\n|\s{_BULLET}))(?=\s|$)|[。！？；]|(?=\n)"
    rf"|\s(?={_JOINER}|(?:before|after) ))"
    rf"(?:\s*\n[ \t]*{_BULLET}|(?<=[.:] )\d{{1,2}}[.)] |[\s,]|\b(?i:{_JOINER}|{_OPENER}))*"
)
_BREAK = re.compile(rf"(?::\s|\n[ \t]*\n)(?!\s*{_BULLET})")
_INTRODUCES = re.compile(r"(?<!do )(?<!do the )\b(?:this|these|following|below)\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.!?;\n。！？；]")
_SEQUENCE = re.compile(r"\b(?:then|next|finally|lastly|after\w*)\b|\d[.)]", re.IGNORECASE)
_TIMING = re.compile(r"(before|after|once) (?:(?:you|we)(?: have|['’]ve)? )?", re.IGNORECASE)
_FORBIDS = re.compile(r"(?:please )?(?:do not|don['’]?t|never|no need)\b", re.IGNORECASE)
_ASIDE = re.compile(
    r"(?:for|on|in|at|with|to|from|by|about|regarding|because|which|hi|hello|thanks?)\b|please$",
    re.IGNORECASE,
)
_COMMAND = re.compile(r"(\w+) (?:an?|the|it|them|me|us)\b")
_DENIAL = re.compile(r"\b(?:not|never|without|except|instead)\b|n['’]t\b", re.IGNORECASE)
_CONDITION = re.compile(
    r"\b(?:if|unless|when(?:ever)?|otherwise|else|until|provided|in case|as long as|either)\b",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(
    r"\b(?:its?|them|their|this|that|these|those|both|results?|findings|above)\b", re.IGNORECASE
)


@dataclass(frozen=True)
class Clause:
    """A clause of the task."""

    start: int
    text: str
    lead: str
    """What stands between it and the clause before."""
    sentence: int

    @property
    def bare(self) -> str:
        """Return the text without an opening such as "after you have"."""
        return self.text[found.end() :] if (found := _TIMING.match(self.text)) else self.text

    @property
    def verb(self) -> str | None:
        """Return the first word, if an object follows it, as in "write a reply"."""
        return found[1].casefold() if (found := _COMMAND.match(self.bare)) else None

    @property
    def points_back(self) -> bool:
        return bool(_POINTS_BACK.search(self.text))

    @property
    def forbids(self) -> bool:
        return bool(_FORBIDS.match(self.text))

    @property
    def may_be_request(self) -> bool:
        return not (self.forbids or _CONDITION.match(self.text) or _ASIDE.match(self.text))


@dataclass
class SubGoal:
    """One request of the task."""

    request: Clause
    clauses: list[Clause]
    """The request, and the details around it."""
    text: str = ""
    follows: bool = False
    """The task puts it after the goal before, or it speaks of what that gave."""
    caution: str = ""
    """Why acting on it unasked might not be what was meant."""

    @property
    def facts(self) -> str:
        """Return the goal's text without the clauses that forbid something."""
        allowed = [each for each in self.clauses if not each.forbids]
        return self.text if allowed == self.clauses else ". ".join(each.text for each in allowed)


def instruction_of(task: str) -> tuple[str, str]:
    """Split what is asked from any material that it introduces, which is never a request."""
    hidden = QUOTATION.sub(lambda found: "_" * len(found[0]), task[:MAX_INSTRUCTION])
    pointer = _INTRODUCES.search(hidden)
    if found := pointer and _BREAK.search(hidden, pointer.end()):
        return task[: found.start()].strip(), task[found.end() :].strip()
    return task.strip(), ""


def clauses_of(instruction: str) -> list[Clause]:
    if len(instruction) > MAX_INSTRUCTION:
        return [Clause(0, instruction, "", 0)]
    hidden = list(instruction)
    for each in mentions(instruction):
        if each.kind in ("quotation", "date", "address"):
            hidden[each.start : each.end] = "_" * len(each.text)
    clauses: list[Clause] = []
    at, lead = 0, ""
    cuts = [each.span() for each in _CUT.finditer("".join(hidden))]
    for start, end in [*cuts, (len(hidden), len(hidden))]:
        if re.search(r"\w", text := instruction[at:start]):
            sentence = clauses[-1].sentence + bool(_SENTENCE_END.search(lead)) if clauses else 0
            clauses.append(
                Clause(at, text + "?" * instruction.startswith("?", start), lead, sentence)
            )
            lead = ""
        at, lead = end, lead + instruction[start:end]
    return clauses or [Clause(0, instruction, "", 0)]


def whole(instruction: str) -> SubGoal:
    """Return the instruction as one goal, uncut."""
    clause = Clause(0, instruction, "", 0)
    return next(_described(instruction, [SubGoal(clause, [clause])]))


def goals_of(
    instruction: str, clauses: Sequence[Clause], requests: Sequence[Clause]
) -> list[SubGoal]:
    """Group clauses into goals.

    A detail goes with the request before it in its sentence, or else with the next one.
    """
    goals: list[SubGoal] = []
    waiting: list[Clause] = []
    for clause in clauses:
        if clause in requests:
            goals.append(SubGoal(clause, [*waiting, clause]))
            waiting = []
        elif goals and goals[-1].request.sentence == clause.sentence:
            goals[-1].clauses.append(clause)
        else:
            waiting.append(clause)
    goals[-1].clauses += waiting
    return _in_order_of_time(list(_described(instruction, goals)))


def _described(instruction: str, goals: list[SubGoal]) -> Iterator[SubGoal]:
    for goal in goals:
        first, last, request = goal.clauses[0], goal.clauses[-1], goal.request
        goal.text = instruction[first.start : last.start + len(last.text)]
        goal.follows = bool(_SEQUENCE.search(first.lead)) or request.points_back
        # A condition may govern all of its sentence, and whatever comes after.
        clauses = [each for other in goals for each in other.clauses]
        so_far = [each for each in clauses if each.sentence <= last.sentence]
        beside = [each for each in so_far if each.sentence == request.sentence]
        if any(_CONDITION.search(_unquoted(each.text)) for each in so_far):
            goal.caution, goal.follows = "the task sets a condition, which a plan cannot test", True
        elif _DENIAL.search(_unquoted(request.text)) or (
            "and" in request.lead and any(p.forbids and p.start < request.start for p in beside)
        ):
            goal.caution = "the task may be saying not to do it"
        elif any(_TIMING.match(each.text) for each in goal.clauses) and len(goal.clauses) > 1:
            goal.caution = "the task says to wait for something that is not a step"
        elif len(goal.text) > MAX_INSTRUCTION:
            goal.caution = f"only the task's first {MAX_INSTRUCTION:,} characters were read"
        elif is_foreign(_unquoted(instruction[:MAX_INSTRUCTION])):
            goal.caution = "the task is not in English, so a denial or a number may be misread"
        yield goal


def _in_order_of_time(goals: list[SubGoal]) -> list[SubGoal]:
    """Put clauses in the order in which they are to be done.

    B comes first in "Before A, B", in "A after B" and in "A, but first B".
    """
    ordered = list(goals)
    for place in range(1, len(goals)):
        earlier, later = goals[place - 1], goals[place]
        is_one_sentence = earlier.request.sentence == later.request.sentence
        opens = place == 1 or goals[place - 2].request.sentence != earlier.request.sentence
        is_reversed = "first" in later.request.lead.casefold() or (
            is_one_sentence
            and (_timing(later) in ("after", "once") or (opens and _timing(earlier) == "before"))
        )
        if is_reversed:
            ordered.insert(ordered.index(earlier), ordered.pop(ordered.index(later)))
        if is_reversed or (is_one_sentence and (_timing(earlier) or _timing(later))):
            earlier.follows = later.follows = True
    return ordered


def _timing(goal: SubGoal) -> str:
    return found[1].casefold() if (found := _TIMING.match(goal.request.text)) else ""


def _unquoted(text: str) -> str:
    return QUOTATION.sub("", text)
