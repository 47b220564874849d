"""The four LLM ops. Each climbs the ladder whose rules are in `lattice.lir.ladder`."""

from lattice.contracts.effects import FindModel
from lattice.contracts.models import ModelProfile, ModelRequest
from lattice.contracts.outcomes import Outcome
from lattice.interpreter.llm import prompts
from lattice.interpreter.llm.fitting import Room
from lattice.interpreter.llm.forms import Form, form_of
from lattice.interpreter.llm.turn import Setback, Turn, shots_for, sources_of
from lattice.interpreter.step import Step, Work
from lattice.lir import bounds, ladder
from lattice.lir.nodes import AnyLlmNode
from lattice.lir.values import Json

__all__ = ["preview", "run_llm"]


def run_llm(node: AnyLlmNode, step: Step) -> Work[Outcome]:
    form = form_of(node, step)
    if form.foregone:
        return form.foregone
    turns = [Turn(form, step, node.model, (yield FindModel(node.model)), first=True)]
    while True:
        try:
            value = yield from turns[-1].answer()
        except Setback as setback:
            if not (yield from _move(form, step, turns, setback)):
                return _ending(turns, setback)
        else:
            return Outcome.ok(value, turns[-1].confidence)


def preview(node: AnyLlmNode, step: Step) -> ModelRequest:
    """The first request that the node would make, whether or not it fits."""
    form = form_of(node, step)
    sources = sources_of(form)
    question = form.question(sources[0].text, is_part=len(sources) > 1)
    room = Room(bounds.max_input_tokens(node, step.program), bounds.max_output_tokens(node))
    request = room.fit(question, shots_for(form, step, question), question.schema)
    if isinstance(request, ModelRequest):
        return request
    return question.request(prompts.render(question), room.output_tokens, question.schema)


def _move(form: Form[Json], step: Step, turns: list[Turn], setback: Setback) -> Work[bool]:
    """Makes the first move that is open."""
    turn = turns[-1]
    for move in ladder.MOVES[setback.cause]:
        match move:
            case "retry":
                made = yield from turn.retry(setback)
            case "tighten":
                made = turn.tighten()
            case "halve":
                made = turn.halve()
            case "repair":
                made = turn.repair()
            case "escalate":
                made = yield from _escalate(form, step, turns, setback)
        if made:
            return True
    return False


def _escalate(form: Form[Json], step: Step, turns: list[Turn], setback: Setback) -> Work[bool]:
    for model in ladder.escalations(form.node, setback.cause):
        if any(turn.model == model for turn in turns):
            continue
        profile: ModelProfile = yield FindModel(model)
        if all(turn.profile.name != profile.name for turn in turns):
            step.note("escalation", {"from": turns[-1].model, "to": model, "cause": setback.cause})
            turns.append(Turn(form, step, model, profile, first=False))
            return True
    return False


def _ending(turns: list[Turn], setback: Setback) -> Outcome:
    last = next((turn for turn in reversed(turns) if turn.candidate is not None), turns[-1])
    if setback.cause == "unsure":
        return Outcome("unsure", turns[-1].candidate, "unsure", str(setback), turns[-1].confidence)
    return Outcome.failed(setback.cause, str(setback), last.candidate)
