"""What `lattice tune` decided about one LLM node."""

from pydantic import Field

from lattice.lir.base import Frozen


class Tuning(Frozen):
    """It only ever takes calls away, so the untuned worst case still holds."""

    head: bool = True
    """Whether the learned tier is asked."""
    answer_from: float = Field(default=0.0, ge=0)
    """From this confidence the head answers. Below it, a model is asked if there is one."""
    otherwise_weight: float = Field(default=1.0, gt=0)
    """Multiplies the odds that no label fits."""
    shortlist: int = Field(default=0, ge=0)
    """A model chooses among this many of the head's likeliest answers. 0 offers all."""
    unused: tuple[str, ...] = ()
    """Model classes that are never called when the head has an answer."""
    accept_from: float = Field(default=0.0, ge=0)
    """A head's answer below this confidence is `unsure`."""
    accept_models_from: float = Field(default=0.0, ge=0)
    """The same for a model's answer. Above 1, every one is."""
