"""Two ways from a task to a first draft. The estimate of its complexity chooses between them."""

import re

from lattice.contracts.outcomes import Outcome
from lattice.planning import goals, questions
from lattice.planning.actions import WRITE, Action
from lattice.planning.argument_filling import ArgumentFiller
from lattice.planning.draft import DraftStep, PlanDraft
from lattice.planning.goals import MAX_INSTRUCTION, Clause, SubGoal
from lattice.planning.questions import Asker

SURE = 0.75
"""A choice with less confidence is flagged for a person to check."""
PLAUSIBLE = 0.5
"""And one with less than this is no choice."""

_NOTHING = "other"
_OTHER_THINGS = "Something else: order a taxi, water the plants."


async def plan_and_solve(
    draft: PlanDraft, instruction: str, clauses: list[Clause], asker: Asker
) -> None:
    """Find all the sub-goals, then an action for each, and then its arguments."""
    possible = [each for each in clauses if each.may_be_request]
    requests = await _requests_among(possible, draft, asker) if len(possible) > 1 else possible
    found = goals.goals_of(instruction, clauses, requests or possible[-1:] or clauses[-1:])
    chosen = await choose(
        [each.request.bare[:MAX_INSTRUCTION] for each in found], _menu_of(draft), asker
    )
    for goal, (action, confidence) in zip(found, chosen, strict=True):
        if action is None or goal.request.forbids:
            draft.unplanned.append(goal.text)
        else:
            _add(draft, action, goal, confidence)
    await ArgumentFiller(draft, asker).solve(list(draft.steps))


async def _requests_among(clauses: list[Clause], draft: PlanDraft, asker: Asker) -> list[Clause]:
    """Find the clauses that are requests.

    A request taken for a detail is lost unseen, so the model must be sure of a detail.
    """
    verbs = {word for each in draft.actions for word in each.purpose.casefold().split()[:1]}
    verbs |= set(re.findall(r"\w{4,}", WRITE.purpose.casefold()))
    unclear = [each for each in clauses if each.verb not in verbs]
    kinds = await asker.ask([questions.is_request(each.bare) for each in unclear])
    details = [
        clause
        for clause, kind in zip(unclear, kinds, strict=True)
        if kind.value == "detail" and (kind.confidence is None or kind.confidence >= SURE)
    ]
    return [each for each in clauses if each not in details]


async def react(draft: PlanDraft, instruction: str, clauses: list[Clause], asker: Asker) -> None:
    """Choose one action at a time for the whole task, each in view of those before it."""
    goal, menu = goals.whole(instruction), _menu_of(draft)
    for _ in (each for each in clauses if not each.forbids):
        done = "".join(f"\nAlready done: {each.action.purpose}" for each in draft.steps)
        ((action, confidence),) = await choose([instruction[:MAX_INSTRUCTION] + done], menu, asker)
        if action is None:
            break
        await ArgumentFiller(draft, asker).solve([_add(draft, action, goal, confidence)])
        if not (menu := [each for each in menu if each != action]):
            break
    if not draft.steps:
        draft.unplanned.append(instruction)


def _menu_of(draft: PlanDraft) -> list[Action]:
    """List the actions to choose among.

    Agents with no tools beside them were meant to do the work, writing included.
    """
    has_only_agents = draft.actions and all(each.kind == "agent" for each in draft.actions)
    return draft.actions if has_only_agents else [*draft.actions, WRITE]


async def choose(
    texts: list[str], menu: list[Action], asker: Asker, packet: str = ""
) -> list[tuple[Action | None, float]]:
    """Return, for each text, the action that it asks for, if any, and the model's confidence."""
    is_general = all(each.kind != "tool" for each in menu)
    if is_general and len(menu) == 1:
        return [(menu[0], 1.0)] * len(texts)
    by_label: dict[str, Action] = {}
    for action in menu:
        is_taken = action.name in (*by_label, _NOTHING)
        by_label[f"{action.name} ({action.kind})" if is_taken else action.name] = action
    labels = {label: action.purpose for label, action in by_label.items()}
    labels |= {} if is_general else {_NOTHING: _OTHER_THINGS}

    def read(outcome: Outcome) -> tuple[Action | None, float]:
        confidence = 1.0 if outcome.confidence is None else outcome.confidence
        is_chosen = outcome.ending != "failed" and (is_general or confidence >= PLAUSIBLE)
        return by_label.get(outcome.value) if is_chosen else None, confidence

    asked = [questions.which_action(text, labels, packet) for text in texts]
    return list(map(read, await asker.ask(asked)))


def _add(draft: PlanDraft, action: Action, goal: SubGoal, confidence: float) -> DraftStep:
    has_material = action.kind != "tool" and draft.material
    step = draft.add(
        action, goal, f"{goal.text}\n\n{draft.material}" if has_material else goal.text
    )
    if confidence < SURE:
        reason = f"the model was not sure of `{action.name}` ({confidence:.0%})"
        if action.kind == "tool":
            draft.flag(step, reason)
        else:
            draft.notes.append(f"`{step.id}` may be wrong: {reason}.")
    # An agent reads its task, so it can weigh a condition that is in it.
    is_blind = action.kind == "tool" or (goal.clauses == [goal.request] and goal.request.start > 0)
    if goal.caution and action.acts and is_blind:
        draft.flag(step, goal.caution)
    return step
