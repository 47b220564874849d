"""The heads' constants that were chosen from data, as opposed to limits of size and time.

`python -m benchmarks.fit_constants` fits the means of `LABEL_RIGHT`, which has the last word on a
label's confidence, and shows what all the classifier's constants give. The others were set by hand,
on train rows. Raise `HEADS_VERSION` after changing one.
"""

from collections.abc import Sequence
from typing import NamedTuple


class Prior(NamedTuple):
    """The usual value of each weight, and its standard deviation from one task to the next."""

    means: Sequence[float]
    spreads: Sequence[float]


# Kernel ridge regression.
MIDDLE_LAYER_WEIGHT, WORDS_WEIGHT = 0.5, 0.12
"""The kernel's weights of the middle layer and of TF-IDF. The embedding's is 1."""
NOISE, MODEL_NOISE = 0.06, 0.4
"""The regularisation of an example that a person labelled, and of one that a model did."""

# One label.
WHICH_LABEL = Prior((0.5, 2.4, 3.5, 2.8), (1.5, 0.5, 2.5, 1.5))
"""The weights of a label's score, the log of that, its nearest example and its name."""

TELLING_FIT, TELLING_STEEPNESS = 0.6, 8.0
"""A passage's weight in a long text is a logistic function of its relative fit, around this."""
LABEL_RIGHT = Prior(
    (-0.64, 0.76, 0.02, 1.45, 0.45, -0.05, 2.69, -0.61, 0.26, 1.24, -5.18, -0.25),
    (0.3, 0.1, 0.3, 0.5, 0, 0, 0, 0, 0, 0.3, 0, 0),
)
"""The weights of `classifier.RIGHT_FEATURES`, for the chance that the likeliest label is right."""
HARMLESS_IMBALANCE, IMBALANCE_WEIGHT = 0.1, 3.0
"""The gap between two labels' shares of the examples that is ignored; the weight of the rest."""
ENOUGH_EXAMPLES = 10
"""A label with this many examples is not scarce, however many the others have."""
NAME_LEAD_WEIGHT = 10.0
"""The log odds of one label over another, for each unit of cosine by which its name is nearer."""

# Teaching.
SCORE_TEMPERATURE = 0.05
"""The temperature of the softmax that turns a regression's scores into rough shares."""
SLIP_LEAD = 0.55
"""An example is a likely slip if, when it is left out, another label scores this much more."""


# Self-training on unlabelled rows.
def fewest_unlabelled(labels: int) -> int:
    """Return the number of rows below which they do harm."""
    return max(200, 12 * labels)


LEAST_AGREEMENT = 0.56
"""The kappa between neighbours' labels below which the labels are not clusters."""
DOMINANT_SHARE = 0.35
"""A label that is given to more of the rows than this dominates them."""
BALANCING, OWN_SHARE = 0.5, 0.35
"""How far the labels' totals are pulled towards equal, and what smoothing leaves a row."""
SUREST_SHARES = (0.4, 0.57, 0.73, 0.9)
"""In each round, the share of a label's rows that are taken to have it."""
EXAMPLE_WEIGHT = 3.3
"""The weight of an example among the unlabelled rows, before it is fitted exactly."""
SUPERVISED_WEIGHT = 0.5
"""The weight of the log of the examples' own chances, beside the self-trained scores."""
OVERRULED_CONFIDENCE = 0.5
"""The most confidence in a label that the examples alone would not have given."""

# The probe.
TOPIC_ERROR = 0.6
"""A probe is tried once the embedding head's error is this share of a random guess's."""
JUDGEMENT_ERROR = 0.08
"""For labels that are degrees or opposites, it is tried from this error."""
PROBE_GAIN = 0.95
"""A probe is kept if its Brier score is below this share of the embedding head's."""
PROBE_NOISE = 1.0
PROBE_WEIGHTS = Prior((3.6, 0.3, 0.25), (1.2, 0.15, 0.2))
"""The weights of a label's score from the state, from the model, and from the embedding head."""

# Out of scope.
USUAL_GAP, LEAST_GAP = 0.28, 0.15
"""How much better than background texts the examples fit. It is the unit of the relative fit."""
USUAL_THRESHOLD, THRESHOLD_RANGE, SHARE_BELOW = 0.22, (0.25, 0.5), 0.045
"""The threshold with no examples, its limits with many, and the share of them that it may cut."""
OUTLIER_THRESHOLD = 0.12
"""The relative fit below which a head with no `otherwise` takes a text for an outlier."""
PRIOR_EXAMPLES = 3
"""The usual values count as much as this many examples."""
STEEPNESS, LIKE_OTHERWISE = (3.5, 9.5), 3.0
"""The weight of the relative fit, with no examples and with many; of likeness to `otherwise`."""
OUT_OF_SCOPE_SPREADS = (0.5, 2.0, 2.0)

# Several labels.
LABEL_APPLIES = Prior((-2.6, -1.0, 10.0, -1.0, 5.0, 5.5, 7.5), (1.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.5))
"""The weights of a constant, and then of each of the multi-label head's features."""

# A choice among options.
WHICH_OPTION, ANY_OPTION, NONE_LEVEL = (14.0, 3.0, 6.0), (12.0, 1.0, 5.0), 4.4
"""The weights of an option's features: in choosing among options, and against choosing none."""
RECURRING_ID = Prior((4.0,), (3.0,))
LIKE_NONE = Prior((0.0, 2.0), (3.0, 2.0))
LOOKALIKE_SHARE = 0.6
"""The share of its chance by meaning that is left to an option whose name is only partly there."""

# Spans.
SPANS_RIGHT = Prior((-0.7, 0.8), (1.0, 0.3))
"""The weights of a constant, and of the log odds that the CRF gives its answer."""
CUE_WEIGHT, STATE_WEIGHT = 0.8, 2.0
"""The scale of a word's sparse features, and of its hidden states."""
CRF_PENALTY, CRF_MARGIN = 0.1, 2.0
"""The L2 penalty, and how much the right tag must win by in training."""

# Fields of documents.
CANDIDATE_PENALTY, EVIDENCE_PENALTY = 1.0, 30.0
"""The L2 penalty on a cue's weight, and on a change to the weight of the built-in evidence."""
WEIGHT_OF_ABSENCE = 0.1
"""How much an example counts once its right candidates are taken out."""
READING_RIGHT = Prior((0.0, 0.9), (0.7, 0.25))
"""The weights of a constant, and of the log odds that the softmax gives a value."""
