"""The field ranker: the head that reads each value and each list of a document."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import cast

import numpy as np
from scipy import sparse

from lattice.contracts.heads import Guess, Query, TrainingExample, TrainingSet
from lattice.heads.arrays import Array, Arrays, rounded
from lattice.heads.fields.candidates import Document
from lattice.heads.fields.line_items import ItemReader
from lattice.heads.fields.translation import EncoderFor, Translator
from lattice.heads.fields.values import Page, Reading, ValueRanker
from lattice.heads.text_features import terms
from lattice.lir.values import Json
from lattice.text.field_roles import FieldSpec, specs_of
from lattice.text.quoted_fields import EACH

_MOST_CHARACTERS = 600_000
_NEAREST = 10
_PLAIN = 0.9
"""A field that is this likely to have been found needs no caption translated."""


class FieldRanker:
    """Ranks each field's candidates. With empty `arrays` it has had no examples."""

    def __init__(self, training_set: TrainingSet, arrays: Arrays, encoder_for: EncoderFor) -> None:
        self._locale = training_set.locale
        self._values: dict[str, ValueRanker] = {}
        self._lists: dict[str, ItemReader] = {}
        for at, (name, specs) in enumerate(_units(training_set).items()):
            own = {k.partition(":")[2]: v for k, v in arrays.items() if k.startswith(f"{at}:")}
            if name.endswith(EACH):
                self._lists[name] = ItemReader(specs, own)
            else:
                self._values[name] = ValueRanker(specs[0], training_set.instruction, own)
        self._is_taught = bool(arrays)
        self._places = list(_chosen(training_set))
        self._terms = _unit_terms([training_set.examples[at].text for at in self._places])
        self._translator = Translator(encoder_for, [each.target for each in self._values.values()])

    @staticmethod
    def fit(training_set: TrainingSet, raise_if_stopped: Callable[[], None]) -> Arrays:
        """Fit every field. `accuracy` is the share of examples that trial fits got wholly right."""
        examples = list(_chosen(training_set).values())
        pages = [Page.of(Document(each.text, training_set.locale)) for each in examples]
        arrays: Arrays = {}
        is_right = np.ones(len(examples), bool)
        for at, (name, specs) in enumerate(_units(training_set).items()):
            paths = {each.path for each in specs}
            spans = [[s for s in cast(list[Json], e.answer) if s[0] in paths] for e in examples]
            if name.endswith(EACH):
                documents = [each.document for each in pages]
                own, rights = ItemReader.fit(specs, list(zip(documents, spans, strict=True)))
            else:
                written = [
                    (page, page.document.text[found[0][1] : found[0][2]] if found else None)
                    for page, found in zip(pages, spans, strict=True)
                ]
                instruction = training_set.instruction
                own, rights = ValueRanker.fit(specs[0], instruction, written, raise_if_stopped)
            arrays |= {f"{at}:{key}": each for key, each in own.items()}
            is_right &= np.array(rights, bool)
        return arrays | {"accuracy": np.array(is_right.mean() if examples else 0.0)}

    def guess(self, queries: Sequence[Query]) -> list[Guess]:
        return [self._guess(each.text) for each in queries]

    def _guess(self, text: str) -> Guess:
        page = Page.of(Document(text, self._locale))
        found = self._read(page)
        if not self._is_taught and (lacking := self._not_found(page, found)):
            found |= dict(self._translated(page, lacking, found))
        best = [each[0] for each in found.values()]
        cosines = (self._terms @ _unit_terms([text]).T).toarray().ravel()
        return Guess(
            [span for each in best for span in each.spans],
            round(math.prod(each.probability for each in best), 5),
            nearest=[self._places[at] for at in np.argsort(-cosines, kind="stable")[:_NEAREST]],
            familiarity=rounded(cosines.max(initial=0).clip(max=1)),
            readings={
                name: [[round(float(chance), 6), spans] for chance, spans in each]
                for name, each in found.items()
            },
        )

    def _read(self, page: Page) -> dict[str, list[Reading]]:
        found = {name: each.readings(page) for name, each in self._values.items()}
        found |= {name: each.readings(page.document) for name, each in self._lists.items()}
        return {name: each for name, each in found.items() if each}

    def _not_found(self, page: Page, found: dict[str, list[Reading]]) -> list[str]:
        """Return the values that were not found, and may stand under words that are not known."""
        return [
            name
            for name, ranker in self._values.items()
            if ranker.target.role in ("own", "total", "named")
            and not (ranker.target.is_known and page.document.is_understood)
            and sum(each.probability for each in found.get(name, ()) if each.spans) < _PLAIN
        ]

    def _translated(
        self, page: Page, names: list[str], found: dict[str, list[Reading]]
    ) -> Iterator[tuple[str, list[Reading]]]:
        """Read these values again with translated captions.

        Translations are rough, so they count only where they bear out the candidate that was
        already the likeliest, or where there was none.
        """
        meaning_of = self._translator.for_document(page.document)
        page = Page.of(Document(page.document.text, self._locale, meaning_of))
        for name in names:
            before = next((each for each in found.get(name, ()) if each.spans), None)
            after = self._values[name].readings(page)
            if after and after[0].spans and (before is None or before.spans == after[0].spans):
                yield name, after


def _units(training_set: TrainingSet) -> dict[str, list[FieldSpec]]:
    """Return what is read as one: each value by its path, and each list's fields by `path[*]`."""
    specs = [e for e in specs_of(training_set.schema or {}) if e.path in training_set.fields]
    units = groupby(specs, lambda each: "".join(each.path.partition(EACH)[:2]))
    return {name: list(each) for name, each in units}


def _chosen(training_set: TrainingSet) -> dict[int, TrainingExample]:
    """Return as many examples as fit the limit, by place: people's first, and the newest first."""
    chosen, seen, room = {}, set(), _MOST_CHARACTERS
    ordered = sorted(enumerate(training_set.examples), key=lambda e: (e[1].by_model, -e[0]))
    for place, example in ordered:
        if example.text not in seen and len(example.text) <= room:
            chosen[place] = example
            seen.add(example.text)
            room -= len(example.text)
    return chosen


def _unit_terms(texts: list[str]) -> sparse.csr_array:
    rows = terms(texts)
    counts: Array = np.diff(rows.indptr)
    rows.data /= np.sqrt(np.repeat(counts, counts))
    return rows
