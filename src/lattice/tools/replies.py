"""What HTTP tools and MCP servers share in reading a reply."""

import json
from collections.abc import Iterable, Mapping

from lattice.contracts.tools import NotSetUp, ToolError
from lattice.lir.advice import by_command
from lattice.lir.schema import JSON_TYPES, Schema, types_of
from lattice.lir.values import Json, written_fraction
from lattice.util import secrets
from lattice.util.retry_after import LONGEST_WAIT, retry_after

NOT_NOW = frozenset({408, 425, 429})
"""Statuses by which a server turns a request away unread, and invites it again."""

_EXCERPT = 400


def value_of(text: str, schema: Schema) -> Json:
    """Parse text that may be JSON. With no schema to say so, `00123` and `true` stay text."""
    admitted = types_of(schema)
    if admitted == JSON_TYPES:
        is_json = text.lstrip().startswith(("{", "["))
    else:
        is_json = "string" not in admitted
    try:
        return json.loads(text, parse_float=written_fraction) if is_json else text
    except (ValueError, RecursionError):
        return text


def excerpt(text: str, hidden: Iterable[str]) -> str:
    """Mask a text and then cut it short, since half a secret would not be recognised."""
    hidden = list(hidden)
    text = secrets.masked(text, secrets.spellings([*hidden, *secrets.in_environment()]))
    line = secrets.without_traces(" ".join(text.split())[: 2 * _EXCERPT], hidden)
    return line if len(line) <= _EXCERPT else line[: _EXCERPT - 1] + "…"


def too_large(limit: int) -> ToolError:
    problem = f"answered with more than {limit:,} bytes; ask for less, or raise its `max_bytes`"
    return ToolError("too_large", problem)


def turned_away(status: int, headers: Mapping[str, str], owner: str, said: str) -> Exception:
    """Return the error for a 401, a 407, or a status in `NOT_NOW`."""
    if status not in NOT_NOW:
        fix = "correct the secret that its `headers_env` or `headers` names, then resume"
        return NotSetUp(f"{owner} refused our credentials: {said}", fix=fix)
    wait = retry_after(headers)
    if wait is not None and wait > LONGEST_WAIT:
        problem = f"{owner} asks for no more calls for {wait / 60:,.0f} minutes: {said}"
        return NotSetUp(
            problem,
            fix=by_command(
                "run the same command again then, or `lattice resume`", "resume it then"
            ),
        )
    return ToolError("unavailable", f"answered {said}", nothing_done=True, retry_after=wait)
