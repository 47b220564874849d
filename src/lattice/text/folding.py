"""Folds a text so that two which look alike to a reader compare as equal."""

import re
import unicodedata

from lattice.text.visible import Rewritten, Span, visible
from lattice.util.patterns import lazy_pattern

UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff"
"""Thai, Lao, Burmese, Khmer, Chinese and Japanese put no space between words."""

_LINE_BREAK = r"[^\S\n]{0,80}+\n\s*+(?:>[> ]*+\s*+)*+"
_FOLDABLE = lazy_pattern(
    # White space, with the marks of a quoted reply.
    rf"{_LINE_BREAK}|\s{{2,}}+|[^\S ]"
    # A letter and its accents, or any other character that may have a plainer form.
    r"|[^\s][\u0300-\u036f\u3099\u309a\uff9e\uff9f\u1160-\u11ff]+|[^\x00-\x7f]"
)
_HYPHENATION = lazy_pattern(rf"(?<=[^\W\d])-{_LINE_BREAK}(?=[^\W\d])")
_WRAP = lazy_pattern(rf"(?<=[{UNSPACED}]){_LINE_BREAK}(?=[{UNSPACED}])")
_REPLY_MARKS = lazy_pattern(r"(?<=\n)[^\S\n]*+>[> ]*")
_LIGATURE = lazy_pattern(r"[\ufb00-\ufb06]")
_LOOKALIKES = str.maketrans(
    {each: kin[0] for kin in ("'’‘ʼ", '"“”„«»', "-‐‑‒–—−") for each in kin}
    | dict.fromkeys("\u0640\u200c\u200d\ufe0f", "")
)
_ASCII_LOWER = str.maketrans({chr(code): chr(code).lower() for code in range(128)})


class Folded:
    """A text in one case, spacing and typography, with a way back to the original's offsets."""

    def __init__(self, text: str, hyphen: str | None = None) -> None:
        """`hyphen` replaces a hyphen and the line break after it, inside a word."""
        self._steps = [visible(text)]
        if hyphen is not None:
            self._then(_HYPHENATION, hyphen)
        self._then(_WRAP, "")
        self._steps.append(Rewritten(self._steps[-1].text, _FOLDABLE, _fold))
        self.text = self._steps[-1].text.translate(_ASCII_LOWER)

    def _then(self, pattern: re.Pattern[str], replacement: str) -> None:
        self._steps.append(Rewritten(self._steps[-1].text, pattern, lambda _: replacement))

    def original(self, span: Span) -> Span:
        for step in reversed(self._steps):
            span = step.original(span)
        return span


def foldings(text: str) -> list[Folded]:
    """Return the text folded in each way that a reader may join its broken words."""
    hyphens = (None, "", "-") if _HYPHENATION.search(text) else (None,)
    return [Folded(text, hyphen) for hyphen in hyphens]


def as_seen(original: str, copy: str) -> str:
    """Return the words that were copied, without markup or the breaks that the copy mended."""
    text = _WRAP.sub("", _REPLY_MARKS.sub("", visible(original).text))
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    wanted = Folded(copy.strip()).text
    ways = (text, _HYPHENATION.sub("", text), _HYPHENATION.sub("-", text))
    return next((way for way in ways if Folded(way).text == wanted), text)


def _fold(piece: str) -> str:
    if piece[0].isspace():
        return " "
    if unicodedata.category(piece[0]) == "No":  # "10²" is not "102".
        return piece
    return unicodedata.normalize("NFKC", piece).casefold().translate(_LOOKALIKES)
