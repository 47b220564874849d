"""Words and letters that multiply a number, such as `million`, `lakh`, `万` and `k`."""

import re

from lattice.text.notation.conventions import EAST_ASIAN, LETTER, conventions_of, name_key
from lattice.text.notation.vocabulary import has_locales, vocabulary

SCALE = rf"[十百千万萬億亿兆백천만억조]|(?:(?!{EAST_ASIAN}){LETTER}){{1,14}}+"
"""Matches a word that may be a scale."""

# What the vocabulary lacks, and words such as "billion" that are taken in their English sense.
_WORDS_BY_POWER = {
    1: "十",
    2: "hundred 百 백",
    3: "thousands tsd mila tys ezer mii тыс тис хил ribu nghìn ngàn ألف آلاف هزار אלף हज़ार हजार "
    "พัน 千 천",
    4: "万 萬 만 หมื่น",
    5: "lakh lakhs lac lacs लाख লাখ แสน",
    6: "mio mln milj miljoonan млн juta triệu ملايين ล้าน εκατ",
    7: "crore crores करोड़ কোটি",
    8: "億 亿 억",
    9: "billion billions bn bln mrd mld mlrd milyar млрд tỷ अरब",
    12: "trillion trillions трлн 兆",
}
_WORDS = {
    name_key(word): power for power, words in _WORDS_BY_POWER.items() for word in words.split()
}
# These are also units, tax classes or everyday words, so they need a currency beside them.
_SHORT_FORMS = {
    **dict.fromkeys(("k", "bin", "rb", "mille", "grand"), (3,)),
    **dict.fromkeys(("m", "mm", "mn", "mi", "mill", "jt", "tr"), (6,)),
    **dict.fromkeys(("b", "bi", "md", "mds", "mia"), (9,)),
    "조": (12,),
    "tn": (3, 12),
    "mil": (3, 6),
}
# Without Babel, the usual stems keep `1,5 Millionen` from being read as 1.5.
_STEMS = {
    (3,): r"(?:thousand|tausend|dui[sz]end|tus[ei]n|tis[iou]c|tysi[ae]c|tuhat|т[ыи]сяч)\w{0,3}",
    (6,): r"(?:mill?[ijy]{0,2}(?:oo?e?n|un|oan)|milh[ao][oe]|м[иі]л[лиь]{1,2}он)\w{0,3}|millio",
    (9,): r"(?:mill?[ij]{1,2}ard|м[иі]л[лиь]{1,2}[ая]рд)\w{0,3}",
    (9, 12): r"(?:(?:b|tr)ill?[ijy]{0,2}(?:oo?e?n|un)|(?:b|tr)ilh[ao][oe])\w{0,3}",
}
_JOINED_TO_A_CURRENCY = {"t": 3, "k": 3, "m": 6, "mn": 6, "md": 9}


def powers_of(word: str, locale: str | None) -> tuple[int, ...]:
    """Return the powers of ten that a word may stand for: none if it is no scale."""
    key = name_key(word)
    if local := conventions_of(locale).scales.get(key):
        return local
    return _SHORT_FORMS.get(key) or _powers_anywhere(key)


def _powers_anywhere(key: str) -> tuple[int, ...]:
    if key in _WORDS:
        return (_WORDS[key],)
    if has_locales():
        return tuple(vocabulary()["scales"].get(key, ()))
    return next((powers for powers, stem in _STEMS.items() if re.fullmatch(stem, key)), ())


def is_always_a_scale(word: str, locale: str | None) -> bool:
    """Say whether the word multiplies a number even with no currency beside it."""
    key = name_key(word)
    is_local = key in conventions_of(locale).scales and (len(key) > 3 or key in ("mil", "bin"))
    return is_local or (key not in _SHORT_FORMS and bool(_powers_anywhere(key)))


def joined_power(word: str) -> int | None:
    """Return the power of a scale that is joined to its currency: `TEUR`, `k€` or `Mkr`."""
    for currency in ("eur", "usd", "chf", "gbp", "sek", "nok", "dkk", "kr", "€", "$", "£"):
        if (prefix := word.lower().removesuffix(currency)) != word.lower():
            return _JOINED_TO_A_CURRENCY.get(prefix)
    return None
