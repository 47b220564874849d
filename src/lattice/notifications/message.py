"""A notification's content, in which what a run brings cannot pass for a link or a mention."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

_LINK_OR_MENTION = re.compile(r":(?=//)|(?<=\bwww)\.|@(?=everyone|here|channel)", re.IGNORECASE)
_DIRECTION_MARKS = re.compile("[\u202a-\u202e\u2066-\u2069]")


class Message(NamedTuple):
    """What one notification says."""

    title: str
    """It is a mail's subject, and holds no text of a run."""
    link: str
    lines: Sequence[str]


def plain_line(text: str, limit: int) -> str:
    """Return a run's text as one short line. `https://` becomes `https[:]//`, and is not linked."""
    text = " ".join(_DIRECTION_MARKS.sub("", text[: 4 * limit]).split())
    text = "".join(each for each in text if unicodedata.category(each) not in ("Cc", "Cs"))
    text = _LINK_OR_MENTION.sub(r"[\g<0>]", text)
    return text if len(text) <= limit else text[: limit - 1] + "…"
