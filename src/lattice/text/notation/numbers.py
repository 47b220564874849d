"""Written numbers: reading one, and finding those in a text."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cache

from lattice.text.notation.conventions import Habits, Span, conventions_of, settle

_MAX_LENGTH = 100
_SIGNS = "$¢£¤¥฿₡₦₩₪₫€₱₴₸₹₺₽￥"
_THIN_SPACES = "\u00a0\u2007\u2009\u202f"
_PLAIN_FORMS = str.maketrans(
    dict.fromkeys(_THIN_SPACES, " ")
    | dict.fromkeys("−–‐‑－", "-")
    | {"’": "'", "．": ".", "，": ",", "٫": ".", "٬": ","}
    | dict.fromkeys("\u200e\u200f\u061c")
)
_LOCAL_CURRENCIES = {"kr", "kč", "zł", "ft", "fr", "sfr", "rs", "rp", "rm", "r", "lei", "руб"} | {
    *("円", "元", "dollar", "dollars", "euro", "euros", "pound", "pounds")
}
_CURRENCY = re.compile(rf"[A-Z]{{0,2}}[{_SIGNS}]|(?P<word>[^\W\d_]+)\.?")
_PARTS = re.compile(
    r"(?P<before>\D*?)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?P<exponent>[eE][-+]?\d{1,3})?"
    r"(?:[.,]--?|\.)?(?P<after>\D*)"
)
_SIGN_OF = {("", ""): 1, ("+", ""): 1, ("-", ""): -1, ("", "-"): -1, ("(", ")"): -1}


def _shape(decimal: str, group: str) -> re.Pattern[str]:
    groups = rf"(?!0)\d{{1,3}}(?P<by>[{group} '])\d{{3}}(?:(?P=by)\d{{3}})*"
    indian = r"|(?!0)\d\d?(?:,\d\d)+,\d{3}" if group == "," else ""
    return re.compile(rf"(?P<whole>\d*|{groups}{indian})(?:[{decimal}](?P<fraction>\d+))?")


_SHAPES = {Habits.DECIMAL_POINT: _shape(".", ","), Habits.DECIMAL_COMMA: _shape(",", ".")}

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())} | {
    f"{ten} {unit}".removesuffix(" zero"): 10 * tens + units
    for tens, ten in enumerate(_TENS.split(), 2)
    for units, unit in enumerate(_SMALL.split()[:10])
}
# A whole run of number words is matched, so that "two hundred" does not pass for "two".
_SCALE = "(?:hundred|thousand|million|billion|dozen)"
_WORD = f"(?:{_SCALE}(?: and)?|{'|'.join(_SMALL.split() + _TENS.split())})\\b"
_IN_WORDS = re.compile(rf"\b{_WORD}(?:[- ]{_WORD})*", re.IGNORECASE)

_DOLLARS = re.compile(r"(?:(?<!R)\$|[£¥₹]|\b(?:USD|GBP|INR)) ?\d|€\d|\d ?(?:USD|GBP|dollars)\b")
_MINUS = re.compile(rf"(?<![\w)%.,\-−–])[-−–](?:[A-Z]{{0,2}}[{_SIGNS}])?\Z")
_BRACKET = re.compile(rf"\([{_SIGNS}]?\Z")
# In prose "2.1" may be a section or a version; cents and grouped thousands are telling.
_TELLING = re.compile(r"[.,]\d\d\Z|[.,]\d+[.,]")


def read_number(
    text: str, locale: str | None = None, habits: Habits = Habits.NONE
) -> tuple[Decimal, ...]:
    """Every plausible reading of the whole text as a number."""
    if "," in text and (Habits.DOLLARS in habits or _DOLLARS.search(text)):
        dollars = Habits.DECIMAL_POINT
    else:
        dollars = Habits.NONE  # "$1.200" is twelve hundred in Chile, so it is ambiguous.
    return settle(_readings(text), conventions_of(locale).habits, habits, dollars)


def find_numbers(text: str, locale: str | None = None) -> list[Span]:
    """The whole numbers in a text, in order, each with its minus sign.

    "(40.00)" is a negative in accounts and an aside in prose, so it gives a span for each.
    """
    spans: list[Span] = []
    for start, end in _numerals(text, conventions_of(locale).groups_by_space):
        before = max(0, start - 4)
        bracket = _BRACKET.search(text, before, start)
        if bracket and text[end : end + 1] == ")" and _TELLING.search(text, start, end):
            spans.append((bracket.start(), end + 1))
        minus = _MINUS.search(text, before, start)
        spans.append((minus.start() if minus else start, end))
    spans += [words.span() for words in _IN_WORDS.finditer(text) if _readings(words[0])]
    return sorted(spans)


def number_habits(text: str) -> Habits:
    habits = Habits.DOLLARS if _DOLLARS.search(text) else Habits.NONE
    telling = (text[a:b] for a, b in _numerals(text, False) if _TELLING.search(text, a, b))
    for written in (text, *telling):
        if len(readings := _readings(written)) == 1:
            habits |= next(iter(readings))
    return habits


def _numerals(text: str, groups_by_space: bool) -> Iterator[Span]:
    for run in _digit_runs(groups_by_space).finditer(text):
        if _readings(run[0]):
            yield run.span()
        elif len(run[0]) <= _MAX_LENGTH:  # A list such as "1,2,3".
            for item in re.finditer("[^,]+", run[0]):
                if item[0] != run[0] and _readings(item[0]):
                    yield run.start() + item.start(), run.start() + item.end()


@cache
def _digit_runs(groups_by_space: bool) -> re.Pattern[str]:
    spaces = _THIN_SPACES + (" " if groups_by_space else "")
    start = rf"\d{{1,3}}(?:[{spaces}'’]\d{{3}}(?!\d))+|\d+|(?<![\w.])\.\d+"
    return re.compile(rf"(?:{start})(?:[.,]\d+)*(?:[eE][-+]\d\d?\b)?")


def _readings(text: str) -> dict[Habits, Decimal]:
    """The number under each decimal mark that can explain the text."""
    if len(text) > _MAX_LENGTH:
        return {}
    text = text.translate(_PLAIN_FORMS).strip()
    if (named := _WORDS.get(text.lower().replace("-", " "))) is not None and text[0] != "-":
        return dict.fromkeys(_SHAPES, Decimal(named))
    parts = _PARTS.fullmatch(text)
    sign = parts and _SIGN_OF.get((_signs(parts["before"]), _signs(parts["after"])))
    if not parts or not sign:
        return {}
    readings = {}
    for habit, shape in _SHAPES.items():
        if found := shape.fullmatch(parts["digits"]):
            whole = re.sub(r"\D", "", found["whole"])
            fraction = f".{found['fraction']}" if found["fraction"] else ""
            size = Decimal(f"{whole}{fraction}{parts['exponent'] or ''}")
            readings[habit] = size.copy_negate() if sign < 0 and size else size
    return readings


def _signs(affix: str) -> str:
    """What stands beside the digits, other than a currency."""

    def unless_currency(found: re.Match[str]) -> str:
        word = found["word"]
        return word if word and not _is_currency(word) else ""

    return _CURRENCY.sub(unless_currency, affix).replace(" ", "")


def _is_currency(word: str) -> bool:
    from iso4217 import raw_table as currencies

    return word.lower() in _LOCAL_CURRENCIES or word.upper() in currencies
