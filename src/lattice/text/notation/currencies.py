"""The signs, codes and words that name a currency beside an amount."""

import re
from collections.abc import Iterator
from functools import lru_cache

from lattice.text.notation.conventions import EAST_ASIAN, LETTER, name_key
from lattice.util.patterns import lazy_pattern

_DOLLARS = "USD CAD AUD NZD SGD HKD TWD MXN CLP COP ARS UYU"
_CODES_BY_NAMES = {
    "$ dollar dollars dolares": _DOLLARS,
    "peso pesos": "MXN CLP COP ARS UYU PHP",
    "€ euro euros евро": "EUR",
    "£ pound pounds": "GBP EGP",
    "¥": "JPY CNY",
    "円 yen jp¥": "JPY",
    "元 yuan rmb cn¥": "CNY TWD",
    "₩ 원": "KRW",
    "₹": "INR",
    "rs ₨ rupee rupees": "INR PKR LKR NPR MUR",
    "kr kronor kroner": "SEK NOK DKK ISK",
    "fr sfr franken francs": "CHF",
    "₽ руб рублей р": "RUB BYN",
    "₺ tl lira": "TRY",
    "rp rupiah": "IDR",
    "₫ đ đồng vnđ": "VND",
    "r$ reais": "BRL",
    "฿ บาท baht": "THB",
    "₴ грн": "UAH",
    "₪ nis": "ILS",
    "ريال ر.س ﷼": "SAR QAR OMR IRR",
    "درهم د.إ dhs": "AED MAD",
    "৳ tk": "BDT",
    "ksh kshs": "KES",
    "bs": "BOB VES",
    **{"us$": "USD", "c$": "CAD", "ca$": "CAD", "a$": "AUD", "au$": "AUD", "nz$": "NZD"},
    **{"s$": "SGD", "hk$": "HKD", "nt$": "TWD", "mx$": "MXN", "s/": "PEN", "₱": "PHP"},
    **{"kč": "CZK", "zł": "PLN", "ft": "HUF", "rm": "MYR", "r": "ZAR", "lei": "RON", "лв": "BGN"},
}
_CODES = {
    name_key(name): frozenset(codes.split())
    for names, codes in _CODES_BY_NAMES.items()
    for name in names.split()
}
_WITHOUT_CENTS = frozenset({"IDR", "VND", "JPY", "KRW", "CLP", "COP", "HUF", "ISK", "PYG"})
_WITH_THREE_DECIMALS = frozenset({"KWD", "BHD", "OMR", "JOD", "TND", "LYD", "IQD"})
# In running text, these are more often words, units or the starts of codes than currencies.
_ALSO_WORDS = frozenset({"ALL", "TOP", "CUP", "PEN", "GEL", "MOP", "SOS", "BOB", "KGS", "ft", "r"})

_SIGN = r"[$¢£¤¥฿৳﷼\u20a0-\u20c0]"
_INITIALS = r"щ\.д|[\u0621-\u064a]\.[\u0621-\u064a]"
_WESTERN = rf"(?:(?!{EAST_ASIAN}){LETTER})"
_NAME = (
    rf"\$\s?(?:US|CA|AU|NZ)\b|(?:(?<![A-Za-z])[A-Z]{{1,2}})?{_SIGN}|[円元원]|บาท|(?<![A-Za-z])S/"
    rf"|{_INITIALS}"
    rf"|(?<!{_WESTERN}){_WESTERN}{{1,8}}(?!{_WESTERN})"
)
_NAMED = lazy_pattern(rf"(?P<name>{_NAME})\.?")
_NAME_AT_END = lazy_pattern(rf"(?P<name>{_NAME})\.?\s?\Z")
_NAME_AT_START = lazy_pattern(rf"[^\S\n]?(?P<name>{_NAME})(?:\.(?=[-)]))?")
_LONGEST_NAME = 10


@lru_cache(maxsize=1024)
def codes_of(name: str) -> frozenset[str]:
    """Return the ISO codes that a sign or word may stand for: none if it is no currency."""
    if known := _CODES.get(name_key(name)):
        return known
    if re.search(f"{_SIGN}|{_INITIALS}", name):
        return frozenset({name})
    if len(name) != 3:
        return frozenset()
    from iso4217 import raw_table

    return frozenset({name.upper()} & raw_table.keys())


def split_currencies(affix: str) -> tuple[str, frozenset[str]]:
    """Return what stands beside some digits without its currencies, and their codes."""
    codes: frozenset[str] = frozenset()
    for found in reversed(list(_names_in(affix))):
        named = codes_of(found["name"])
        codes = codes & named or named
        affix = affix[: found.start()] + affix[found.end() :]
    return affix.replace(" | ", "").replace(" ", ""), codes


def _names_in(affix: str) -> Iterator[re.Match[str]]:
    return (found for found in _NAMED.finditer(affix) if codes_of(found["name"]))


def currency_before(text: str, at: int) -> int | None:
    """Return where the currency starts that ends here in a running text, if one does."""
    found = _NAME_AT_END.search(text, max(0, at - _LONGEST_NAME), at)
    return found.start() if found and "\n" not in found[0] and _is_currency(found["name"]) else None


def currency_after(text: str, at: int) -> int | None:
    """Return where the currency ends that starts here in a running text, if one does."""
    found = _NAME_AT_START.match(text, at)
    return found.end() if found and _is_currency(found["name"]) else None


def _is_currency(name: str) -> bool:
    """Say whether a word names a currency.

    A code needs capitals, since `try` and `all` are words.
    """
    if re.fullmatch("[A-Za-z][a-z]{2}", name) and name.lower() not in _CODES:
        return name.lower() in ("eur", "usd", "chf", "gbp", "inr")
    return name not in _ALSO_WORDS and bool(codes_of(name))


def usual_decimals(codes: frozenset[str]) -> int:
    """Return how many decimals the amounts of this currency usually have."""
    if codes and codes <= _WITHOUT_CENTS:
        return 0
    return 3 if codes & _WITH_THREE_DECIMALS else 2
