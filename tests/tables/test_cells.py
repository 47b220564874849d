import pytest

from lattice.lir.errors import LatticeError
from lattice.tables import Style, convert_cell

STRING, NUMBER, INTEGER = {"type": "string"}, {"type": "number"}, {"type": "integer"}
BOOLEAN = {"type": "boolean"}
DATE, MOMENT = STRING | {"format": "date"}, STRING | {"format": "date-time"}
LABELS = {"enum": ["card_lost", "A+", "none", "yes"]}


@pytest.mark.parametrize(
    ("cell", "schema", "value"),
    [
        ("00123", STRING, "00123"),
        (123, STRING, "123"),
        ("N/A", STRING, "N/A"),
        ("N/A", NUMBER, None),
        ("  ", STRING, None),
        ("(1,234.50)", NUMBER, -1234.5),
        ("1,234", INTEGER, 1234),
        ("12.0", INTEGER, 12),
        ("12345678901234567890", INTEGER, 12345678901234567890),
        ("5", {"anyOf": [INTEGER, {"type": "null"}]}, 5),
        ("Yes", BOOLEAN, True),
        ("FALSCH", BOOLEAN, False),
        (0, BOOLEAN, False),
        ("Card Lost", LABELS, "card_lost"),
        ("None", LABELS, "none"),
        (2, {"enum": ["1", "2"]}, "2"),
        ("2", {"enum": [1, 2]}, 2),
        ("4 March 2025", DATE, "2025-03-04"),
        ("2025-03-04T23:30:00", DATE, "2025-03-04"),
        (45720, DATE, "2025-03-04"),
        ("3/25/2025 1:05 PM", MOMENT, "2025-03-25T13:05:00Z"),
        ("2025-03-04 09:00:00+0100", MOMENT, "2025-03-04T09:00:00+01:00"),
        ("yes, Card lost", {"type": "array", "items": LABELS}, ["yes", "card_lost"]),
        ("1,234.50; 2", {"type": "array", "items": NUMBER}, [1234.5, 2]),
        ('["a, b"]', {"type": "array", "items": STRING}, ["a, b"]),
        ('{"n": "4"}', {"type": "object", "properties": {"n": NUMBER}}, {"n": 4}),
    ],
)
def test_a_cell_becomes_what_the_schema_wants(cell, schema, value):
    converted = convert_cell(cell, schema)
    assert (converted, type(converted)) == (value, type(value))


@pytest.mark.parametrize(
    ("cell", "schema", "cause"),
    [
        ("1.5", INTEGER, "not a whole number"),
        (True, NUMBER, "not a number"),
        ("12%", NUMBER, "not a number"),
        ("1.234", NUMBER, "ambiguous"),
        ("03/04/2025", DATE, "ambiguous"),
        ("2025-02-30", DATE, "not a date"),
        ("2025-02-03 25:00", MOMENT, "not a date"),
        ("maybe", BOOLEAN, "neither true nor false"),
        ("card_lots", LABELS, "did you mean `card_lost`"),
        ("A-", LABELS, "not a choice"),
        ("#REF!", STRING, "spreadsheet error"),
        (4111111111111110, STRING, "rounded"),
        ('{"a": 1', {"type": "object"}, "not valid JSON"),
    ],
)
def test_a_cell_that_cannot_says_why(cell, schema, cause):
    with pytest.raises(LatticeError, match=cause):
        convert_cell(cell, schema)


def test_a_locale_settles_a_cell():
    assert convert_cell("1.234", NUMBER, Style("de")) == 1234
    assert convert_cell(1.234, STRING, Style("de")) == "1.234"
