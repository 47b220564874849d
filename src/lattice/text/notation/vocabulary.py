"""The words for months, weekdays and scales in the common languages, which need no locale.

They come from Babel. Loading all of these locales takes a quarter of a second and much memory, so
the words are gathered once and kept in the user's cache. The base install has no Babel, and knows
the months and weekdays only in English.
"""

from functools import cache
from importlib.util import find_spec

from lattice.text.notation.conventions import conventions_of
from lattice.util.cache import cache_folder, cache_key, load_json, save_json

LANGUAGES = (
    "en en_GB de de_AT fr fr_CA es es_419 pt it nl ca ro sv da nb fi is et lv lt pl cs sk sl hr "
    "sr sr_Latn hu bg ru uk el tr he ar ar_LB ar_MA ar_DZ fa hi bn th id ms fil sw af"
)

_FORMAT = 1
"""Raise this when `conventions_of` comes to give other words, so that they are gathered again."""
_SHORTEST_SCALE = 5
"""A shorter word for a scale is often a unit or another word in some other language."""

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"

_Vocabulary = dict[str, dict[str, list[int]]]


@cache
def has_locales() -> bool:
    """Say whether Babel is installed, as it is with the `files` extra."""
    return find_spec("babel") is not None


@cache
def vocabulary() -> _Vocabulary:
    """Return the numbers that each word may stand for, under `months`, `weekdays` and `scales`."""
    if not has_locales():
        months = _numbered(_MONTHS, 1) | {"sept": [9]}
        return {"months": months, "weekdays": _numbered(_WEEKDAYS, 0), "scales": {}}
    from babel import __version__

    path = cache_folder() / "notation" / f"{cache_key(_FORMAT, LANGUAGES, __version__)}.json"
    words: _Vocabulary | None = load_json(path)
    if words is None:
        save_json(path, words := _gathered())
    return words


def _numbered(names: str, first: int) -> dict[str, list[int]]:
    numbered = enumerate(names.split(), first)
    return {form: [number] for number, name in numbered for form in (name, name[:3])}


def _gathered() -> _Vocabulary:
    found: set[tuple[str, str, int]] = set()
    for local in map(conventions_of, LANGUAGES.split()):
        found |= {("months", *each) for each in local.months.items()}
        found |= {("weekdays", *each) for each in local.weekdays.items()}
        for word, powers in local.scales.items():
            found |= {("scales", word, power) for power in powers if len(word) >= _SHORTEST_SCALE}
    words: _Vocabulary = {}
    for kind, word, number in sorted(found):
        words.setdefault(kind, {}).setdefault(word, []).append(number)
    return words
