"""One node's way up the ladder: the head, and then each model that the rules call on."""

from collections.abc import Iterable
from dataclasses import replace

from lattice.contracts.effects import FindModel
from lattice.contracts.events import TAUGHT
from lattice.contracts.models import ModelProfile
from lattice.contracts.outcomes import Outcome
from lattice.interpreter.llm import learned
from lattice.interpreter.llm.confidence import too_unsure
from lattice.interpreter.llm.forms import Form
from lattice.interpreter.llm.learned import Lead
from lattice.interpreter.llm.training_data import asks_head, training_set_of
from lattice.interpreter.llm.turn import Setback, Turn
from lattice.interpreter.step import Step, Work
from lattice.lir import ladder
from lattice.lir.nodes import Cause, ModelClass, Write
from lattice.lir.schema import summarise
from lattice.lir.tuning import Tuning
from lattice.lir.values import Json, as_text

_UNTUNED = Tuning()


class Cascade:
    def __init__(self, form: Form[Json], step: Step) -> None:
        self._form, self._step, self._node = form, step, form.node
        self._tuning = form.node.tuning or _UNTUNED
        self._profiles: dict[ModelClass, ModelProfile] = {}
        self._turns: list[Turn] = []
        self._lead: Lead | None = None

    def outcome(self) -> Work[Outcome]:
        lead = self._lead = yield from self._ask_head()
        if lead is None or lead.gaps:
            is_unsure = lead and not lead.is_confident and not self._node.tuning
            if not (is_unsure and (yield from self._call_better_model())):
                usable = filter(self._is_used, ladder.reachable_models(self._node))
                yield from self._start(next(usable, self._node.model), "invalid")
        elif lead.is_confident or not (yield from self._call_better_model()):
            return self._accepted(self._from_head(lead))
        return self._accepted((yield from self._from_models()))

    def _ask_head(self) -> Work[Lead | None]:
        if (wanted := asks_head(self._node)) is False:
            return None
        if (lesson := training_set_of(self._node, self._step.program)) is None:
            return None
        if wanted is None and not (yield from self._profile(self._node.model)).is_embedded:
            return None
        return (yield from learned.consult(self._form, self._step, lesson))

    def _call_better_model(self) -> Work[bool]:
        """An embedded model is no better than the head, unless tuning has found it so."""
        node = self._node
        for model in filter(self._is_used, (node.model, *ladder.escalations(node, "unsure"))):
            own, profile = (yield from self._profile(node.model)), (yield from self._profile(model))
            if node.tuning or not (own.is_embedded and profile.name == own.name):
                yield from self._start(model, "unsure")
                return True
        return False

    def _from_head(self, lead: Lead) -> Outcome:
        value, confidence = lead.reading.value, lead.guess.confidence
        doubt = summarise(lead.reading.doubts) if lead.reading.doubts else None
        if why := doubt or too_unsure(self._node, confidence):
            return Outcome("unsure", value, "unsure", why, confidence, rung=learned.RUNG)
        return Outcome("ok", value, confidence=confidence, rung=learned.RUNG)

    def _from_models(self) -> Work[Outcome]:
        while True:
            turn = self._turns[-1]
            try:
                value = yield from turn.answer()
            except Setback as setback:
                if not (yield from self._move(setback)):
                    return self._given_up(setback)
                continue
            is_weak = turn.confidence is not None and turn.confidence < self._tuning.escalate_below
            if is_weak and (yield from self._escalate("unsure")):
                continue
            if self._lead and self._is_off_shortlist(self._lead, value):
                return self._from_head(self._lead)
            return Outcome("ok", value, confidence=turn.confidence, rung=turn.model)

    def _is_off_shortlist(self, lead: Lead, value: Json) -> bool:
        """A server may ignore the list. Tuning measured the list as binding."""
        if lead.gaps or not (self._tuning.shortlist and lead.shortlist):
            return False
        said = learned.as_example(self._form, value)
        return not isinstance(said, list | None) and as_text(said) not in lead.shortlist

    def _move(self, setback: Setback) -> Work[bool]:
        """Makes the first move that is open."""
        turn = self._turns[-1]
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
                    made = yield from self._escalate(setback.cause)
            if made:
                return True
        return False

    def _escalate(self, cause: Cause) -> Work[bool]:
        models: Iterable[ModelClass] = ladder.escalations(self._node, cause)
        if cause == "unsure" or (self._lead and not self._lead.gaps):
            models = filter(self._is_used, models)
        for model in models:
            if any(turn.model == model for turn in self._turns):
                continue
            name = (yield from self._profile(model)).name
            if all(turn.profile.name != name for turn in self._turns):
                yield from self._start(model, cause)
                return True
        return False

    def _start(self, model: ModelClass, cause: Cause) -> Work[None]:
        profile, lead = (yield from self._profile(model)), self._lead
        before = self._turns[-1].model if self._turns else learned.RUNG if lead else None
        is_first = not self._turns and (model == self._node.model or lead is None)
        if not is_first:
            self._step.note("escalation", {"from": before, "to": model, "cause": cause})
        turn = Turn(self._form, self._step, model, profile, first=is_first)
        if lead:
            turn.follow(lead.guess.nearest, () if lead.gaps else lead.shortlist)
            is_trusted = lead.is_confident or (profile.is_embedded and not self._node.tuning)
            if lead.gaps and () not in lead.gaps and is_trusted and not self._turns:
                turn.build_on(lead.draft, lead.gaps, lead.guess.confidence)
        self._turns.append(turn)

    def _given_up(self, setback: Setback) -> Outcome:
        last = self._turns[-1]
        if setback.cause == "unsure":
            why = str(setback)
            return Outcome(
                "unsure", last.candidate, "unsure", why, last.confidence, rung=last.model
            )
        candidates = [turn.candidate for turn in reversed(self._turns)]
        candidates += [self._lead.reading.value] if self._lead else []
        candidate = next((each for each in candidates if each is not None), None)
        return Outcome.failed(setback.cause, str(setback), candidate)

    def _accepted(self, outcome: Outcome) -> Outcome:
        """The guarantee's thresholds come last, and nothing more is asked after them."""
        if outcome.ending != "ok":
            return outcome
        is_learned = outcome.rung == learned.RUNG
        least = self._tuning.accept_from if is_learned else self._tuning.accept_models_from
        if (confidence := outcome.confidence or 0.0) < least:
            why = f"confidence is {confidence:.3g}, and tuning lets through {least:.3g} or more"
            why = why if least <= 1 else "tuning could not show that such answers are right enough"
            return replace(outcome, ending="unsure", code="unsure", message=why)
        if not is_learned:
            self._note_lesson(self._turns[-1], outcome.value)
        return outcome

    def _note_lesson(self, turn: Turn, value: Json) -> None:
        """For `lattice learn`. A head gains nothing from a model that is no better than it."""
        node = self._node
        is_better = not turn.profile.is_embedded or turn.model != node.model
        is_own = not turn.is_built_on  # Otherwise the head would be taught its own answers.
        if node.examples_file and is_better and is_own and not isinstance(node, Write):
            shown, expected = self._step.evaluate(node.input), learned.as_example(self._form, value)
            self._step.note(
                TAUGHT, {"input": shown, "expected": expected, "model": turn.profile.name}
            )

    def _is_used(self, model: ModelClass) -> bool:
        return model not in self._tuning.unused

    def _profile(self, model: ModelClass) -> Work[ModelProfile]:
        if model not in self._profiles:
            self._profiles[model] = yield FindModel(model)
        return self._profiles[model]
