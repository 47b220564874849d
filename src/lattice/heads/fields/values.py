"""Ranks a document's candidates for one field that is not in a list."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, Self, get_args

import numpy as np

from lattice.heads.arrays import Array, Arrays, expit, logit, softmax
from lattice.heads.calibration import fit_odds
from lattice.heads.constants import READING_RIGHT
from lattice.heads.fields import softmax as linear_model
from lattice.heads.fields.candidates import Candidate, Document, squeezed
from lattice.heads.fields.cues import Cues, hashed
from lattice.heads.fields.evidence import Evidence, score
from lattice.lir.expressions.functions import pattern_matcher
from lattice.lir.values import Json
from lattice.text.field_roles import FieldSpec, Kind, Target, target_of
from lattice.text.quoted_fields import steps_of

KINDS: tuple[Kind, ...] = get_args(Kind)
MOST_READINGS = 5

_FOLDS = 5
_SUREST = 0.995
_IF_MISSED = 0.5
"""A document's date or total, or any field in an unknown language, may merely have been missed."""


class Reading(NamedTuple):
    probability: float
    spans: list[Json]
    """Each is a field's path, a start and an end, as in `Guess.readings`."""


class Page(NamedTuple):
    """A document, and the evidence that its fields share."""

    document: Document
    evidence: Evidence

    @classmethod
    def of(cls, document: Document) -> Self:
        return cls(document, Evidence(document))


class ValueRanker:
    """One field's weights and calibration. With no `arrays`, it goes by the evidence alone."""

    def __init__(self, spec: FieldSpec, instruction: str, arrays: Arrays | None = None) -> None:
        kind = KINDS[int(arrays["kind"])] if arrays else None
        self.target = target_of(spec, instruction, kind)
        self._weights = linear_model.Weights(arrays["cues"], arrays["weights"]) if arrays else None
        self._minds_type = bool(arrays["minds_type"]) if arrays else True
        self._calibration = arrays["right"] if arrays else np.array([0.0, 1.0])

    @staticmethod
    def fit(
        spec: FieldSpec,
        instruction: str,
        examples: Sequence[tuple[Page, str | None]],
        raise_if_stopped: Callable[[], None],
    ) -> tuple[Arrays, list[bool]]:
        """Fit to pages with the value as each writes it. Also say which a trial fit got right."""
        target = _covering(spec, instruction, examples)
        documents, keys, rights = [], [], []
        for page, written in examples:
            raise_if_stopped()
            candidates = _candidates(page.document, target, is_taught=True)
            documents.append(_choices(page, candidates, target))
            keys.append([_key(each, target) for each in candidates])
            wanted = _key_of(written, page.document, spec)
            rights.append(np.array([each == wanted for each in keys[-1]], bool))
        absent = [written is None for _, written in examples]

        def fitted(kept: Sequence[int]) -> linear_model.Weights:
            lists = ([each[at] for at in kept] for each in (documents, rights, absent))
            return linear_model.fit(*lists, raise_if_stopped)  # type: ignore[call-arg, arg-type]

        chances, truths = np.zeros(len(examples)), np.zeros(len(examples), bool)
        for fold in range(min(_FOLDS, len(examples))):
            weights = fitted([at for at in range(len(examples)) if at % _FOLDS != fold])
            for at in range(fold, len(examples), _FOLDS):
                chances[at], best = _by_value(weights.scores(documents[at]), keys[at])[0]
                truths[at] = absent[at] if best is None else rights[at][best]
        weights = fitted(range(len(examples)))
        return {
            "kind": np.array(KINDS.index(target.kind)),
            # Where examples are of other types than the instruction names, titles tell nothing.
            "minds_type": np.array(
                all(page.evidence.chance_of_type(target) == 1 for page, _ in examples)
            ),
            "cues": weights.cues,
            "weights": weights.values,
            "right": fit_odds(_odds(chances), truths, READING_RIGHT),
        }, truths.tolist()

    def readings(self, page: Page) -> list[Reading]:
        """Return the likeliest values and the field's absence, best first.

        It returns none where a caption is all that could tell the field, and none was found.
        """
        target = self.target
        candidates = _candidates(page.document, target, is_taught=self._weights is not None)
        if self._weights:
            scores = self._weights.scores(_choices(page, candidates, target))
        else:
            scores = np.array([score(page.evidence.of(each, target)) for each in candidates])
        ranked = _by_value(scores, [_key(each, target) for each in candidates])
        if self._weights:
            ranked = self._calibrated(ranked)
        elif _is_open(target) and scores.max(initial=-1) < 0:
            return []
        present = page.evidence.chance_of_type(target) if self._minds_type else 1.0
        is_usual = target.role in ("own", "total") and target.kind != "code" and candidates
        is_missed = not self._weights and (is_usual or not page.document.is_understood)
        absent = _IF_MISSED if is_missed else 1.0

        def reading(chance: float, at: int | None) -> Reading:
            if at is None:
                return Reading(chance * absent, [])
            whole = 1.0 if self._weights else page.evidence.chance_of_whole(candidates[at], target)
            return Reading(chance * present * whole, [_span(candidates[at], target)])

        readings = [
            reading(min(chance, _SUREST), at)
            for rank, (chance, at) in enumerate(ranked)
            if rank < MOST_READINGS or at is None
        ]
        return sorted(readings, key=lambda each: -each.probability)

    def _calibrated(self, ranked: list[tuple[float, int | None]]) -> list[tuple[float, int | None]]:
        """Calibrate the best reading. What that takes from it goes to no other."""
        (best, first), *others = ranked
        sure = float(expit(_odds(np.array([best]))[0] @ self._calibration))
        scale = min(sure / best, (1 - sure) / max(1 - best, 1e-9))
        return [(sure, first), *((chance * scale, at) for chance, at in others)]


def _is_open(target: Target) -> bool:
    """Say whether a field's value may be there although no caption names it."""
    return target.role == "named" and (target.kind == "phrase" or not target.is_known)


def _covering(
    spec: FieldSpec, instruction: str, examples: Sequence[tuple[Page, str | None]]
) -> Target:
    """Return the target whose kind of candidate has most of the examples' values."""
    named = target_of(spec, instruction)
    if spec.type != "text":
        return named

    def coverage(target: Target) -> float:
        found = sum(
            squeezed(written) in {_key(e, target) for e in _candidates(page.document, target, True)}
            for page, written in examples[:30]
            if written
        )
        return found * (1.15 if target.kind == named.kind else 1)

    targets = [target_of(spec, instruction, kind) for kind in dict.fromkeys((named.kind, *KINDS))]
    return max(targets, key=coverage)


def _candidates(document: Document, target: Target, is_taught: bool) -> list[Candidate]:
    found, spec = document.candidates(target.kind), target.spec
    if spec.type != "text":
        return found
    if target.kind == "amount":  # As text, an amount may bring its currency, or have to.
        priced = ((each, document.with_currency(each)) for each in found)
        found = found + [b for a, b in priced if b and (is_taught or not document.is_quotable(a))]
    if spec.choices:
        allowed = set(map(squeezed, spec.choices))
        found = [each for each in found if squeezed(_written(each, target)) in allowed]
    if spec.pattern:
        matcher = pattern_matcher(spec.pattern)
        found = [each for each in found if not matcher.violations(_written(each, target))]
    return list(filter(document.is_quotable, found)) if spec.is_quoted else found


def _written(candidate: Candidate, target: Target) -> str:
    is_code = target.kind == "currency" and not target.spec.is_quoted
    return str(candidate.value) if is_code else candidate.text


def _span(candidate: Candidate, target: Target) -> Json:
    written = _written(candidate, target)
    span = [list(steps_of(target.spec.path)), candidate.start, candidate.end]
    return span if written == candidate.text else [*span, written]


def _key(candidate: Candidate, target: Target) -> Hashable:
    return squeezed(_written(candidate, target)) if target.spec.type == "text" else candidate.value


def _key_of(written: str | None, document: Document, spec: FieldSpec) -> Hashable:
    if written is None or spec.type == "text":
        return written and squeezed(written)
    read = document.source.numbers if spec.type == "number" else document.source.dates
    return next(iter(read(written)), None)


def _choices(page: Page, candidates: list[Candidate], target: Target) -> linear_model.Choices:
    cues = Cues(page.document, target.kind, page.evidence.amounts.sums)
    evidence = [page.evidence.of(each, target) for each in candidates]
    rows = [
        set(map(hashed, (*found, *cues.of(each))))
        for each, found in zip(candidates, evidence, strict=True)
    ]
    return linear_model.Choices(
        np.array(list(map(score, evidence)), float),
        np.array([cue for row in rows for cue in sorted(row)], np.uint32),
        np.array(list(map(len, rows)), int),
    )


def _by_value(scores: Array, keys: Sequence[Hashable]) -> list[tuple[float, int | None]]:
    """Return each value's probability and best candidate, best first. None stands for absence."""
    *chances, absence = softmax(np.r_[scores, 0]).tolist()
    places = defaultdict(list)
    for at, key in enumerate(keys):
        places[key].append(at)
    ranked: list[tuple[float, int | None]] = [
        (sum(chances[at] for at in alike), max(alike, key=chances.__getitem__))
        for alike in places.values()
    ]
    return sorted([*ranked, (absence, None)], key=lambda each: -each[0])


def _odds(chances: Array) -> Array:
    return np.column_stack([np.ones(len(chances)), logit(chances.clip(1e-4, 1 - 1e-4))])
