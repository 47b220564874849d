"""Text as a reader sees it, with a way back to the offsets of the text as it is stored."""

import html
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import TypeAlias

from lattice.util.patterns import lazy_pattern

Span: TypeAlias = tuple[int, int]

DOUBT = "[?]"
"""Follows a figure that OCR was unsure of, as it does in any transcript."""

# That mark; HTML's character references; soft hyphens, zero-width characters and direction marks.
# The joiners U+200C and U+200D stay, since they change how Persian and emoji look.
_MARKUP = lazy_pattern(
    rf"(?<=\S){re.escape(DOUBT)}"
    r"|&(?:[A-Za-z][A-Za-z0-9]{1,10}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});"
    r"|[\u00ad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
)


class Rewritten:
    """A text in which each match of a pattern is replaced."""

    def __init__(
        self, original: str, pattern: re.Pattern[str], replacement: Callable[[str], str]
    ) -> None:
        self._edits: list[tuple[int, int, int, int]] = [(0, 0, 0, 0)]
        """The start and end of each replacement, then those of what it replaced."""
        self._replacement = replacement
        self.text = pattern.sub(self._replace, original)

    def _replace(self, found: re.Match[str]) -> str:
        new = self._replacement(found[0])
        if new != found[0] and not len(new) == len(found[0]) == 1:
            _, end, _, old_end = self._edits[-1]
            start = end + found.start() - old_end
            self._edits.append((start, start + len(new), *found.span()))
        return new

    def original(self, span: Span) -> Span:
        """Return the span of the original text that this span came from."""
        if len(self._edits) == 1:
            return span
        return self._source_of(span[0])[0], self._source_of(span[1] - 1)[1]

    def rewritten(self, span: Span) -> Span | None:
        """Return where a span of the original went, or None if it cuts through a replacement."""
        offsets = []
        for at in span:
            index = bisect_left(self._edits, at, lo=1, key=lambda edit: edit[2]) - 1
            _, end, _, old_end = self._edits[index]
            if at < old_end:
                return None
            offsets.append(end + at - old_end)
        return offsets[0], offsets[1]

    def _source_of(self, at: int) -> Span:
        index = bisect_right(self._edits, at, key=lambda edit: edit[0]) - 1
        _, end, old_start, old_end = self._edits[index]
        return (old_start, old_end) if at < end else (old_end + at - end, old_end + at - end + 1)


def visible(text: str) -> Rewritten:
    """Decode HTML's character references, and drop marks of doubt and what takes no room."""
    return Rewritten(text, _MARKUP, _shown)


def _shown(markup: str) -> str:
    if markup == DOUBT:
        return ""
    character = html.unescape(markup)
    if len(character) > 2:  # As in "AT&T;", which is no reference.
        return markup
    return "" if _MARKUP.match(character) else character
