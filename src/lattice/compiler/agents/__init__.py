"""Built-in agents, written as ordinary workflows that the compiler then lowers.

Each is given `$in.task`, and its output is an object of three fields: `output`, the critic's
`score` or null, and a `doubt` that makes the AGENT step unsure, or null. What a user, a tool or
a model wrote enters this source only as a `$literal`, a schema or a JSON string.
"""

from lattice.compiler import grammar


def seconds_in(duration: object) -> object:
    """`"5m"` as seconds. What is not text is left as it is."""
    if not isinstance(duration, str):
        return duration
    if (seconds := grammar.seconds_in(duration)) is None:
        raise ValueError("it is not a duration; write one like 30s, 5m or 2d")
    return seconds
