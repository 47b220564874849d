"""What `lattice tune` decided about one LLM node."""

from pydantic import Field

from lattice.lir.base import Frozen

ALWAYS = 2.0
"""A threshold that no confidence reaches."""


class Mark(Frozen):
    """A quantile: `rows_below` of the calibration rows had less than `value`."""

    value: float = Field(allow_inf_nan=False)
    rows_below: int = Field(ge=0)


class Usual(Frozen):
    """The head's scores on the calibration rows, with which a batch is compared to detect drift."""

    rows: int = Field(ge=1)
    familiarity: tuple[Mark, ...]
    confidence: tuple[Mark, ...]


class Tuning(Frozen):
    """The thresholds that `lattice tune` chose for a node. They never add a model to it."""

    head: bool = True
    """Whether the learned tier is asked."""
    answer_from: float = Field(default=0.0, ge=0, le=ALWAYS)
    """From this confidence the head answers. Below it, a model is asked if there is one."""
    otherwise_weight: float = Field(default=1.0, gt=0, allow_inf_nan=False)
    """Multiplies the odds that no label fits."""
    shortlist: int = Field(default=0, ge=0)
    """A model chooses among this many of the head's likeliest answers. 0 offers all."""
    unused: tuple[str, ...] = ()
    """Model classes that are passed over, unless nothing else gives a valid answer."""
    escalate_below: float = Field(default=0.0, ge=0, le=ALWAYS)
    """Below this confidence a model's answer is escalated. With nowhere to go, it stands."""
    accept_from: float = Field(default=0.0, ge=0, le=ALWAYS)
    """A head's answer below this confidence ends `unsure`. Nothing more is asked."""
    accept_models_from: float = Field(default=0.0, ge=0, le=ALWAYS)
    """The same for a model's answer."""
    usual: Usual | None = None
    setup: str = ""
    """A hash of the embedder and models that it was measured with."""

    @property
    def has_threshold(self) -> bool:
        """Tell whether tuning decides which answers are unsure, in place of the default."""
        return bool(self.accept_from or self.accept_models_from)

    @property
    def needs_confidence(self) -> bool:
        """Say whether any threshold depends on the confidence of a model's answer."""
        return any(0 < each <= 1 for each in (self.escalate_below, self.accept_models_from))
