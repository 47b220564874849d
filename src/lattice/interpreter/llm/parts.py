"""The parts of a node's input, and how far one model has got with each.

Without `split` there is just one.
"""

from dataclasses import dataclass, field

from lattice.interpreter.llm import splitting
from lattice.interpreter.llm.forms import Form
from lattice.interpreter.llm.shapes import ConvertedReply
from lattice.lir import bounds
from lattice.lir.schema import Violation
from lattice.lir.values import Json, Path
from lattice.text.quoting import SourceText

_PACKET_WORDING_BYTES = 300


@dataclass(slots=True)
class Part:
    """A piece of the input, with one model's draft for it and the attempts spent on it."""

    source: SourceText
    draft: Json = None
    reading: ConvertedReply | None = None
    problems: list[Violation] = field(default_factory=list)
    gaps: tuple[Path, ...] = ()
    """What a draft from the head still lacks."""
    needs_call: bool = True
    """The model is still to be asked about it, or asked again."""
    confidence: float | None = None
    field_confidences: dict[str, float] = field(default_factory=dict)
    calls: int = 0
    retries: int = 0
    repairs: int = 0
    packet_bytes: int = bounds.PACKET_BYTES - _PACKET_WORDING_BYTES
    taken: int | None = None
    """The size of the last request that the model answered."""
    limit: int | None = None
    """The most bytes to send, once a longer request has proved too long."""
    is_stuck: bool = False
    """A repair changed nothing, and the model is deterministic, so another would not either."""
    misread: tuple[Path, ...] = ()
    """The numbers that the next repair reads again. See `sums`."""


def parts_of(form: Form[Json]) -> list[Part]:
    whole = form.source
    texts = splitting.cut(whole.text, bounds.PART_BYTES) if bounds.is_split(form.node) else ()
    return [Part(whole.part(text)) for text in texts] or [Part(whole)]
