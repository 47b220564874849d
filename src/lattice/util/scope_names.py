"""Turns any id into one name in a memory scope's path."""

import re

_LOOKS_ESCAPED = re.compile(r"%(?=(25)*2F)")


def as_name(text: str) -> str:
    """Write `/` as `%2F`. No two texts get the same name, and nearly all keep their own."""
    return _LOOKS_ESCAPED.sub("%25", text).replace("/", "%2F")
