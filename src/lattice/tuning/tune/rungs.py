"""Chooses one node's rungs, thresholds and shortlist: the most accurate, and then the cheapest."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from lattice.contracts.heads import Guess
from lattice.contracts.models import ModelProfile, capabilities_of
from lattice.interpreter.llm import learned
from lattice.lir import ladder
from lattice.lir.nodes import AnyLlmNode, Choose, Classify, ModelClass
from lattice.lir.tuning import ALWAYS, Tuning
from lattice.runtime.wording import counted
from lattice.tuning.data import Case
from lattice.tuning.targets import targets_of
from lattice.tuning.trials import Trial
from lattice.tuning.tune import rung_comparison
from lattice.tuning.tune.experiments import Experiments, NodeSettings
from lattice.tuning.tune.rung_comparison import RowScore, RungComparison, is_ahead

ANY_CONFIDENCE = 1e-6
"""As a threshold it stops next to nothing, but has every model give a confidence."""

_UNSURE_SCORE = 0.5
_SHORTLISTS = (3, 5)
_WEIGHTS = [2 ** (half / 2) for half in range(-10, 15) if half]
_LIKELY_STRAYS = 0.2
"""Labelled rows tend to hold fewer that fit no label than real inputs do."""


def distinct_models(experiments: Experiments, node: AnyLlmNode) -> dict[ModelClass, ModelProfile]:
    """Return the node's different models, in the order in which it reaches them."""
    found: dict[ModelClass, ModelProfile] = {}
    for name in ladder.reachable_models(node):
        profile = experiments.runnable.model(name).profile
        if all(profile.name != each.name for each in found.values()):
            found[name] = profile
    return found


def all_but(node: AnyLlmNode, *models: ModelClass) -> tuple[str, ...]:
    """Return the node's models other than these, as a value for the `unused` setting."""
    return tuple(each for each in ladder.reachable_models(node) if each not in models)


def changed(settings: Tuning, **changes: Any) -> Tuning:
    return settings.model_copy(update=changes)


@dataclass
class NodeChoice:
    """One node's chosen settings, and the reasons for them."""

    settings: Tuning
    rows: int = 0
    accuracy: float | None = None
    """On the rows that chose the settings, so it flatters a little. An unsure row counts half."""
    escalated: float = 0.0
    """The share of rows that go past the first rung."""
    why: list[str] = field(default_factory=list)


class Chooser:
    """Chooses one node's settings.

    Other nodes keep the settings of `plan`, under which `trials` were run.
    """

    def __init__(
        self, experiments: Experiments, plan: NodeSettings, path: str, most_escalated: float
    ) -> None:
        self._experiments, self._plan, self._path = experiments, plan, path
        self._node = experiments.nodes[path]
        self._most_escalated = most_escalated
        self._models = distinct_models(experiments, self._node)
        self._for_unsure = set(ladder.escalations(self._node, "unsure"))
        self._targets = [each for each in targets_of(experiments.program) if each.path == path]
        self._choice = NodeChoice(plan[path])

    async def choose(self, trials: Sequence[Trial]) -> NodeChoice:
        choice = self._choice
        if not (trials := [each for each in trials if each.steps_of(self._path)]):
            return choice
        choice.rows = len(trials)
        has_head = any(step.guess for each in trials for step in each.steps_of(self._path))
        if has_head:
            trials = await self._weigh_otherwise(trials)
        standing = [self._result(each, choice.settings, has_head) for each in trials]
        choice.accuracy = fmean(each.score for each in standing)
        first = "the head" if has_head else self._node.model
        choice.why.insert(0, f"{first} alone scores {choice.accuracy:.1%}")
        if not has_head:
            choice.settings = changed(
                choice.settings, unused=all_but(self._node, self._node.model), escalate_below=0.0
            )
            await self._after_model(self._node.model, standing, 1.0)
        elif won := await self._after_head(standing):
            await self._after_model(*won, choice.escalated)
        return choice

    async def _weigh_otherwise(self, trials: Sequence[Trial]) -> Sequence[Trial]:
        """Try other odds that no label fits, and return the trials under the best weight."""
        node, settings = self._node, self._choice.settings
        if not isinstance(node, Classify) or node.otherwise is None or node.multiple:
            return trials
        scores = [self._score(each) for each in trials]
        is_stray = [self._is_right(each.case, node.otherwise) or False for each in trials]
        if not any(is_stray) and self._targets:
            return trials
        share = fmean(is_stray)
        emphasis = max(1.0, _LIKELY_STRAYS / (1 - _LIKELY_STRAYS) * (1 - share) / (share or 1))
        known: dict[object, float] = {
            self._answers(t, 1.0): s for t, s in zip(trials, scores, strict=True)
        }
        gains: dict[float, list[float]] = {}
        for weight in _WEIGHTS:
            keys = [self._answers(each, weight) for each in trials]
            fresh = {key: t.case for key, t in zip(keys, trials, strict=True) if key not in known}
            tried = await self._run(changed(settings, otherwise_weight=weight), [*fresh.values()])
            known |= zip(fresh, map(self._score, tried), strict=False)
            gain = [known.get(key, old) - old for key, old in zip(keys, scores, strict=True)]
            with_strays = (g * (emphasis if s else 1) for g, s in zip(gain, is_stray, strict=True))
            if is_ahead(gain, 1) and sum(with_strays) > 0:
                gains[weight] = gain
        if not gains:
            return trials
        weight = round(max(gains, key=lambda w: (sum(gains[w]), -max(w, 1 / w))), 3)
        settings = changed(settings, otherwise_weight=weight)
        if len(again := await self._run(settings, [each.case for each in trials])) < len(trials):
            return trials
        self._choice.settings = settings
        self._choice.why.append(f"the odds of `{node.otherwise}` are multiplied by {weight:g}")
        return again

    def _answers(self, trial: Trial, weight: float) -> object:
        """Return a row's answers.

        Two weights that give a row the same answers give it the same score.
        """
        guesses = self._guesses(trial, Tuning(otherwise_weight=weight))
        return id(trial.case), *(each.answer for each in guesses)

    async def _after_head(
        self, standing: list[RowScore]
    ) -> tuple[ModelClass, list[RowScore]] | None:
        """Choose the model for the rows that the head is unsure of, and give its results."""
        choice, verdicts = self._choice, {}
        for name in self._models:
            if name == self._node.model or name in self._for_unsure:
                asked = changed(
                    choice.settings, answer_from=ALWAYS, unused=all_but(self._node, name)
                )
                variants = [changed(asked, shortlist=size) for size in self._shortlists(name)]
                verdicts[name] = await self._compare(name, standing, variants, self._most_escalated)
        winner = self._cheapest_of_the_best(verdicts)
        for name, verdict in verdicts.items():
            if name != winner:
                self._explain_loss(name, verdict, "the head", winner)
        if winner is None:
            return None
        verdict = verdicts[winner]
        choice.settings = changed(verdict.challenger.settings, answer_from=verdict.below)
        self._count(verdict, 1.0)
        results = verdict.challenger.results[: verdict.taken]
        size = choice.settings.shortlist
        among = f", among the head's top {size}" if size else ""
        if verdict.below < ALWAYS:
            rows = f"below {verdict.below:g}, {choice.escalated:.0%} of rows"
            choice.why.append(f"{winner} answers {rows}{among}: {_points(verdict)}")
        elif await self._does_without_head(results):
            choice.settings = Tuning(head=False, unused=choice.settings.unused)
            choice.why.append(f"the head is never asked, as {winner} is better: {_points(verdict)}")
        else:
            choice.why.append(f"{winner} answers every row{among}: {_points(verdict)}")
        if not self._later_than(winner):
            return None
        sure = changed(choice.settings, answer_from=ALWAYS, escalate_below=ANY_CONFIDENCE)
        return winner, await self._measure(sure, [each.case for each in results])

    async def _does_without_head(self, with_head: list[RowScore]) -> bool:
        alone = Tuning(head=False, unused=self._choice.settings.unused)
        sample = with_head[:: 1 + len(with_head) // rung_comparison.EMBEDDED.most_rows]
        without = await self._measure(alone, [each.case for each in sample])
        losses = [old.score - new.score for old, new in zip(sample, without, strict=False)]
        return bool(without) and not is_ahead(losses, 1)

    async def _after_model(self, first: ModelClass, standing: list[RowScore], share: float) -> None:
        """Try the models after `first`, which answers this share of all the rows."""
        choice, verdicts = self._choice, {}
        for name in self._later_than(first) if standing else ():
            rows = standing
            # No rule leads there by confidence, so it takes all the rows or none.
            if name not in self._for_unsure:
                rows = [each._replace(confidence=0.0) for each in standing]
            asked = changed(choice.settings, unused=all_but(self._node, name))
            most = 1.0 if choice.escalated else self._most_escalated
            verdicts[name] = await self._compare(name, rows, [asked], most)
        winner = self._cheapest_of_the_best(verdicts)
        for name, verdict in verdicts.items():
            if name != winner and not choice.escalated:
                self._explain_loss(name, verdict, first, winner)
        if winner is None:
            return
        verdict = verdicts[winner]
        self._count(verdict, share)
        choice.why = [each for each in choice.why if not each.startswith(winner)]
        if verdict.below == ALWAYS:
            choice.settings = verdict.challenger.settings
            choice.why.append(f"{winner} takes the place of {first}: {_points(verdict, share)}")
        else:
            unused = all_but(self._node, first, winner)
            choice.settings = changed(choice.settings, unused=unused, escalate_below=verdict.below)
            rows_text = f"{share * verdict.taken / verdict.total:.0%} of rows"
            choice.why.append(
                f"{winner} answers where {first} is below {verdict.below:g}, {rows_text}:"
                f" {_points(verdict, share)}"
            )

    def _later_than(self, model: ModelClass) -> list[ModelClass]:
        names = list(self._models)
        later = names[names.index(model) + 1 :]
        return [name for name in later if name in self._for_unsure or not self._choice.escalated]

    def _shortlists(self, model: ModelClass) -> list[int]:
        node = self._node
        if not isinstance(node, Classify | Choose) or (
            isinstance(node, Classify) and node.multiple
        ):
            return [0]
        sizes = [n for n in _SHORTLISTS if isinstance(node, Choose) or n < len(node.labels)]
        return [*sizes, 0][: None if capabilities_of(self._models[model]).beats_head else 1]

    async def _compare(
        self, name: ModelClass, standing: list[RowScore], variants: list[Tuning], most: float
    ) -> RungComparison:
        profile = self._models[name]
        self._experiments.say(f"{self._path}: trying {name}, {profile.name}")
        terms = (
            rung_comparison.HOSTED
            if capabilities_of(profile).beats_head
            else rung_comparison.EMBEDDED
        )
        return await rung_comparison.compare_rungs(standing, variants, self._measure, terms, most)

    def _cheapest_of_the_best(
        self, verdicts: dict[ModelClass, RungComparison]
    ) -> ModelClass | None:
        won = {name: each for name, each in verdicts.items() if each.taken}
        if not won:
            return None
        best = max(won.values(), key=lambda each: each.gain)
        close = (name for name, each in won.items() if each.gain >= best.gain - best.margin / 2)
        prices = {name: sum(self._models[name].usd_per_mtok or [float("inf")]) for name in close}
        return min(prices, key=lambda name: prices[name] * won[name].taken / won[name].total)

    def _count(self, verdict: RungComparison, share: float) -> None:
        choice = self._choice
        choice.accuracy = min(1.0, (choice.accuracy or 0) + share * verdict.gain)
        choice.escalated = choice.escalated or verdict.taken / verdict.total

    def _explain_loss(
        self, name: ModelClass, verdict: RungComparison, rival: str, winner: ModelClass | None
    ) -> None:
        gains = verdict.gains
        if verdict.taken:
            why = f"{winner} does better, or as well for less"
        elif gains:
            won, lost = sum(each > 0 for each in gains), sum(each < 0 for each in gains)
            why = f"on {counted(len(gains), 'row')} it beat {rival} on {won} and lost on {lost}"
        elif self._experiments.runner.is_capped:
            why = "--max-usd ran out before it was tried"
        elif not self._most_escalated:
            why = "--max-escalated is 0"
        else:
            why = f"{rival} left it nothing to win"
        self._choice.why.append(f"{name} is not used: {why}")

    async def _run(self, settings: Tuning, cases: Sequence[Case]) -> list[Trial]:
        return (
            await self._experiments.run({**self._plan, self._path: settings}, cases)
            if cases
            else []
        )

    async def _measure(self, settings: Tuning, cases: Sequence[Case]) -> list[RowScore]:
        return [self._result(each, settings, False) for each in await self._run(settings, cases)]

    def _result(self, trial: Trial, settings: Tuning, by_head: bool) -> RowScore:
        if by_head:
            confidences = [each.confidence for each in self._guesses(trial, settings)]
        else:
            confidences = [each.outcome.confidence or 0.0 for each in trial.steps_of(self._path)]
        return RowScore(trial.case, self._score(trial), min(confidences, default=1.0))

    def _guesses(self, trial: Trial, settings: Tuning) -> list[Guess]:
        node = self._node.model_copy(update={"tuning": settings})
        guesses = (each.guess for each in trial.steps_of(self._path))
        return [learned.weighed(node, each) for each in guesses if each]

    def _score(self, trial: Trial) -> float:
        """Score a row by the node's own answer where it can, so others' mistakes hide nothing."""
        outcomes = [each.outcome for each in trial.steps_of(self._path)]
        if any(each.ending == "unsure" for each in outcomes):
            return _UNSURE_SCORE
        if len(outcomes) == 1 and outcomes[0].ending == "ok":
            is_right = self._is_right(trial.case, outcomes[0].value)
            return float(trial.is_right if is_right is None else is_right)
        return float(trial.is_right)

    def _is_right(self, case: Case, answer: object) -> bool | None:
        return self._targets[0].is_right(case.expected, answer) if self._targets else None


def _points(verdict: RungComparison, share: float = 1.0) -> str:
    return f"{100 * share * verdict.gain:+.1f} points"
