"""What HTML and XML documents begin with, by which they are recognised."""

import json
import re

_PROLOGUE = re.compile(r"(?:\s|<\?.*?>|<!--.*?-->)*+", re.DOTALL)


def opening(data: bytes) -> str:
    """Return the start of a document, from after its declaration and its first comments."""
    start = data[: 2**16]
    text = start.decode(json.detect_encoding(start), "replace")
    return _PROLOGUE.sub("", text, count=1)
