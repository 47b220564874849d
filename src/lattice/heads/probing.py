"""Fits and asks probes: has the language model read texts, and caches what it gives."""

import asyncio
import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from lattice.contracts.heads import Guess, ModelView, StateReader, TrainingSet
from lattice.heads.arrays import Array, Arrays, rounded
from lattice.heads.by_language import HeadsByLanguage
from lattice.heads.classifier import Classifier
from lattice.heads.disk_cache import DiskCache
from lattice.heads.probe import Probe
from lattice.heads.probe_choice import is_better, is_worth_trying, sample_of, shortened
from lattice.heads.ridge import TrainingRow
from lattice.heads.training_set import names_of, rows_of
from lattice.lir.errors import LatticeError
from lattice.util.cache import cache_key

_RETRY_SECONDS = 600
_REPORT_EVERY_SECONDS = 15
_CHOICES_IN_MEMORY = 64
_ANSWERS_IN_MEMORY = 10_000

_log = logging.getLogger("lattice")


class _Lesson(NamedTuple):
    """What a probe would be fitted on."""

    classifier: Classifier
    embedder: str
    rows: list[TrainingRow]
    """Some examples, and then the labels' names and descriptions."""
    embedded: Array
    """The embedding head's leave-one-out chances for those examples."""


@dataclass(slots=True)
class _Choice:
    """Which head answers for one training set and model."""

    heads: tuple[Probe, Classifier] | None = None
    """None where the embedding head answers alone."""
    holds_until: float = -math.inf
    making: asyncio.Lock = field(default_factory=asyncio.Lock)
    answers: dict[str, Array] = field(default_factory=dict)
    """The chances of recent texts, since `tune` runs each row many times."""


class Probes:
    """Chooses between the embedding head and a probe for each training set, and asks the probe."""

    def __init__(self, heads: HeadsByLanguage, store: DiskCache) -> None:
        self._heads, self._store = heads, store
        self._choices: dict[object, _Choice] = {}

    def is_chosen(self, training_set: TrainingSet, reader: StateReader) -> bool:
        """Tell whether `choose` has chosen a probe."""
        return self._choice(training_set, reader).heads is not None

    async def choose(self, training_set: TrainingSet, reader: StateReader) -> None:
        """Fit a probe if it is worth trying. If the model fails, warn and do without for a time."""
        choice = self._choice(training_set, reader)
        async with choice.making:
            if time.monotonic() < choice.holds_until:
                return
            lesson = await asyncio.to_thread(self._lesson, training_set)
            try:
                if lesson and (probe := await self._probe(training_set, lesson, reader)):
                    choice.heads = probe, lesson.classifier
                choice.holds_until = math.inf
            except LatticeError as error:
                _give_up(choice, error)

    async def improve(
        self, training_set: TrainingSet, reader: StateReader, text: str, guess: Guess
    ) -> Guess:
        """Return the probe's guess in place of the embedding head's, where there is a probe."""
        choice, names = self._choice(training_set, reader), names_of(training_set)
        if time.monotonic() >= choice.holds_until:
            await self.choose(training_set, reader)
        if choice.heads is None or self._heads.is_unlike_examples(training_set, text):
            return guess
        probe, classifier = choice.heads
        if (chances := choice.answers.get(text)) is None:
            try:
                view = await reader.read(training_set.prompt, names, shortened(text))
            except LatticeError as error:
                _give_up(choice, error)
                return guess
            verdicts = await asyncio.to_thread(classifier.verdicts, [text])
            chances = choice.answers[text] = probe.chances(view, verdicts.chances[0])
            _drop_oldest(choice.answers, _ANSWERS_IN_MEMORY)
        ranked = sorted(zip(names, rounded(chances), strict=True), key=lambda each: -each[1])
        answer, confidence = ranked[0]
        return replace(guess, answer=answer, confidence=confidence, ranked=[*map(list, ranked)])

    def _choice(self, training_set: TrainingSet, reader: StateReader) -> _Choice:
        key = (training_set.key, training_set.prompt, reader.name)
        choice = self._choices[key] = self._choices.pop(key, _Choice())
        _drop_oldest(self._choices, _CHOICES_IN_MEMORY)
        return choice

    def _lesson(self, training_set: TrainingSet) -> _Lesson | None:
        heads = self._heads.for_examples(training_set)
        classifier = heads.head(training_set)
        assert isinstance(classifier, Classifier)
        places, chances, truths = classifier.left_out()
        if not is_worth_trying(training_set, chances, truths):
            return None
        rows = rows_of(training_set)
        by_place = {row.place: row for row in rows}
        examples = [by_place[place] for place in places.tolist()]
        sample = sample_of(examples)
        taught = [*(examples[at] for at in sample), *(row for row in rows if row.place < 0)]
        return _Lesson(classifier, heads.encoder.identity, taught, chances[sample])

    async def _probe(
        self, training_set: TrainingSet, lesson: _Lesson, reader: StateReader
    ) -> Probe | None:
        task = (await reader.fingerprint(), training_set.prompt, names_of(training_set))
        key = cache_key("probe", task, lesson.embedder, training_set.key)
        truths = np.array([row.labels[0] for row in lesson.rows])
        arrays = self._store.read(key) or {}
        if is_new := not arrays:
            texts = [shortened(row.text) for row in lesson.rows]
            views = await self._views(training_set, reader, texts, task)
            arrays = await asyncio.to_thread(Probe.fit, views, truths, lesson.embedded)
            self._store.write(key, arrays)
        is_kept = is_better(arrays["left_out"], lesson.embedded, truths[: len(lesson.embedded)])
        if is_new:
            verdict = "will read each row" if is_kept else "does no better, and will not be used"
            _report(training_set, f"{reader.name} {verdict}")
        return Probe(arrays) if is_kept else None

    async def _views(
        self, training_set: TrainingSet, reader: StateReader, texts: Sequence[str], task: object
    ) -> list[ModelView]:
        """Read the texts. Each is cached at once, so that a stop or a new example costs little."""
        names, views, report_at = names_of(training_set), [], -math.inf
        for done, text in enumerate(texts):
            key = cache_key("view", task, text)
            arrays: Arrays | None = self._store.read(key)
            if not arrays:
                if time.monotonic() >= report_at:
                    report_at = time.monotonic() + _REPORT_EVERY_SECONDS
                    _report(training_set, f"{reader.name} has read {done} of {len(texts)} texts")
                arrays = (await reader.read(training_set.prompt, names, text))._asdict()
                await asyncio.to_thread(self._store.write, key, arrays)
            views.append(ModelView(**arrays))
        return views


def _report(training_set: TrainingSet, progress: str) -> None:
    _log.warning("Learning %s, once: %s.", " / ".join(names_of(training_set)), progress)


def _give_up(choice: _Choice, error: LatticeError) -> None:
    if choice.heads or time.monotonic() >= choice.holds_until:
        _log.warning("Labels that turn on judgement may be unsure more often: %s", error)
    choice.heads, choice.holds_until = None, time.monotonic() + _RETRY_SECONDS


def _drop_oldest(cache: dict[Any, Any], most: int) -> None:
    if len(cache) > most:
        del cache[next(iter(cache))]
