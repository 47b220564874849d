"""Counts what mentions a customer, and keeps a few samples of each kind."""

from collections import Counter
from dataclasses import dataclass, field

_SAMPLES = 10


@dataclass
class Findings:
    """What a search for one customer has found so far."""

    counts: Counter[str] = field(default_factory=Counter)
    """By kind, such as `runs`."""
    samples: dict[str, list[str]] = field(default_factory=dict)
    unfinished: list[str] = field(default_factory=list)
    """The runs, rows and arrivals whose work would be given up."""
    left: list[str] = field(default_factory=list)
    """What cannot be erased, each with the reason."""

    def add(self, kind: str, where: str, mention: str) -> None:
        self.counts[kind] += 1
        if self.counts[kind] <= _SAMPLES:
            self.samples.setdefault(kind, []).append(f"{where}  {mention}".strip())
