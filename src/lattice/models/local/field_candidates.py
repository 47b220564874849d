"""Decides which of the values that a model offers for an object's fields to keep.

Asked for a field that the text lacks, a small model seldom says null. It makes a value up, or
repeats the value of another field. Both leave traces, and an optional field that shows them is
left out. A required field is always kept, but a made-up one has almost no confidence.
"""

from dataclasses import dataclass

from lattice.contracts.models import MADE_UP_CONFIDENCE
from lattice.lir.values import Json
from lattice.text.quoting import Span, overlaps

IF_STRUCK_OUT = 0.92
"""The chance that a field is absent, where the model tried to fill it and could not."""

_SURE_WITHOUT_EVIDENCE = 0.85
_STRONG = 0.5


@dataclass(frozen=True, slots=True)
class FieldCandidate:
    """A value that the model offered for a field, with the evidence for it."""

    value: Json
    written: bytes
    """The value as it stands in the model's reply."""
    spans: list[Span]
    """The parts of the source that it uses."""
    confidence: float
    support: float
    needed: bool
    grounded: bool
    """False for a free string or number that the source does not show."""

    @property
    def strength(self) -> float:
        return self.confidence * self.support

    @property
    def is_made_up(self) -> bool:
        return not self.grounded and self.confidence < _SURE_WITHOUT_EVIDENCE

    @property
    def chance(self) -> float:
        """Return the chance that the value is right."""
        return MADE_UP_CONFIDENCE if self.is_made_up else self.confidence

    @property
    def span(self) -> Span | None:
        """Return where the value stands. Lists and objects use many spans, and compete for none."""
        return self.spans[0] if self.spans and not isinstance(self.value, list | dict) else None


class FieldCandidates:
    """The values offered so far for one object's fields."""

    def __init__(self) -> None:
        self.kept: dict[str, FieldCandidate] = {}
        self._absent: dict[str, float] = {}
        self._contested: dict[str, float] = {}
        self._waiting: list[str] = []
        self._reconsidered: set[str] = set()

    def confidence_in(self, name: str) -> float:
        """Return the chance that a field which was tried is right, be it a value or its absence."""
        if name in self.kept:
            return min(self.kept[name].chance, self._contested.get(name, 1.0))
        return self._absent.get(name, IF_STRUCK_OUT)

    def spans(self) -> list[Span]:
        return [span for claim in self.kept.values() for span in claim.spans]

    def to_reconsider(self) -> str | None:
        """Return a field to ask for again, now that part of its value has gone to another."""
        return self._waiting.pop() if self._waiting else None

    def add(self, name: str, claim: FieldCandidate) -> None:
        if not claim.needed and claim.value in (None, [], {}):
            self._absent[name] = claim.confidence
            return
        rivals = {
            other: kept
            for other, kept in self.kept.items()
            if claim.span and kept.span and overlaps(claim.span, [kept.span])
        }
        for other, rival in rivals.items():
            if rival.span == claim.span and not (rival.needed and claim.needed):
                strengths = rival.strength, claim.strength
                share = max(strengths) / (sum(strengths) or 1)
                self._contested |= {name: share, other: share}
        if not (claim.needed or name in self._reconsidered or _stands(claim, [*rivals.values()])):
            return
        for other, rival in rivals.items():
            if rival.span == claim.span:
                if not rival.needed:
                    del self.kept[other]
            elif _inside(claim.span, rival.span) and other not in self._reconsidered:
                del self.kept[other]
                self._reconsidered.add(other)
                self._waiting.append(other)
        self.kept[name] = claim


def _stands(claim: FieldCandidate, rivals: list[FieldCandidate]) -> bool:
    return not claim.is_made_up and all(
        not rival.needed and claim.strength > rival.strength
        if rival.span == claim.span
        else claim.strength >= _STRONG
        for rival in rivals
    )


def _inside(inner: Span | None, outer: Span | None) -> bool:
    return bool(inner and outer and outer[0] <= inner[0] and inner[1] <= outer[1])
