"""Regular expressions that are compiled on first use, so that a command starts sooner."""

import re
from typing import cast


class _LazyPattern:
    """Stands in for a pattern. Each method that is used is kept, so later calls cost no more."""

    def __init__(self, source: str, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, name: str) -> object:
        found = vars(self)[name] = getattr(re.compile(self._source, self._flags), name)
        return found


def lazy_pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """Return a pattern whose methods can be called, but which `re`'s own functions do not take."""
    return cast(re.Pattern[str], _LazyPattern(source, flags))
