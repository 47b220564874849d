"""Turns the words found on pages into text, for PDFs and OCR alike.

Words come in any order, each with its place. They are grouped into rows and cells, columns of prose
are put one after another, and a table's cells are given their columns. Each row becomes a line with
` | ` between its cells, so that a quantity of 4 beside a price of 280.00 is never `4 280.00`, and
money paid out does not read like money paid in.
"""

from lattice.documents.layout.pages import PageWords, Transcript
from lattice.documents.layout.pieces import Piece, VerticalRule

__all__ = ["PageWords", "Piece", "Transcript", "VerticalRule"]
