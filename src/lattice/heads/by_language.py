"""Sends each query to the embedder that can read it.

The choice depends on the query and the training set alone, and never on the query's neighbours.
"""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from lattice.contracts.heads import Guess, Query, TrainingSet
from lattice.heads.encoder import Encoder
from lattice.heads.head_cache import HeadCache
from lattice.heads.language import is_english_vocabulary, is_foreign
from lattice.heads.text_features import spelled_out
from lattice.lir.errors import ConfigError

_ROUTED_KINDS = ("label", "labels", "choice")
_SAMPLED_EXAMPLES, _FOREIGN_SHARE = 40, 0.15
_RETRY_SECONDS = 600


class HeadsByLanguage:
    """The heads over the configured embedder and, from its first use, a multilingual one."""

    def __init__(self, main: HeadCache, open_multilingual: Callable[[], HeadCache] | None) -> None:
        self.main = main
        self._rank = main.encoder.rank
        self._is_english = is_english_vocabulary(self._rank)
        self._open_multilingual = open_multilingual
        self._multilingual: HeadCache | None = None
        self._opening = threading.Lock()
        self._retry_at = 0.0
        self._foreign_sets: dict[str, bool] = {}
        main.text_features.encoder_for = self._encoder_for

    def prepare(self, training_set: TrainingSet) -> None:
        """Fit the head that most queries will need."""
        self.for_examples(training_set).head(training_set)

    def for_examples(self, training_set: TrainingSet) -> HeadCache:
        """Return the heads over the embedder that reads the examples."""
        is_taught_foreign = self._is_routed(training_set) and self._is_foreign_set(training_set)
        return (is_taught_foreign and self.multilingual()) or self.main

    def is_unlike_examples(self, training_set: TrainingSet, text: str) -> bool:
        """Tell whether the examples are in English and this text is not."""
        is_english = self._is_routed(training_set) and not self._is_foreign_set(training_set)
        return is_english and is_foreign(text, self._rank)

    def guess(self, training_set: TrainingSet, queries: list[Query]) -> list[Guess]:
        if not self._is_routed(training_set):
            return self.main.guess(training_set, queries)
        if self._is_foreign_set(training_set):
            return (self.multilingual() or self.main).guess(training_set, queries)
        flags = [is_foreign(each.text, self._rank) for each in queries]
        english = [each for each, flag in zip(queries, flags, strict=True) if not flag]
        foreign = [each for each, flag in zip(queries, flags, strict=True) if flag]
        guesses = (
            iter(self.main.guess(training_set, english) if english else ()),
            iter(self._guess_foreign(training_set, foreign) if foreign else ()),
        )
        return [next(guesses[flag]) for flag in flags]

    def multilingual(self) -> HeadCache | None:
        """Open the multilingual embedder. If that fails, warn, and do without it for a while."""
        with self._opening:
            is_due = not self._multilingual and time.monotonic() >= self._retry_at
            if is_due and self._open_multilingual:
                try:
                    self._multilingual = self._open_multilingual()
                except ConfigError as error:
                    self._retry_at = time.monotonic() + _RETRY_SECONDS
                    logging.getLogger("lattice").warning(
                        "Text in other languages than English may be unsure: %s", error
                    )
            return self._multilingual

    def stop(self) -> None:
        for heads in filter(None, (self.main, self._multilingual)):
            heads.encoder.stop()

    def _guess_foreign(self, training_set: TrainingSet, queries: list[Query]) -> list[Guess]:
        if heads := self.multilingual():
            if training_set.unlabelled:  # They are English, and slow for this embedder to read.
                training_set = replace(training_set, key=f"{training_set.key}+bare", unlabelled=())
            return heads.guess(training_set, queries)
        # English examples say nothing of how often the head is right on these.
        guesses = self.main.guess(training_set, queries)
        return [
            replace(each, confidence=0.0, ranked=[[name, 0.0] for name, _ in each.ranked])
            for each in guesses
        ]

    def _encoder_for(self, text: str) -> Encoder | None:
        is_readable = not (self._is_english and is_foreign(text, self._rank))
        heads = self.main if is_readable else self.multilingual()
        return heads.encoder if heads else None

    def _is_routed(self, training_set: TrainingSet) -> bool:
        return self._is_english and training_set.kind in _ROUTED_KINDS

    def _is_foreign_set(self, training_set: TrainingSet) -> bool:
        """Tell whether many examples are foreign, or with none, the labels or unlabelled texts."""
        if training_set.key not in self._foreign_sets:
            examples = [each.text for each in training_set.examples]
            labels = (f"{spelled_out(e.name).lower()} {e.description}" for e in training_set.labels)
            sources = [examples] if examples else [[" ".join(labels)], training_set.unlabelled]
            self._foreign_sets[training_set.key] = any(map(self._are_foreign, sources))
        return self._foreign_sets[training_set.key]

    def _are_foreign(self, texts: Sequence[str]) -> bool:
        sample = texts[:: len(texts) // _SAMPLED_EXAMPLES or 1]
        count = sum(is_foreign(text, self._rank) for text in sample)
        return count > 0 and count >= _FOREIGN_SHARE * len(sample)
