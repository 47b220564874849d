"""Runs one LLM node: asks its head, and then each model that the rules call for."""

from collections.abc import Iterable
from dataclasses import replace
from typing import assert_never

from lattice.contracts.effects import FindModel
from lattice.contracts.events import Escalated, Taught
from lattice.contracts.heads import LONG_LIST, TrainingSet
from lattice.contracts.models import BoundProfile, capabilities_of
from lattice.contracts.outcomes import Outcome
from lattice.interpreter.llm import learned, long_lists, tiebreak
from lattice.interpreter.llm.confidence import by_field, shortfall, threshold, too_unsure
from lattice.interpreter.llm.forms import Form
from lattice.interpreter.llm.head_or_model import rule_for
from lattice.interpreter.llm.learned import HeadAnswer
from lattice.interpreter.llm.readings import is_missing
from lattice.interpreter.llm.training_data import asks_head, document_training_set, training_set_of
from lattice.interpreter.llm.turn import AttemptFailed, Turn
from lattice.interpreter.step import Step, Work
from lattice.lir import ladder
from lattice.lir.nodes import Cause, ModelClass, Write
from lattice.lir.schema import details_of, summarise
from lattice.lir.tuning import Tuning
from lattice.lir.values import Json, as_text
from lattice.text.cells import is_document

_UNTUNED = Tuning()


class Cascade:
    """One execution of an LLM node, from the cheapest answerer to the dearest.

    `head_or_model.RULES` says who answers first, and `ladder.MOVES` what follows a failed attempt.
    """

    def __init__(self, form: Form[Json], step: Step) -> None:
        self._form, self._step, self._node = form, step, form.node
        self._tuning = form.node.tuning or _UNTUNED
        self._profiles: dict[ModelClass, BoundProfile] = {}
        self._turns: list[Turn] = []
        self._head: HeadAnswer | None = None

    def outcome(self) -> Work[Outcome]:
        """Ask the head and the models, and return how the node ends."""
        head = self._head = yield from self._ask_head()
        for answerer in rule_for(self._node, head).answerers:
            match answerer:
                case "head":
                    assert head is not None
                    if head.reading.problems and (yield from self._escalate("invalid")):
                        break
                    outcome = self._apply_guarantee(self._from_head(head))
                    return by_field(outcome, head.guess.field_confidences)
                case "better_model":
                    if model := (yield from self._better_model()):
                        yield from self._start(model, "unsure")
                        break
                case "first_model":
                    usable = filter(self._is_used, ladder.reachable_models(self._node))
                    yield from self._start(next(usable, self._node.model), "invalid")
                    break
                case _:
                    assert_never(answerer)
        outcome = self._apply_guarantee((yield from self._from_models()))
        return by_field(outcome, self._turns[-1].field_confidences)

    def _ask_head(self) -> Work[HeadAnswer | None]:
        if few := document_training_set(self._node, self._step.program):
            return (yield from self._read_document(few))
        if (wanted := asks_head(self._node)) is False and not (yield from self._has_long_list()):
            return None
        if (training_set := training_set_of(self._node, self._step.program)) is None:
            return None
        if (
            wanted is None
            and capabilities_of((yield from self._profile(self._node.model))).beats_head
        ):
            return None
        return (yield from learned.ask_head(self._form, self._step, training_set))

    def _read_document(self, training_set: TrainingSet) -> Work[HeadAnswer | None]:
        """Have the field ranker read a document in place of a model that reads them badly."""
        form, step, model = self._form, self._step, self._node.model
        if (self._node.tuning and not self._tuning.head) or not is_document(form.source.text):
            return None
        if (profile := (yield from self._profile(model))).reads_documents:
            return None
        head = yield from learned.ask_head(form, step, training_set)
        if head is None or training_set.examples:
            return head
        turn = Turn(form, step, model, profile, first=True)
        return (yield from tiebreak.break_ties(form, step, head, turn))

    def _has_long_list(self) -> Work[bool]:
        if len(self._form.options) <= LONG_LIST:
            return False
        return long_lists.is_too_long(self._form, (yield from self._profile(self._node.model)))

    def _better_model(self) -> Work[ModelClass | None]:
        """Find a model that may overrule the head. On a tuned node, any that tuning kept may."""
        node = self._node
        for model in filter(self._is_used, (node.model, *ladder.escalations(node, "unsure"))):
            own, profile = (yield from self._profile(node.model)), (yield from self._profile(model))
            if node.tuning or capabilities_of(own).beats_head or profile.name != own.name:
                return model
        return None

    def _from_head(self, head: HeadAnswer) -> Outcome:
        value, confidence = head.reading.value, head.guess.confidence
        # Where tuning has measured from which confidence the head beats a model, that stands.
        is_measured = head.is_confident and self._tuning.answer_from
        default = 0.0 if is_measured else head.guess.min_confidence
        problems = head.reading.problems
        if not all(map(is_missing, problems)):
            return Outcome.failed("invalid", summarise(problems), value, details_of(problems))
        if ambiguities := problems or head.reading.ambiguities:
            why, details = summarise(ambiguities), details_of(ambiguities)
        elif too_low := too_unsure(self._node, confidence, default):
            why, details = too_low, shortfall(confidence, threshold(self._node, default))
        else:
            return Outcome("ok", value, confidence=confidence, rung=learned.RUNG)
        return Outcome(
            "unsure", value, "unsure", why, confidence, rung=learned.RUNG, details=details
        )

    def _from_models(self) -> Work[Outcome]:
        while True:
            turn = self._turns[-1]
            try:
                value = yield from turn.answer()
                if self._head and long_lists.is_too_long(self._form, turn.profile):
                    long_lists.check_choice(self._form, self._head.guess, turn, value)
            except AttemptFailed as failed:
                if not (yield from self._recover(failed)):
                    return self._failure_outcome(failed)
                continue
            is_weak = turn.confidence is not None and turn.confidence < self._tuning.escalate_below
            if is_weak and (yield from self._escalate("unsure")):
                continue
            if self._head and self._is_off_shortlist(self._head, value):
                return self._from_head(self._head)
            return Outcome("ok", value, confidence=turn.confidence, rung=turn.model)

    def _is_off_shortlist(self, head: HeadAnswer, value: Json) -> bool:
        """Tell whether a server ignored the shortlist, which tuning measured as binding."""
        if head.gaps or not (self._tuning.shortlist and head.shortlist):
            return False
        said = learned.as_example(self._form, value)
        return not isinstance(said, list | None) and as_text(said) not in head.shortlist

    def _recover(self, failed: AttemptFailed) -> Work[bool]:
        """Make the first move that the ladder still allows, and return whether there was one."""
        turn = self._turns[-1]
        for move in ladder.MOVES[failed.cause]:
            match move:
                case "retry":
                    made = yield from turn.retry(failed)
                case "tighten":
                    made = turn.tighten()
                case "halve":
                    made = turn.halve()
                case "repair":
                    made = turn.repair()
                case "escalate":
                    made = yield from self._escalate(failed.cause)
                case _:
                    assert_never(move)
            if made:
                return True
        return False

    def _escalate(self, cause: Cause) -> Work[bool]:
        """Start the next model that the node names for this cause, if one is left."""
        models: Iterable[ModelClass] = ladder.escalations(self._node, cause)
        if cause == "unsure" or (self._head and not self._head.gaps):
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
        """Begin a model's turn, with what the head found."""
        profile, head = (yield from self._profile(model)), self._head
        before = self._turns[-1].model if self._turns else learned.RUNG if head else None
        is_first = not self._turns and (model == self._node.model or head is None)
        if not is_first:
            self._step.note(Escalated(before, model, cause))
        turn = Turn(self._form, self._step, model, profile, first=is_first)
        if head:
            offered = () if head.gaps else head.shortlist
            if not offered and long_lists.is_too_long(self._form, profile):
                offered = long_lists.shortlist(head.guess, profile)
            turn.use_head_hints(head.guess.nearest, offered)
            keeps = rule_for(self._node, head).keeps_fields
            is_weak = not turn.capabilities.beats_head
            is_kept = keeps == "always" or (keeps == "for_weak_model" and is_weak)
            if is_kept and () not in head.gaps and not self._turns:
                turn.keep_head_fields(head.draft, head.gaps, head.guess)
        self._turns.append(turn)

    def _failure_outcome(self, failed: AttemptFailed) -> Outcome:
        last = self._turns[-1]
        if failed.cause == "unsure":
            why = str(failed)
            return Outcome(
                "unsure",
                last.candidate,
                "unsure",
                why,
                last.confidence,
                rung=last.model,
                details=failed.details,
            )
        candidates = [turn.candidate for turn in reversed(self._turns)]
        candidates += [self._head.reading.value] if self._head else []
        candidate = next((each for each in candidates if each is not None), None)
        return Outcome.failed(failed.cause, str(failed), candidate, failed.details)

    def _apply_guarantee(self, outcome: Outcome) -> Outcome:
        """Make an answer `unsure` if it is below tuning's threshold. No model is asked after."""
        if outcome.ending != "ok":
            return outcome
        is_learned = outcome.rung == learned.RUNG
        least = self._tuning.accept_from if is_learned else self._tuning.accept_models_from
        if (confidence := outcome.confidence or 0.0) < least:
            why = f"confidence is {confidence:.3g}, and tuning lets through {least:.3g} or more"
            why = why if least <= 1 else "tuning could not show that such answers are right enough"
            details = shortfall(confidence, float(f"{least:.3g}") if least <= 1 else None)
            return replace(outcome, ending="unsure", code="unsure", message=why, details=details)
        if not is_learned:
            self._note_training_example(self._turns[-1], outcome.value)
        return outcome

    def _note_training_example(self, turn: Turn, value: Json) -> None:
        """Record the answer for `lattice learn`, if the model is better than the head."""
        node = self._node
        is_better = turn.capabilities.beats_head or turn.model != node.model
        is_own = not turn.has_head_fields  # Otherwise the head would be taught its own answers.
        if node.examples_file and is_better and is_own and not isinstance(node, Write):
            shown, expected = self._step.evaluate(node.input), learned.as_example(self._form, value)
            self._step.note(Taught(shown, expected, turn.profile.name))

    def _is_used(self, model: ModelClass) -> bool:
        return model not in self._tuning.unused

    def _profile(self, model: ModelClass) -> Work[BoundProfile]:
        if model not in self._profiles:
            self._profiles[model] = yield FindModel(model)
        return self._profiles[model]
