"""Compares column names, and makes repeated ones distinct."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache


@lru_cache(maxsize=4096)
def match_key(name: str) -> str:
    """Return a key that is the same for "Order ID", "order_id" and "orderId"."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(char for char in folded if unicodedata.category(char)[0] in "LMN") or folded


def field_name(header: str) -> str:
    """Turn a header such as "Order ID" or "orderId" into `order_id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", header))
    words = (word for word in re.split(r"[\s!-/:-@\[-`{-~]+", spaced.lower()) if word)
    return "_".join(words) or header


def distinct(names: Iterable[str], form: str = "{} ({})") -> list[str]:
    """Return the names, with a number added to each repeat."""
    taken: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for name in names:
        unused = name
        while unused in taken:
            repeats[name] += 1
            unused = form.format(name, repeats[name] + 1)
        taken[unused] = None
    return list(taken)
