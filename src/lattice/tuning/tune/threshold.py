"""Puts a guarantee on a whole workflow, with one threshold for all its nodes.

A row's confidence is that of its least confident step. A threshold changes nothing in a run until
it makes a step unsure, so one run of each row tells what every threshold would let through.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from lattice.lir.tuning import ALWAYS, Tuning
from lattice.tuning.trials import Trial
from lattice.tuning.tune.experiments import NodeSettings
from lattice.tuning.tune.guarantee import RatedAnswer
from lattice.tuning.tune.rungs import ANY_CONFIDENCE, changed

_USUAL_MARGIN = 0.7
"""A few hundred rows show an error limit where they err about this share of it."""


def accepting(plan: NodeSettings, threshold: float) -> dict[str, Tuning]:
    for_models = max(threshold, ANY_CONFIDENCE)
    return {
        path: changed(settings, accept_from=threshold, accept_models_from=for_models)
        for path, settings in plan.items()
    }


def answers_in(trials: Iterable[Trial], plan: NodeSettings) -> list[RatedAnswer]:
    """Return the answers of the rows that some threshold would let through."""
    answers = []
    for trial in trials:
        outcomes = [step.outcome for path in plan for step in trial.steps_of(path)]
        if trial.ending == "answered" and all(each.ending != "unsure" for each in outcomes):
            stated = (each.confidence or 0.0 for each in outcomes if each.ending == "ok")
            answers.append(RatedAnswer(min(stated, default=ALWAYS), trial.is_right))
    return answers


def likely_let_through(answers: Sequence[RatedAnswer], max_error: float) -> int:
    ranked = sorted(answers, key=lambda each: -each.confidence)
    wrong = accumulate(not each.is_right for each in ranked)
    ends = {each.confidence: rows for rows, each in enumerate(ranked, 1)}.values()
    passing = {n for n, count in enumerate(wrong, 1) if count <= _USUAL_MARGIN * max_error * n}
    return max(passing.intersection(ends), default=0)
