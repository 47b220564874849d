"""The rules for what a WAIT names: an event, its key, and a point in time."""

from lattice.lir.values import Json, exact, preview

MAX_NAME = 1000
"""The most characters in an event's name, or in a key."""


def name_text(value: Json) -> str:
    """Return an event's name or key as the text by which it is matched, or raise `ValueError`.

    A number stands for its digits, so 1042, 1042.0 and "1042" are one key. Space around text is
    dropped.
    """
    if isinstance(value, int | float) and not isinstance(value, bool):
        digits = f"{exact(value):f}"
        return digits.rstrip("0").removesuffix(".") if "." in digits else digits
    if not isinstance(value, str):
        raise ValueError(f"must be text or a number, not {preview(value)}")
    if not (text := value.strip()):
        raise ValueError("is empty")
    if len(text) > MAX_NAME:
        raise ValueError(f"has {len(text):,} characters, and the limit is {MAX_NAME:,}")
    return text
