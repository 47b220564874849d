"""Chooses each LLM node's settings from labelled rows.

Every figure comes from running the workflow itself under trial settings.
"""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from lattice.compiler.linking.tuned import Goal
from lattice.contracts.models import capabilities_of
from lattice.interpreter.llm.judgement import needs_judgement
from lattice.interpreter.llm.training_data import asks_head, document_training_set, training_set_of
from lattice.lir import ladder
from lattice.lir.advice import Advice, Option
from lattice.lir.errors import ConfigError, UsageError
from lattice.lir.nodes import AnyLlmNode, Choose
from lattice.lir.tuning import ALWAYS, Tuning
from lattice.lir.values import digest
from lattice.runtime.wording import counted
from lattice.service import Caps, Runnable, Service
from lattice.service.trials import usual_of
from lattice.tuning.data import Case
from lattice.tuning.seen_rows import TaughtInputs
from lattice.tuning.trials import Trial
from lattice.tuning.tune import guarantee, rung_comparison
from lattice.tuning.tune.experiments import Experiments, NodeSettings
from lattice.tuning.tune.guarantee import Cut
from lattice.tuning.tune.rungs import (
    ANY_CONFIDENCE,
    Chooser,
    NodeChoice,
    all_but,
    changed,
    distinct_models,
)
from lattice.tuning.tune.threshold import accepting, answers_in, likely_let_through

_SHARE_THAT_CHOOSES = 1 / 3
"""Rows that chose the settings cannot also vouch for them."""
_FIRST_ROWS = 16


@dataclass
class Certificate:
    """The error guarantee that the held-out rows support."""

    rows: int
    cut: Cut | None
    """None where nothing can be let through."""
    rows_needed: int | None = None


@dataclass
class Tuned:
    """The outcome of tuning: each node's settings, and what finding them took."""

    rows: int
    choices: dict[str, NodeChoice]
    certificate: Certificate | None
    model_calls: int
    usd: float | None
    notes: list[str] = field(default_factory=list)

    @property
    def found_no_threshold(self) -> bool:
        return self.certificate is not None and self.certificate.cut is None


async def tune(
    service: Service,
    runnable: Runnable,
    cases: Sequence[Case],
    goal: Goal,
    say: Callable[[str], None],
) -> Tuned:
    """Choose each node's settings. The service is a dry-run one, and is used for nothing else."""
    experiments = Experiments(service, runnable, cases, Caps.of(goal.max_usd, None), say)
    if not experiments.nodes:
        raise UsageError(
            "there is nothing to tune: no LLM_CLASSIFY, LLM_EXTRACT or LLM_CHOOSE node bears on"
            " the fields that the rows expect",
            code="nothing_to_tune",
        )
    # Files are often sorted by label, and any first part of these must be a fair sample.
    return await _Tuner(experiments, goal).tune(random.Random(0).sample(cases, len(cases)))


class _Tuner:
    """Tunes each node in turn, and then certifies a threshold on held-out rows."""

    def __init__(self, experiments: Experiments, goal: Goal) -> None:
        self._experiments, self._goal = experiments, goal
        self._notes: list[str] = []
        self._taught = TaughtInputs(experiments.program, experiments.nodes)
        self._seen_before: set[str] = set()
        self._chooses = goal.max_error is None or any(
            map(self._has_rivals, experiments.nodes.values())
        )

    async def tune(self, cases: list[Case]) -> Tuned:
        experiments, max_error = self._experiments, self._goal.max_error
        if max_error is None:
            first, rest = cases, []
            if any(
                each.tuning and each.tuning.accept_models_from
                for each in experiments.nodes.values()
            ):
                self._notes.append("the earlier guarantee is gone: --max-error gives another")
        else:
            self._require_rows(len(cases), max_error)
            split = int(len(cases) * _SHARE_THAT_CHOOSES) if self._chooses else 0
            first, rest = cases[:split], cases[split:]
            self._note_repeats(rest)
        plan = await self._cheapest_plan(cases[:1])
        trials = await self._baseline(plan, first)
        if not trials and max_error is None:
            raise self._no_rows_left()
        most = 1.0 if self._goal.max_escalated is None else self._goal.max_escalated
        choices = {
            path: await Chooser(experiments, plan, path, most).choose(trials) for path in plan
        }
        certificate = None
        if max_error is not None:
            await self._prefer_coverage(plan, choices, trials, max_error)
            certificate, trials = await self._certify(choices, rest, max_error, trials)
        for path, choice in choices.items():
            guesses = [steps[0].guess for each in trials if (steps := each.steps_of(path))]
            usual = usual_of([each for each in guesses if each]) if choice.settings.head else None
            choice.settings, choice.rows = changed(choice.settings, usual=usual), len(guesses)
        if not certificate:
            self._drop_unreached(choices)
        if self._seen_before:
            count = counted(len(self._seen_before), "row")
            self._notes.append(f"left out, as the head has them as examples: {count}")
        if experiments.runner.is_capped:
            self._notes.append("--max-usd ran out, so not all was tried that might have been")
        return Tuned(
            len(trials), choices, certificate, experiments.model_calls, experiments.usd, self._notes
        )

    async def _cheapest_plan(self, sample: list[Case]) -> dict[str, Tuning]:
        """Return the settings that put each node on its first rung alone."""
        nodes = self._experiments.nodes
        plan = {path: self._first_rung(n, self._may_ask_head(n)) for path, n in nodes.items()}
        try:
            await self._experiments.run(plan, sample)
        except ConfigError as error:
            if error.code != "missing_extra" or any(each.examples for each in nodes.values()):
                raise
            self._notes.append(f"no head was tried: {error.message}")
            return {path: self._first_rung(node, False) for path, node in nodes.items()}
        return plan

    def _first_rung(self, node: AnyLlmNode, has_head: bool) -> Tuning:
        if has_head:
            return Tuning(unused=all_but(node))
        may_escalate = set(ladder.escalations(node, "unsure")) & {
            *distinct_models(self._experiments, node)
        }
        below = ANY_CONFIDENCE if may_escalate - {node.model} else 0.0
        return Tuning(head=False, unused=all_but(node, node.model), escalate_below=below)

    def _may_ask_head(self, node: AnyLlmNode) -> bool:
        if document_training_set(node, self._experiments.program):
            return not capabilities_of(
                distinct_models(self._experiments, node)[node.model]
            ).beats_head
        training_set = training_set_of(node, self._experiments.program)
        if training_set is None or needs_judgement(training_set):
            return False
        untuned = node.model_copy(update={"tuning": None})
        return isinstance(node, Choose) or asks_head(untuned) is not False

    def _has_rivals(self, node: AnyLlmNode) -> bool:
        """Say whether the node has rungs to choose among.

        An embedded model is no rival to a head that has examples, or labels' names.
        """
        profiles = distinct_models(self._experiments, node).values()
        if len(profiles) > 1 or not self._may_ask_head(node):
            return len(profiles) > 1
        is_untaught_choice = isinstance(node, Choose) and not node.examples
        return is_untaught_choice or any(capabilities_of(each).beats_head for each in profiles)

    async def _baseline(self, plan: NodeSettings, cases: list[Case]) -> list[Trial]:
        """Run all the rows, unless an embedded model must answer them: that takes seconds each."""
        experiments, done, size = self._experiments, 0, _FIRST_ROWS
        trials: list[Trial] = []
        while done < len(cases) and not experiments.runner.is_capped:
            if (left := rung_comparison.EMBEDDED.most_rows - experiments.embedded_calls) <= 0:
                self._notes.append(f"only {done:,} rows were used, as the embedded model is slow")
                break
            if done and experiments.embedded_calls:
                size = min(size, left * done // experiments.embedded_calls + 1)
            trials += await experiments.run(plan, cases[done : done + size])
            done, size = done + size, 4 * size
        return self._unseen(trials)

    def _unseen(self, trials: list[Trial]) -> list[Trial]:
        self._seen_before.update(each.case.where for each in trials if each in self._taught)
        return [each for each in trials if each.case.where not in self._seen_before]

    async def _prefer_coverage(
        self,
        cheapest: NodeSettings,
        choices: dict[str, NodeChoice],
        trials: list[Trial],
        max_error: float,
    ) -> None:
        """Drop the escalations if their answers would then be set aside as unsure."""
        if not any(each.escalated for each in choices.values()):
            return
        chosen, cases = _plan_of(choices), [each.case for each in trials]
        counts = []
        for plan in (cheapest, chosen):
            tried = await self._experiments.run(accepting(plan, 0.0), cases)
            counts.append(likely_let_through(answers_in(tried, plan), max_error))
        if counts[0] and counts[0] >= counts[1] - len(cases) / 50:
            for path in choices:
                why = "the first rung works alone: escalating lets through no more"
                choices[path] = NodeChoice(changed(cheapest[path], escalate_below=0.0), why=[why])

    async def _certify(
        self, choices: dict[str, NodeChoice], cases: list[Case], max_error: float, used: list[Trial]
    ) -> tuple[Certificate, list[Trial]]:
        plan = _plan_of(choices)
        trials = self._unseen(await self._experiments.run(accepting(plan, 0.0), cases))
        if not trials:
            raise self._no_rows_left()
        if len(trials) < guarantee.fewest_rows(max_error):
            why = (
                "--max-usd ran out"
                if self._experiments.runner.is_capped
                else "the others are examples"
            )
            self._experiments.say(
                f"Only {counted(len(used) + len(trials), 'row')} can be used: {why}."
            )
            self._require_rows(len(used) + len(trials), max_error)
        answers = answers_in(trials, plan)
        cut = guarantee.certify(answers, max_error)
        for path, settings in accepting(plan, cut.threshold if cut else ALWAYS).items():
            choices[path].settings = settings
        needed = None if cut else guarantee.rows_needed(answers, max_error)
        needed = needed and math.ceil(needed * (len(trials) + len(used)) / len(answers) / 50) * 50
        return Certificate(len(trials), cut, needed), [*used, *trials]

    def _require_rows(self, rows: int, max_error: float) -> None:
        fewest = guarantee.fewest_rows(max_error)
        fewest = math.ceil(fewest / (1 - _SHARE_THAT_CHOOSES)) if self._chooses else fewest
        if rows < fewest:
            raise UsageError(
                f"{counted(rows, 'row')} cannot show an error of at most {100 * max_error:g}%:"
                f" that needs {fewest:,} rows even if every answer is right",
                fix=Advice(
                    f"label more rows (about {10 * fewest:,} is usually enough), or raise ",
                    Option("max-error"),
                ),
                code="too_few_rows",
            )

    def _note_repeats(self, cases: list[Case]) -> None:
        repeats = len(cases) - len({digest(each.input) for each in cases})
        if repeats > len(cases) / 10:
            self._notes.append(
                f"{repeats:,} of {len(cases):,} rows repeat another's input. The guarantee holds"
                " only if real inputs repeat as often: copies of a row are no evidence"
            )

    def _drop_unreached(self, choices: dict[str, NodeChoice]) -> None:
        for path in [path for path, each in choices.items() if not each.rows]:
            del choices[path]
            self._notes.append(f"`{path}` is left untuned, as no row reached it")

    def _no_rows_left(self) -> UsageError:
        if self._experiments.runner.is_capped:
            problem = Advice(Option("max-usd"), " ran out before any row was measured")
            return UsageError(problem, fix="raise it")
        return UsageError(
            "every row is also an example, so none can show how new inputs fare",
            fix="keep some labelled rows out of the examples file, and tune on those",
            code="too_few_rows",
        )


def _plan_of(choices: dict[str, NodeChoice]) -> NodeSettings:
    return {path: each.settings for path, each in choices.items()}
