"""Durations as people write them, in workflows, settings and flags: `30s`, `1h 30m`."""

import re
from datetime import timedelta

from lattice.lir.values import Json

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
DURATION_PART = rf"([0-9]{{1,9}}(?:\.[0-9]+)?) ?({'|'.join(_SECONDS)})"


def seconds_in(written: str) -> float | None:
    """Parse a duration, or return None if the text is not one."""
    if not re.fullmatch(f"({DURATION_PART} ?)+", written):
        return None
    parts = re.findall(DURATION_PART, written)
    return sum(float(count) * _SECONDS[unit] for count, unit in parts)


def as_seconds(duration: Json) -> Json:
    """Convert a setting's text or `timedelta` to seconds, and return any other value as it is."""
    if isinstance(duration, timedelta):
        return duration.total_seconds()
    if not isinstance(duration, str):
        return duration
    if (seconds := seconds_in(duration)) is None:
        raise ValueError("it is not a duration; write one like 30s, 5m or 2d")
    return seconds
