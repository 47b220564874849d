"""A word and its place, as a PDF or OCR gives it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import cos, radians, sin
from typing import NamedTuple

from lattice.documents.document import Box


@dataclass(slots=True)
class Piece:
    """A word or a run of words, on a page that is turned about its top left corner to level it.

    Its height is about the size of its font, which is the unit of every distance in the layout.
    """

    text: str
    left: float
    top: float
    right: float
    bottom: float
    angle: float = 0
    """The direction of writing on the page as it is shown, in degrees clockwise."""
    spaced: bool = False
    """A space was written between the piece before and this one."""
    inner_edges: Sequence[float] = ()
    """Of a run of words: where each space begins and ends."""

    def words(self) -> list["Piece"]:
        """Return a piece for each word."""
        edges = [self.left, *self.inner_edges, self.right]
        return [
            replace(
                self,
                text=text,
                left=edges[2 * at],
                right=edges[2 * at + 1],
                spaced=self.spaced or at > 0,
                inner_edges=(),
            )
            for at, text in enumerate(self.text.split(" ") if self.inner_edges else [self.text])
        ]

    def on_page(self) -> Box:
        """Return the rectangle around the word on the page as it is shown."""
        if not self.angle:
            return Box(self.left, self.top, self.right, self.bottom)
        c, s = cos(radians(self.angle)), sin(radians(self.angle))
        corners = [(u, v) for u in (self.left, self.right) for v in (self.top, self.bottom)]
        xs, ys = [u * c - v * s for u, v in corners], [u * s + v * c for u, v in corners]
        return Box(min(xs), min(ys), max(xs), max(ys))


class VerticalRule(NamedTuple):
    """A line drawn down the page, in the frame of the page's main text."""

    x: float
    top: float
    bottom: float


def levelled(x: float, y: float, angle: float) -> tuple[float, float]:
    """Return a point of the page in the frame where writing at this angle is level."""
    c, s = cos(radians(angle)), sin(radians(angle))
    return x * c + y * s, y * c - x * s
