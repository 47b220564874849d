"""What the readers of HTML and XML share."""

import json
import re

from lattice.lir.errors import FileError

MAX_TAGS = 3_000_000

_PROLOGUE = re.compile(r"(?:\s|<\?.*?>|<!--.*?-->)*+", re.DOTALL)


def check_tags(count: int) -> None:
    if count > MAX_TAGS:
        raise FileError(f"it has more than {MAX_TAGS:,} tags", fix="split it")


def opening(data: bytes) -> str:
    """Return the start of a document, from after its declaration and its first comments."""
    start = data[: 2**16]
    text = start.decode(json.detect_encoding(start), "replace")
    return _PROLOGUE.sub("", text, count=1)
