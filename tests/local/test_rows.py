"""A model that strays down a table is kept to the row. A stand-in makes the mistakes."""

import json

from lattice.lir.schema import QUOTE
from lattice.models.local.decoder import Decoder
from lattice.models.local.quotes import QuoteCandidates
from lattice.models.local.token_writer import TokenWriter
from tests.local.support import record

TEXT = "Dated 7 May\nDrill | 1 | 40.00\nGoggles | 12 | 60.00\nGoods | 100.00"
NUMBER = {"type": "string", QUOTE: "number"}
ROWS = {"type": "array", "items": record(item=NUMBER | {QUOTE: "text"}, count=NUMBER, sum=NUMBER)}


class SetPen(TokenWriter):
    """Its model writes one of these replies, each as likely as its weight."""

    def __init__(self, weighted):
        super().__init__(None, None, 1000)
        self._replies = {json.dumps(reply).encode(): weight for reply, weight in weighted}

    async def continuations(self, samples=()):
        found = {}
        for reply, weight in self._replies.items():
            if reply.startswith(self.text):
                rest = reply[len(self.text) :][:4]
                found[rest] = found.get(rest, 0) + weight
        return found


def rows(*cells):
    return [dict(zip(("item", "count", "sum"), each.split(), strict=True)) for each in cells]


RIGHT = rows("Drill 1 40.00", "Goggles 12 60.00")


async def read(*weighted, text=TEXT):
    return await Decoder(SetPen(weighted), QuoteCandidates(text, None)).value(ROWS)


async def test_a_number_from_another_row_loses_to_the_rows_own():
    above, elsewhere = (rows("Drill 1 40.00", f"Goggles {count} 60.00") for count in (1, 7))
    assert await read((above, 0.5), (elsewhere, 0.4), (RIGHT, 0.1)) == RIGHT
    assert await read((elsewhere, 0.99), (RIGHT, 0.01)) == elsewhere


async def test_a_subtotal_is_not_one_more_row():
    longer = RIGHT + rows("Goods 7 100.00")
    assert await read((longer, 1)) == RIGHT
    assert await read((longer, 1), text=TEXT.replace(" |", "")) == longer
