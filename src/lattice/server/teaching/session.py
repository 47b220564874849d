"""One folder being taught: chooses questions, takes answers, and measures the head.

Every answer is in a file before it is acknowledged. What is kept here can be computed again.
"""

import threading
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from lattice.contracts.heads import Guess, TrainingExample
from lattice.lir.errors import FileError, UsageError, needing_extra
from lattice.lir.program import Program
from lattice.server.teaching import curve
from lattice.server.teaching.answers import OUTPUT, Answer, row_id
from lattice.server.teaching.folder import TeachingFolder
from lattice.server.teaching.groups import RowGroup, described
from lattice.server.teaching.labels import LabelEditor, Labelling, require_label
from lattice.service import KnownAnswers, Service
from lattice.tables import MODEL
from lattice.text.sampling import sample_of, text_key

if TYPE_CHECKING:
    from lattice.tuning.teach.text_pool import PoolFit, TextPool

_USUAL_SAMPLE = 100
"""Until the sample has this many answers, every third question is one of its rows."""
_RESERVED_SECONDS = 120
_MOST_SLIPS = 5


@dataclass(frozen=True)
class TeachQuestion:
    """A row to ask a person about."""

    row: str
    text: str
    guesses: list[str]
    """The likeliest labels, best first."""
    is_sample: bool
    """Its answer will test the head, and not teach it."""


@dataclass(frozen=True)
class AnswerSlip:
    """An answer that the others contradict."""

    row: str
    text: str
    label: str
    likelier: str


@dataclass(frozen=True)
class Estimate:
    """How well the head does, as far as the sample shows."""

    sample: int
    points: list[curve.CurvePoint]
    """Empty until the sample has ten answers."""
    trend: curve.Trend
    slips: list[AnswerSlip]


class Session:
    """Teaches one folder, for any number of people. Every call blocks, and may be in any thread."""

    def __init__(self, service: Service, folder: TeachingFolder) -> None:
        self.folder, self.labels = folder, LabelEditor(folder)
        self.embedded = 0.0
        """The share of the rows that have been embedded."""
        self._service = service
        held_out = folder.held_out()
        texts = [*held_out, *folder.unlabelled()]
        kept = sample_of(texts)
        self._texts = [texts[place] for place in kept]
        self._places = {row_id(text): place for place, text in enumerate(self._texts)}
        self.held_out = sum(place < len(held_out) for place in kept)
        """The held-out rows are the first so many."""
        self._on_show: dict[str, tuple[int, float]] = {}
        self._guesses: dict[tuple[Labelling, tuple[Answer, ...]], dict[int, Guess]] = {}
        self._choosing = threading.Lock()
        self._groups = lru_cache(4)(lambda count: self.pool.groups(count))

    @cached_property
    def pool(self) -> "TextPool":
        """Embed the rows. Call this once, before anything that fits."""
        with needing_extra("local", "teaching"):
            from lattice.tuning.teach.text_pool import TextPool

        def on_progress(done: int, total: int) -> None:
            self.embedded = done / total

        return TextPool(self._service, self._texts, on_progress)

    def read(self) -> tuple[Labelling, list[Answer], list[Answer]]:
        """Return the labels, the examples and the sample, as they were at one moment."""
        with self.folder.lock:
            labelling, examples = self.labels.read(), self.folder.examples.by_row()
            sample = self.folder.sample.by_row()
        # A command may have made an example of a held-out row, which then tests nothing.
        untaught = [a for a in sample.values() if a.row in self._places and a.row not in examples]
        return labelling, list(examples.values()), untaught

    def known_answers(self, program: Program) -> KnownAnswers:
        """Return the labels that people gave, taught or not, for a run to take as they are."""
        _, examples, sample = self.read()
        violations = program.graph.by_id[OUTPUT].validator.violations
        given = (a for a in (*sample, *examples) if a.source != MODEL and not violations(a.label))
        by_text = {text_key(each.text): each.label for each in given}
        return KnownAnswers(OUTPUT, self.folder.settings.field, dict(by_text))

    def answer(self, row: str, label: str | None, was: str | None) -> bool:
        """Change a row's answer from the one that its sender saw, and say if anything changed."""
        with self.folder.lock:
            place, examples = self._places.get(row), self.folder.examples
            is_held_out = place is not None and place < self.held_out
            file = self.folder.sample if is_held_out and row not in examples.by_row() else examples
            known = file.by_row().get(row)
            if (now := known.label if known else None) == label:
                return False
            if known:
                text = known.text
            elif place is not None:
                text = self._texts[place]
            else:
                raise UsageError("there is no such row", where=row, code="unknown_request")
            if now != was:
                did = f"answered it `{now}`" if now else "took its answer back"
                problem = f"somebody else {did}, and that stands"
                raise UsageError(problem, code="answer_recorded")
            if label is not None:
                require_label(label, self.labels.read().descriptions)
            file.put(text, label)
            return True

    def question(
        self, teacher: str, skipped: Collection[str], *, only_sample: bool
    ) -> TeachQuestion | None:
        """Choose a row that nobody has answered, and that no other teacher has on show."""
        with self._choosing:
            labelling, examples, sample = self.read()
            if not labelling.labels:
                raise UsageError("there are no labels yet", fix="add some first")
            now, answered = time.monotonic(), [each.row for each in (*examples, *sample)]
            self._on_show = {
                other: (place, until)
                for other, (place, until) in self._on_show.items()
                if other != teacher and until > now
            }
            closed = {self._places[row] for row in (*skipped, *answered) if row in self._places}
            wants_sample = len(sample) < min(_USUAL_SAMPLE, len(examples) // 2)
            fit = self._fit(labelling, examples)
            # The last rows may be on show in a page that has since been closed.
            for avoided in (closed | {place for place, _ in self._on_show.values()}, closed):
                place = next((x for x in range(self.held_out) if x not in avoided), None)
                if not only_sample and (place is None or not wants_sample):
                    chosen = fit.next_rows(1, {*avoided, *range(self.held_out)})
                    place = chosen[0].row if chosen else place
                if place is not None:
                    self._on_show[teacher] = place, now + _RESERVED_SECONDS
                    text, guesses = self._texts[place], [name for name, _ in fit.guesses(place)]
                    return TeachQuestion(row_id(text), text, guesses, place < self.held_out)
            return None

    def groups(self, count: int) -> list[RowGroup]:
        labelling, examples, _ = self.read()
        fit = self._fit(labelling, examples) if labelling.labels else None
        return described(self.pool, self._groups(count), fit)

    def estimate(self) -> Estimate:
        """Test the head on the sample, as it was after each of several numbers of answers.

        Make one such call at a time.
        """
        labelling, examples, sample = self.read()
        found = self._fit(labelling, examples).slips() if examples else []
        slips = [AnswerSlip(*examples[at][:3], other) for at, other in found[:_MOST_SLIPS]]
        if len(sample) < curve.FEWEST_TO_PLOT:
            return Estimate(len(sample), [], "too_early", slips)
        keys = [(labelling, tuple(examples[:n])) for n in curve.checkpoints(len(examples))]
        self._guesses = {key: self._guesses.get(key, {}) for key in keys}
        outcomes = {len(key[1]): self._outcomes(*key, sample) for key in keys}
        points = [curve.point_of(*each) for each in outcomes.items()]
        trend = curve.trend_of(outcomes, len(labelling.labels))
        return Estimate(len(sample), points, trend, slips)

    def _outcomes(
        self, labelling: Labelling, examples: tuple[Answer, ...], sample: list[Answer]
    ) -> list[curve.Outcome]:
        guesses = self._guesses[labelling, examples]
        places = [self._places[each.row] for each in sample]
        if not guesses.keys() >= set(places):
            # Rows that will soon be answered are guessed now, so that this head is seldom refitted.
            soon = range(min(self.held_out, len(sample) + _USUAL_SAMPLE))
            rows = sorted({*places, *soon} - guesses.keys())
            guesses.update(zip(rows, self._fit(labelling, examples).predict(rows), strict=True))
        return [
            curve.Outcome(guess.answer == each.label, guess.confidence >= labelling.min_confidence)
            for each, guess in zip(sample, map(guesses.__getitem__, places), strict=True)
        ]

    def _fit(self, labelling: Labelling, answers: Iterable[Answer]) -> "PoolFit":
        examples = [TrainingExample(a.text, a.label, a.source == MODEL) for a in answers]
        if strays := {str(each.answer) for each in examples} - labelling.descriptions.keys():
            problem = f"some answers are `{min(strays)}`, which is no longer a label"
            raise FileError(problem, fix="add that label again, and then rename or merge it here")
        return self.pool.fit(labelling.labels, examples, labelling.otherwise)
