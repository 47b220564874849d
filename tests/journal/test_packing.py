import json
import random

import pytest

from lattice.journal.packing import Packer, Unpacker
from tests.journal.records import awkward


class Pieces:
    def __init__(self):
        self._numbers, self._texts = {}, [""]
        self.find, self.get = self._numbers.get, self._texts.__getitem__

    def put(self, digest, piece):
        self._texts.append(piece)
        return self._numbers.setdefault(digest, len(self._texts) - 1)

    def size(self):
        return sum(map(len, self._texts))


def pack(value, pieces):
    return Packer(pieces).pack(value)


@pytest.mark.parametrize("seed", range(20))
def test_values_that_share_a_store_come_back_exactly(seed):
    chance, pieces = random.Random(seed), Pieces()
    value = awkward(chance)
    values = [value, [value], {"pages": value}, json.dumps(value), awkward(chance)]
    packed = [pack(each, pieces) for each in values]
    assert json.dumps(list(map(Unpacker(pieces).unpack, packed))) == json.dumps(values)


def test_values_that_are_equal_but_written_differently_stay_apart():
    pieces, long = Pieces(), "x" * 1000
    values = [{"a": long, "b": 1}, {"b": 1, "a": long}, {"a": long, "b": True}]
    packed = [pack(each, pieces) for each in values]
    assert json.dumps(list(map(Unpacker(pieces).unpack, packed))) == json.dumps(values)


ROWS = [{"id": n, "text": f"{n} " * 40} for n in range(2000)]
TEXT = json.dumps(ROWS)
FIELDS = {str(row["id"]): row for row in ROWS}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (ROWS, {"wrapped": [ROWS]}),
        (ROWS, [*ROWS, "more"]),
        (ROWS, [*ROWS[:999], "changed", *ROWS[1000:]]),
        (FIELDS, FIELDS | {"999": "changed"}),
        (TEXT, TEXT + "more"),
    ],
    ids=["wrapped", "appended", "item changed", "field changed", "text appended"],
)
def test_a_small_change_stores_little(before, after):
    pieces = Pieces()
    pack(before, pieces)
    first = pieces.size()
    assert Unpacker(pieces).unpack(pack(after, pieces)) == after
    assert pieces.size() - first < first / 50
