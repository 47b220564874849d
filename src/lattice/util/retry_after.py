"""Reads the `Retry-After` header."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

LONGEST_WAIT = 300.0
"""A server that asks for more seconds than this stops the batch, for `resume` to go on with."""


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds to wait, whether the header gives a number or a date."""
    seconds = math.nan
    with suppress(KeyError, ValueError, OverflowError):
        seconds = parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    for name, unit in (("retry-after", 1), ("retry-after-ms", 1000)):
        with suppress(KeyError, ValueError):
            seconds = float(headers[name]) / unit
    return max(seconds, 0.0) if math.isfinite(seconds) else None
