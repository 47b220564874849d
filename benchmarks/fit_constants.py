"""Fits the weights in `lattice/heads/constants.py` that give heads their confidence.

    python -m benchmarks.fit_constants DATA [--check FOLDER ...]

It reads `train` rows alone. Each data set is cut into many small tasks, with few labels or many,
and from no examples to 25 a label. A task is asked its own rows, the same rows inside long emails,
and some rows that no label fits. `--check` names data sets that are scored but not fitted on.
"""

import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import special

from benchmarks.common import parser_for, read_rows, table
from lattice.contracts.heads import TrainingExample, TrainingSet
from lattice.heads import DEFAULT_EMBEDDER
from lattice.heads.calibration import fit_odds
from lattice.heads.classifier import RIGHT_FEATURES, Classifier
from lattice.heads.constants import LABEL_RIGHT, Prior
from lattice.heads.disk_cache import DiskCache
from lattice.heads.head_cache import HeadCache
from lattice.heads.text_features import TextFeatures
from lattice.heads.training_set import names_of
from lattice.lir.ladder import DEFAULT_MIN_CONFIDENCE
from lattice.lir.nodes import Label

SETS = {"banking77": 5000, "clinc150": 7000, "goemotions": 2500, "xsid_en": 250}
"""How many rows of each are read."""
LABEL_COUNTS, EXAMPLES_A_LABEL, DRAWS = (2, 4, 7, 20, 77), (0, 1, 3, 10, 25), 4
ASKED, EMAILS, UNFITTING = 80, 12, 4
OPENINGS = ("Hello team,\n\nI hope you had a good weekend. ", "Dear Sir or Madam,\n\n", "Hi. ")
CLOSINGS = (
    "Kind regards,\nAccounts Office | Harbour Logistics\nPhone 020 7946 0000",
    "Thanks in advance. I have been a customer for many years.\nSent from my phone",
    "This email is confidential. If it reached you in error, please tell us and delete it.",
)

Pairs = list[tuple[str, str | None]]


class Answers(NamedTuple):
    """A head's answers to one kind of row of one task."""

    name: str
    kind: str
    features: np.ndarray
    is_right: np.ndarray


class KeptFeatures(TextFeatures):
    """Embeds each text once, since the tasks share their rows."""

    def __init__(self, embedder: str, cache: Path) -> None:
        super().__init__(HeadCache(embedder, Path(), None, "", 1).encoder, DiskCache(cache))
        self._kept: dict[str, np.ndarray] = {}

    def vectors(self, texts):
        new = [text for text in dict.fromkeys(texts) if text not in self._kept]
        self._kept.update(zip(new, super().vectors(new), strict=True))
        return np.array([self._kept[text] for text in texts])

    def cached_vectors(self, texts, topic):
        return self.vectors(texts)


def pairs_of(folder: Path, most: int) -> Pairs:
    rows = read_rows(folder / "train.jsonl")
    return [(row["input"]["text"], row["expected"]["label"]) for row in rows][:most]


def email(text: str, asides: list[str]) -> str:
    """Put a request among greetings, remarks on other matters and a signature."""
    chance = random.Random(text)
    body = [*chance.sample(asides, chance.choice([0, 1, 3, 6])), text[0].upper() + text[1:]]
    sentences = [each if each[-1] in ".?!" else f"{each}." for each in body]
    chance.shuffle(sentences)
    closing = "\n\n".join(chance.sample(CLOSINGS, 2))
    return f"{chance.choice(OPENINGS)}{' '.join(sentences)}\n\n{closing}"


def tasks_of(pairs: Pairs) -> Iterator[tuple[TrainingSet, Pairs, list[str]]]:
    """Yield a training set, other rows with its labels, and texts with other labels."""
    labels = sorted({label for _, label in pairs} - {"oos"})
    places = {pair: at for at, pair in enumerate(pairs)}
    for count in sorted({min(each, len(labels)) for each in LABEL_COUNTS}):
        for each in EXAMPLES_A_LABEL:
            for seed in range(DRAWS):
                chance = random.Random(f"{count} {each} {seed}")
                chosen, seen = chance.sample(labels, count), Counter()
                examples, rest = [], []
                for text, label in chance.sample(pairs, len(pairs)):
                    seen[label] += 1
                    if label in chosen:
                        (examples if seen[label] <= each else rest).append((text, label))
                others = [text for text, label in pairs if label not in chosen]
                otherwise = "other" if seed == 3 else None
                named = tuple(Label(name=name) for name in (*chosen, otherwise) if name)
                taught = [TrainingExample(*pair) for pair in examples]
                rest.sort(key=places.get)  # So that tasks share their emails.
                rest = rest[: max(ASKED, 6 * count)]
                yield TrainingSet("", "label", taught, named, otherwise), rest, others


def answers_of(name: str, pairs: Pairs, asides: list[str], features: TextFeatures) -> list[Answers]:
    found = []
    for taught, rest, others in tasks_of(pairs):
        head = Classifier(taught, Classifier.fit(taught, features), features)
        unfitting = others[: UNFITTING * (6 if taught.otherwise else 1)]
        unfitting += [email(text, asides) for text in others[:2]]
        asked = {
            _size_of(taught): rest,
            "in an email": [(email(text, asides), label) for text, label in rest[:EMAILS]],
            "no label fits": [(text, taught.otherwise) for text in unfitting],
        }
        for kind, rows in asked.items():
            if rows:
                verdicts = head.verdicts([text for text, _ in rows])
                said = np.array(names_of(taught))[verdicts.chances.argmax(axis=1)]
                is_right = said == np.array([label for _, label in rows])
                found.append(Answers(name, kind, verdicts.features, is_right))
    return found


def _size_of(taught: TrainingSet) -> str:
    each = len(taught.examples) / len(taught.labels)
    examples = "no examples" if not each else "1 to 3 a label" if each <= 3 else "10 or 25 a label"
    return f"{examples}, {'many' if len(taught.labels) >= 20 else 'few'} labels"


def fit_weights(answers: list[Answers]) -> np.ndarray:
    """Fit one logistic regression, in which every data set counts the same."""
    sizes = Counter()
    for each in answers:
        sizes[each.name] += len(each.is_right)
    counts = [np.full(len(each.is_right), 10_000 / sizes[each.name]) for each in answers]
    flat = Prior([0.0] * len(RIGHT_FEATURES), [3.0] * len(RIGHT_FEATURES))
    features = np.vstack([each.features for each in answers])
    is_right = np.concatenate([each.is_right for each in answers])
    return fit_odds(features, is_right, flat, np.concatenate(counts))


def report(answers: list[Answers], weights: dict[str, np.ndarray]) -> str:
    groups = defaultdict(list)
    for each in answers:
        groups[each.name, each.kind].append(each)
    rows = []
    for key, group in sorted(groups.items()):
        features = np.vstack([each.features for each in group])
        is_right = np.concatenate([each.is_right for each in group])
        rows.append([*key, f"{is_right.mean():.0%}"])
        for each in weights.values():
            is_taken = special.expit(features @ each) >= DEFAULT_MIN_CONFIDENCE
            wrong = (is_taken & ~is_right).sum() / max(is_taken.sum(), 1)
            rows[-1].append(f"{is_taken.mean():.0%}, {wrong:.0%}")
    columns = [f"{name}: complete, and wrong of those" for name in weights]
    return table(["data", "rows", "forced accuracy", *columns], rows)


def main() -> None:
    parser = parser_for(__doc__, data=True)
    parser.add_argument("--check", type=Path, nargs="+", default=[])
    options = parser.parse_args()
    pairs = {name: pairs_of(options.data / name, most) for name, most in SETS.items()}
    pairs |= {folder.name: pairs_of(folder, 1000) for folder in options.check}
    remarks = [text for text, label in pairs["goemotions"] if label == "neutral"][:200]
    with tempfile.TemporaryDirectory() as cache:
        features = KeptFeatures(DEFAULT_EMBEDDER, Path(cache))
        answers = [
            each for name in pairs for each in answers_of(name, pairs[name], remarks, features)
        ]
    fitted = fit_weights([each for each in answers if each.name in SETS])
    print(report(answers, {"now": np.array(LABEL_RIGHT.means), "fitted": fitted}))
    print(f"\nLABEL_RIGHT's means: {tuple(fitted.round(2).tolist())}")


if __name__ == "__main__":
    main()
