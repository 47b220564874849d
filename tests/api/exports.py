"""A small export with known labels, for the tests of teaching."""

import csv
from io import StringIO

_PHRASES = {
    "billing": ["I was charged twice", "Send me the invoice", "Refund my payment", "Wrong bill"],
    "delivery": ["My parcel is late", "The courier lost my box", "Track my package", "No delivery"],
    "login": ["I forgot my password", "I cannot sign in", "My account is locked", "Reset my login"],
}
_WHEN = ["today", "again", "now", "this week", "on Monday", "please", "since May", "as before"]
_WHO = ["Ada", "Bo", "Cy"]

TRUTH = {
    f"{phrase} {when}. {who}": label
    for label, phrases in _PHRASES.items()
    for phrase in phrases
    for when in _WHEN
    for who in _WHO
}
LABELS = list(_PHRASES)


def export(texts=TRUTH):
    """Return a CSV file of the texts, with two repeats and two empty rows after them."""
    first = next(iter(texts))
    file = StringIO()
    rows = enumerate([*texts, first, f"  {first.upper()}", "", "---"])
    csv.writer(file).writerows([("Ticket", "Customer message"), *rows])
    return file.getvalue().encode()
