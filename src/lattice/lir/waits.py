"""The rules for what a WAIT names: an event, its key, a duration and a point in time."""

import re
from datetime import UTC, datetime, tzinfo

from lattice.lir.durations import seconds_in
from lattice.lir.values import Json, exact, preview

MAX_NAME = 1000
"""The most characters in an event's name, or in a key."""
MAX_YEARS = 100

_TIME = re.compile(r"\d{4}-\d\d-\d\d(?P<clock>[Tt ]\d\d:.{2,30})?", re.ASCII)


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


def seconds_of(value: Json) -> float:
    """Return the length of a WAIT's `for`, or raise `ValueError`. A number is seconds."""
    seconds = seconds_in(value.strip()) if isinstance(value, str) else value
    if not isinstance(seconds, int | float) or isinstance(seconds, bool):
        raise ValueError(f"must be a duration such as 30m or 2d, not {preview(value)}")
    if not 0 <= seconds <= MAX_YEARS * 365 * 86_400:
        raise ValueError(f"must be from 0 seconds to {MAX_YEARS} years, not {preview(value)}")
    return float(seconds)


def zone_of(name: str) -> tzinfo:
    """Return the time zone that has this IANA name, or raise `ValueError`."""
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"must be a zone such as Europe/Berlin, not {preview(name)}") from None


def instant_of(value: Json, timezone: str | None) -> float:
    """Return a WAIT's `until` in seconds since 1970, or raise `ValueError`.

    A date alone means the start of that day, in `timezone` or else in UTC. A time of day needs an
    offset or `timezone`, since a guess would be wrong by hours.
    """
    written = _TIME.fullmatch(value.strip()) if isinstance(value, str) else None
    try:
        moment = datetime.fromisoformat(written[0].upper() if written else "")
    except ValueError:
        examples = "2030-03-01 or 2030-03-01T09:00+01:00"
        raise ValueError(f"must be a time such as {examples}, not {preview(value)}") from None
    if moment.tzinfo is None:
        if timezone is None and written and written["clock"]:
            problem = f"is {preview(value)}, which has no time zone"
            raise ValueError(f"{problem}: end it with Z or an offset, or give the node `timezone`")
        moment = moment.replace(tzinfo=zone_of(timezone) if timezone else UTC)
    return moment.timestamp()
