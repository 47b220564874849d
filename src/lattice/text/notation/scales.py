"""Words and letters that multiply a number, such as `million`, `lakh`, `万` and `k`."""

from lattice.text.notation.conventions import EAST_ASIAN, LETTER, conventions_of, name_key

SCALE = rf"[十百千万萬億亿兆백천만억조]|(?:(?!{EAST_ASIAN}){LETTER}){{1,14}}+"
"""Matches a word that may be a scale."""

_WORDS_BY_POWER = {
    1: "十",
    2: "hundred 百 백",
    3: "thousand thousands tausend tsd duizend tusen tusind tuhat tuhatta mila tys tysiąc tysiące "
    "tysięcy tisíc tisíce ezer тыс тысяча тысячи тысяч тис тисяч ribu nghìn ngàn ألف آلاف هزار "
    "אלף हज़ार हजार พัน 千 천",
    4: "万 萬 만 หมื่น",
    5: "lakh lakhs lac lacs लाख লাখ แสน",
    6: "million millions millionen millioner mio mln miljoen miljon miljoner miljoona miljoonaa "
    "milj millón millones milhão milhões milione milioni milion miliony milionů milionów milioane "
    "millió milyon млн миллион миллиона миллионов мільйон мільйонів juta triệu مليون ملايين "
    "میلیون מיליון ล้าน εκατ εκατομμύρια",
    7: "crore crores करोड़ কোটি",
    8: "億 亿 억",
    9: "billion billions bn bln milliard milliards milliarde milliarden milliarder mrd mld miljard "
    "miljarder miliardo miliardi miliard miliardy miliardów milliárd milyar miliar bilhão bilhões "
    "млрд миллиард миллиарда миллиардов tỷ مليار میلیارد מיליארד",
    12: "trillion trillions billionen biljoen billón billones triliun trilhão trilhões трлн 兆",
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
_JOINED_TO_A_CURRENCY = {"t": 3, "k": 3, "m": 6, "md": 9}


def powers_of(word: str, locale: str | None) -> tuple[int, ...]:
    """Return the powers of ten that a word may stand for: none if it is no scale."""
    key = name_key(word)
    if local := conventions_of(locale).scales.get(key):
        return local
    return (_WORDS[key],) if key in _WORDS else _SHORT_FORMS.get(key, ())


def is_always_a_scale(word: str, locale: str | None) -> bool:
    """Say whether the word multiplies a number even with no currency beside it."""
    key = name_key(word)
    is_local = key in conventions_of(locale).scales and (len(key) > 3 or key in ("mil", "bin"))
    return key in _WORDS or is_local


def joined_power(word: str) -> int | None:
    """Return the power of a scale that is joined to its currency: `TEUR`, `k€` or `Mkr`."""
    for currency in ("eur", "usd", "chf", "gbp", "sek", "nok", "dkk", "kr", "€", "$", "£"):
        if (prefix := word.lower().removesuffix(currency)) != word.lower():
            return _JOINED_TO_A_CURRENCY.get(prefix)
    return None
