"""Spots a task that is not in English, whose denials, conditions and numbers may be misread."""

import re
import unicodedata

_WORDS = (
    "nicht kein keine keinen niemals wenn falls sofern außer ohne für und bitte rechnung",
    "pas jamais aucun aucune sauf lorsque une avec à veuillez facture",
    "nunca ningún ninguna cuando excepto salvo una por para factura si",
    "não caso uma sem fatura se",
    "mai nessun nessuna senza tranne quando fattura",
    "niet geen nooit als indien tenzij zonder voor het een factuur",
    "inte ikke aldrig aldri hvis om utan uden uten för och og faktura fakturan",
    "nie jeśli jeżeli gdy bez dla fakturę pokud jestli nu dacă pentru nem",
    "değil eğer için lütfen älä jos tidak jangan jika kalau untuk không đừng nếu",
)
"""Common words, mostly of denial and condition, that are neither English nor parts of names."""
_FOREIGN = frozenset(" ".join(_WORDS).split())
_WORD = re.compile(r"(?<![\w@./-])[^\W\d_]+(?![\w@/-])")


def is_foreign(text: str) -> bool:
    """Say whether the text has such a word, or is mostly in another script than Latin."""
    words = _WORD.findall(text)
    # A capital makes it a name, except at the start.
    if not _FOREIGN.isdisjoint([*words, *(first.lower() for first in words[:1])]):
        return True
    scripts = [unicodedata.name(each, "").startswith("LATIN") for each in text if each.isalpha()]
    return scripts.count(False) > scripts.count(True)
