"""`split`: cuts a long text into parts, and joins what was read from each."""

from collections import Counter
from collections.abc import Iterator

from lattice.lir.values import Json, Path, canonical

_BREAKS = ("\f", "\n\n", "\n", ". ", "。", " ")


def cut(text: str, size: int) -> Iterator[str]:
    """Yield parts of at most `size` bytes, each ending at the best break in its second half."""
    start = 0
    while start < len(text):
        window = text[start : start + size].encode()[:size].decode(errors="ignore")
        if start + len(window) < len(text):
            window = window[: _last_break(window)]
        start += len(window)
        if window.strip():
            yield window


def _last_break(window: str) -> int:
    for mark in _BREAKS:
        if (place := window.rfind(mark, len(window) // 2)) >= 0:
            return place + len(mark)
    return len(window)


def halves(text: str) -> tuple[str, str]:
    """Cut at the best break near the middle."""
    place = _last_break(text[: len(text) * 2 // 3])
    return text[:place], text[place:]


def join(values: list[Json], ties: dict[Path, list[Json]], path: Path = ()) -> Json:
    """Join the parts' values: lists in order, and else the commonest, with rivals in `ties`."""
    given = [value for value in values if value is not None]
    if not given:
        return None
    if all(isinstance(value, list) for value in given):
        return [item for value in given for item in value]
    if all(isinstance(value, dict) for value in given):
        names = dict.fromkeys(name for value in given for name in value)
        return {
            name: join([value.get(name) for value in given], ties, (*path, name)) for name in names
        }
    votes = Counter(map(canonical, given))
    most = max(votes.values())
    best = list(
        {canonical(each): each for each in given if votes[canonical(each)] == most}.values()
    )
    if len(best) > 1:
        ties[path] = best
    return best[0]


def with_value(whole: Json, path: Path, value: Json) -> Json:
    if not path:
        return value
    changed = whole.copy()
    changed[path[0]] = with_value(whole[path[0]], path[1:], value)
    return changed
