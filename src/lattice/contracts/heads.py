"""The learned tier's types: a head's training set, a query to it, and its guess."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from lattice.lir.nodes import Label
from lattice.lir.schema import Schema
from lattice.lir.values import Json

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

FEWEST_TO_TAG = 10
"""With fewer examples than this, a language model that is shown them beats the span tagger."""
MOST_PROBED_LABELS = 12
"""More labels than this are taken for topics, and never get a probe."""
LONG_LIST = 20
"""A choice among more options than this is too long for an embedded model."""
LONG_LIST_RANKED = 25
"""How many options of a long list a guess ranks."""

OnProgress = Callable[[int, int], None]
"""Hears how many texts have been embedded, and how many are to be."""


class TrainingExample(NamedTuple):
    """One text with its right answer, from which a head learns."""

    text: str
    answer: Json
    """By the training set's kind:

    label   a label's name
    labels  a list of names, which may be empty
    choice  the chosen item's id as text, or None
    spans   a list of `[field, start, end]`, as offsets in `text`
    """
    by_model: bool = False
    """A model gave this answer, so it may be wrong."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All that one node's head is fitted on."""

    key: str
    """A hash of all the rest but `prompt`. With the embedder's, it names the fitted head."""
    kind: Literal["label", "labels", "choice", "spans"]
    examples: Sequence[TrainingExample]
    labels: tuple[Label, ...] = ()
    otherwise: str | None = None
    """The label which means that no other fits."""
    fields: tuple[str, ...] = ()
    """The paths to find, such as `city` or `lines[*].amount`."""
    schema: Schema | None = None
    """Where the inputs are documents: the extraction's schema, with its quoted fields marked."""
    instruction: str = ""
    locale: str | None = None
    prompt: str = ""
    """Where a probe could answer: what the language model reads before each text."""
    turns_on_judgement: bool = False
    """The labels' names are degrees, tones or opposites."""
    unlabelled: Sequence[str] = ()
    """Texts with no answer, for a head of the kind `label`."""

    @property
    def examples_key(self) -> str:
        """Return the part of `key` that names the examples, by which the journal knows the head."""
        return self.key.partition("+")[0]


@dataclass(frozen=True, slots=True)
class Query:
    """The text, and any options, that a head is asked about."""

    text: str
    options: tuple[tuple[str, str], ...] = ()
    """For a choice: each item's id, and the item as text."""
    allow_none: bool = False
    items: tuple[Json, ...] = field(default=(), compare=False)
    """The items themselves, whose fields hold their names."""


@dataclass(frozen=True, slots=True)
class Guess:
    """A head's answer and confidence. It is plain JSON throughout, because it is journaled."""

    answer: Json
    """In the form of `TrainingExample.answer`."""
    confidence: float
    """The head's estimate of the chance that the whole answer is right."""
    ranked: list[Json] = field(default_factory=list)
    """`[name, probability]` of the ten likeliest labels or ids, and `otherwise`, best first.

    In a choice, None stands for choosing none. Spans are not ranked.
    """
    nearest: list[int] = field(default_factory=list)
    """Indexes of examples: the nearest of each answer in `ranked`, then other near ones."""
    familiarity: float = 0.0
    """The cosine between the text and the nearest thing that the head was taught."""
    readings: dict[str, list[Json]] | None = None
    """From a document: the likeliest `[probability, spans]` of each value or list, best first.

    A span is `[path, start, end]`, and then the value that it stands for if that is not its text.
    No spans means that the field is absent.
    A field that the head can say nothing about is left out.
    """
    field_confidences: dict[str, float] | None = None
    """From the tagger: the chance that each top-level field is right."""
    min_confidence: float = 0.0
    """Below this the answer is unsure, unless the node sets a threshold of its own.

    It is journaled with the guess, so a run replays by the threshold that it ran under.
    """


class ModelView(NamedTuple):
    """What a language model holds once it has read a prompt and a text, and is about to label."""

    state: "NDArray[np.float16]"
    label_logs: "NDArray[np.float64]"
    """The log probability that it gives each label."""


class StateReader(Protocol):
    """A language model whose hidden state a probe can read."""

    @property
    def name(self) -> str:
        """Return the model's name as it was configured, without loading it."""
        ...

    async def fingerprint(self) -> object:
        """Identify the weights. This may download them, but does not load them."""
        ...

    async def read(self, prompt: str, labels: Sequence[str], text: str) -> ModelView: ...


class Embedder(Protocol):
    """The protocol of anything that turns texts into vectors."""

    @property
    def name(self) -> str:
        """Return the embedder's name as it was configured, without loading it."""
        ...

    @property
    def dimensions(self) -> int:
        """Return the length of a vector.

        This blocks to load the embedder, unless `embed` has run.
        """
        ...

    async def embed(self, texts: Sequence[str]) -> "NDArray[np.float32]":
        """Return a unit vector for each text, however long or empty, whatever its neighbours."""
        ...
