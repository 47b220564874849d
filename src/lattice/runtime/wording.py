"""Formats times, calls, counts and money for people."""

import json
import time

from lattice.lir.values import Json


def clock_time(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))


def call_text(name: str, args: dict[str, Json]) -> str:
    listed = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in args.items())
    return f"{name}({', '.join(listed)})"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def dollars(usd: float | None, *, is_bound: bool = False) -> str:
    """Format a cost. `is_bound` says that it counts money which was only reserved."""
    if usd is None:
        return "cost unknown"
    figure = f"${usd:,.2f}" if usd >= 1 or not usd else f"${usd:.6f}"
    return f"up to {figure}" if is_bound else figure


def usage_of(model_calls: int, usd: float | None, *, is_bound: bool = False) -> str:
    return f"{counted(model_calls, 'model call')}, {dollars(usd, is_bound=is_bound)}"
