"""Recognises a document that an older journal knows only by the text that it was then read as.

Readers change, so that text is compared loosely: by its letters and digits in any order, or by its
file's name, and then by its numbers.
"""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import PurePosixPath

from lattice.contracts.ledger import CallId, Origin
from lattice.contracts.runs import RunRecord
from lattice.lir.values import digest
from lattice.runtime.ledger.fingerprints import fingerprint
from lattice.runtime.ledger.matching import CallLedger


def record_older_document(ledger: CallLedger, run: RunRecord, name: str, text: str) -> str:
    """Record how to find a document that has no hash of its bytes, and return a stand-in."""
    salt = ledger.salts.of_runs()[0]
    stand_in = fingerprint(salt, text)
    clues = dict.fromkeys(_clues(salt, name, _reread(name, text)), stand_in)
    ledger.journal.ledger.add(CallId(run.run_id, ""), Origin("", ""), clues)
    return stand_in.hex()


def older_documents(ledger: CallLedger, name: str, text: str) -> list[str]:
    """Return the stand-ins of the older documents that this one may be."""
    found: dict[str, None] = {}
    for salt in ledger.salts.of_runs():
        by_characters, by_name = _clues(salt, name, text)
        for clue in (by_characters, by_name):
            for entry in ledger.journal.ledger.entries(clue):
                run = ledger.journal.runs.get(entry.call.run_id)
                was = run.input.get("text") if run and isinstance(run.input, dict) else None
                is_sure = clue == by_characters
                if _has_same_numbers(text, _reread(name, was), is_sure) if was else is_sure:
                    found[(entry.detail or b"").hex()] = None
    return list(found)


def _reread(name: str, text: str) -> str:
    """Return a mail's text as it is read now. An older journal has the raw message."""
    if not name.lower().endswith(".eml"):
        return text
    from lattice.documents import read_document

    return read_document(name, text.encode(), "utf-8").text or text


def _clues(salt: bytes, name: str, text: str) -> Iterator[bytes]:
    characters = sorted(filter(str.isalnum, unicodedata.normalize("NFKC", text)))
    yield fingerprint(salt, "characters", digest("".join(characters)))
    yield fingerprint(salt, "name", PurePosixPath(name).name)


def _has_same_numbers(one: str, other: str, if_none: bool) -> bool:
    """Tell whether one text has all the other's numbers. Readers differ in where they part them."""
    ours, theirs = (re.findall(r"\d+", unicodedata.normalize("NFKC", t)) for t in (one, other))
    if not (ours and theirs):
        return if_none
    pairs = (("".join(ours), theirs), ("".join(theirs), ours))
    return any(all(each in digits for each in set(numbers)) for digits, numbers in pairs)
