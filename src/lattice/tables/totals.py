"""Recognises rows of totals. Run like any other, one would pay everything a second time."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal

from lattice.lir.values import Json, as_text, exact, preview
from lattice.text.notation import currency_of, read_number
from lattice.util.patterns import lazy_pattern

_WORD = (
    r"(?:sub[- ]?|sous[- ]|eind|del)?(?:total(?:[estia]|es|en)?|totaal|toplam)|sum(?:me|ma|a)?"
    r"|(?:gesamt|zwischen|end|teil|del)(?:summ[ea]|ergebnis|betrag)|gesamt|insgesamt|ergebnis"
    r"|(?:balance )?(?:carried|brought) forward"
    r"|übertrag|somme|soma|razem|ogółem|celkem|spolu|összesen|yhteensä|i alt|jumlah|tổng(?: cộng)?"
    r"|итого?|всего|разом|всього|σύνολο|المجموع|الإجمالي|סה[\"״]כ|कुल|รวม"
)
_UNSPACED_WORD = r"[合小総总總集][計计]|汇总|[합소총]계"
_QUALIFIER = r"grand|gran|net|gross|g[eé]n[eé]rale?|geral|genel|complessivo|общий|amount|due"
_LABEL = lazy_pattern(
    rf"\W*(?:(?:{_QUALIFIER}) )?(?:{_WORD}|総?(?:{_UNSPACED_WORD}))(?: (?:{_QUALIFIER}))?"
    r"(?: ?\([^()]*\)| (?-i:[A-Z]{3}))?\W*",
    re.IGNORECASE,
)
_MENTION = lazy_pattern(rf"\b(?:{_WORD})\b|{_UNSPACED_WORD}", re.IGNORECASE)
_FIGURE = lazy_pattern(r"\D{0,5}\d[\d.,'\s]*+\D{0,5}")
_LONGEST_LABEL = 80
_ROWS_KEPT = 200
_CENT = Decimal("0.01")


class TotalsFinder:
    """Looks at a grid's rows in order.

    A label such as `Grand Total` before nothing but figures is enough. `Total Fuels Ltd` may be a
    payee, so a label that only mentions a total also needs a figure that sums the rows above.
    """

    def __init__(self) -> None:
        self._above: deque[Sequence[Json]] = deque(maxlen=_ROWS_KEPT)
        self._filled = 0
        """How many cells of the last ordinary row hold something."""
        self._in_group: int | None = None
        """How many ordinary rows have come since the last row of totals."""

    def problem(self, cells: Sequence[Json], filled: Sequence[Json]) -> str | None:
        """Say why the row is not run, if it is one of totals. `filled` has no blank cells."""
        label = next(filter(_mentions_a_total, filled[:2]), None)
        if label is not None and self._is_labelled_total(label, cells, filled):
            self._in_group = 0
            fix = "remove it, or reword that cell"
            return f"this looks like a row of totals ({preview(label)}); {fix}"
        if len(filled) < self._filled and all(map(_is_figure, filled)) and self._sums(cells, all):
            return "this looks like a row of totals, since it sums the rows above; remove it"
        self._above.append(cells)
        self._filled = len(filled)
        self._in_group = None if self._in_group is None else self._in_group + 1
        return None

    def _is_labelled_total(self, label: str, cells: Sequence[Json], filled: Sequence[Json]) -> bool:
        rest = filled[filled.index(label) + 1 :]
        if any(map(_is_figure, rest)) and all(_is_figure(c) or _is_currency(c) for c in rest):
            group = _MENTION.sub("", label).strip(" :-")
            names_a_group = group and self._above and group in self._above[-1]
            if names_a_group or (label is filled[0] and _LABEL.fullmatch(label)):
                return True
        return self._sums(cells, any)

    def _sums(self, cells: Sequence[Json], quantifier: Callable[[Iterable[bool]], bool]) -> bool:
        figures = ((at, _values(cell)) for at, cell in enumerate(cells))
        sums = [self._is_sum(at, values) for at, values in figures if values]
        return bool(sums) and quantifier(sums)

    def _is_sum(self, column: int, values: Sequence[Decimal]) -> bool:
        """Say whether the last figures of the column add up to one of the values."""
        total, count = Decimal(0), 0
        fewest = 1 if self._in_group == 1 else 2  # Among subtotals, a group may have one row.
        for row in reversed(self._above):
            if figure := _values(row[column]) if column < len(row) else ():
                total, count = total + max(figure, key=abs), count + 1
                if count >= fewest and total and any(abs(total - each) < _CENT for each in values):
                    return True
        # Where the rows above are too many to keep, a figure beyond all that are kept will do.
        return count == _ROWS_KEPT and 0 < total < max(values)


def _mentions_a_total(cell: Json) -> bool:
    return isinstance(cell, str) and len(cell) <= _LONGEST_LABEL and bool(_MENTION.search(cell))


def _is_figure(cell: Json) -> bool:
    return bool(_FIGURE.fullmatch(as_text(cell)))


def _is_currency(cell: Json) -> bool:
    return isinstance(cell, str) and len(cell) < 5 and bool(currency_of(f"1 {cell}"))


def _values(cell: Json) -> Sequence[Decimal]:
    if isinstance(cell, str):
        return read_number(cell) if _is_figure(cell) else ()
    return (exact(cell),) if type(cell) in (int, float) else ()
