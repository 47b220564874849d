import json

import pytest

from lattice.lir.errors import FileError
from lattice.lir.values import compact
from lattice.runtime.ledger.canonical import canonical_value
from lattice.tables import open_table, read_json

ROWS = [{"order_id": str(n), "text": 'a "],[" b' * (n % 90), "amount": n} for n in range(600)]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.mark.parametrize("name", ["t.json", "t.jsonl"])
@pytest.mark.parametrize(
    "text", [json.dumps(ROWS), json.dumps(ROWS, indent=2), LINES], ids=["line", "indented", "lines"]
)
def test_arrays_and_lines_read_alike_under_either_extension(saved, order, text, name):
    table = open_table(saved("\ufeff" + text, name), order)
    assert (table.total, table.single) == (len(ROWS), False)
    assert [row.value for row in table] == ROWS


def test_numbers_are_not_cut_where_a_read_ends(saved):
    numbers = [n + 0.125 for n in range(30_000)]
    table = open_table(saved(json.dumps(numbers), "t.json"), {"type": "number"})
    assert [row.value for row in table] == numbers


def test_a_long_decimal_keeps_its_digits_and_a_float_s_noise_is_dropped(saved):
    text = "[12345678901234567.89, 19.989999999999998]"
    rows = [row.value for row in open_table(saved(text, "t.json"), {"type": "number"})]
    assert compact(rows) == compact(read_json(text, "--input")) == "[12345678901234567.89,19.99]"
    schema = {"type": "object", "properties": {"sum": {"type": "number"}}}
    (row,) = open_table(saved("sum\n12345678901234567.89\n", "t.csv"), schema)
    assert compact(row.value) == '{"sum":12345678901234567.89}'
    # An earlier version rounded it, and the call that it made must not be made again.
    assert canonical_value(row.value) == canonical_value({"sum": 12345678901234567.89})


def test_one_object_is_a_single_run_and_keeps_its_keys(saved):
    value = {"orderId": " 7 ", "lines": [{"a": None}], "note": None}
    table = open_table(saved(json.dumps(value, indent=1), "t.json"), {})
    assert table.single
    assert [row.value for row in table] == [value]


def test_rows_that_were_labelled_for_eval_are_a_batch_too(saved, order):
    rows = [{"id": 1, "input": each, "expected": {"team": "a"}} for each in ROWS[:2]]
    table = open_table(saved(json.dumps(rows), "t.json"), order)
    assert table.columns == ["id", "input", "expected"]
    assert [row.value for row in table] == ROWS[:2]


def test_keys_match_as_headers_do(saved, order):
    text = '{"Order ID": 7, "text": "a", "x": 1}\n{"order_id": "8", "text": "b", "amount": "2.50"}'
    table = open_table(saved(text, "t.jsonl"), order)
    assert table.columns == ["Order ID", "text", "x", "order_id", "amount"]
    assert [row.value for row in table] == [
        {"order_id": "7", "text": "a"},
        {"order_id": "8", "text": "b", "amount": 2.5},
    ]
    with pytest.raises(FileError, match="required field `text`"):
        open_table(saved('{"order_id": "1", "body": "a"}\n', "t.jsonl"), order)


BAD_VALUES = [
    ('{"a": NaN}', "not a JSON number"),
    ('{"a": 1e999}', "not a JSON number"),
    ('{"a": 1, "a": 2}', '"a" appears twice'),
    ('{"a": "\\ud800"}', "surrogate"),
    pytest.param('{"a": ' + "9" * 5000 + "}", "too large", id="long"),
    pytest.param('{"a": ' + "[" * 70 + "]" * 70 + "}", "64 levels", id="deep"),
]


@pytest.mark.parametrize(("bad", "cause"), [*BAD_VALUES, ("5", "an object is wanted")])
@pytest.mark.parametrize(("name", "form"), [("t.jsonl", "{}\n@\n{}"), ("t.json", "[{},\n@,\n{}]")])
def test_a_bad_item_fails_alone(saved, bad, cause, name, form):
    first, second, third = open_table(saved(form.replace("@", bad), name), {"type": "object"})
    assert (first.value, third.value, second.where) == ({}, {}, f"{name}:2")
    assert cause in second.error


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"a": 1},\n{"a": oops}]', r"t\.json:2: it is not valid JSON"),
        ('[{"a": 1},\n', "ends before its array"),
        ("[{} {}]", "comma is missing"),
        pytest.param("[" * 100_000, "64 levels", id="deep"),
    ],
)
def test_a_broken_array_is_refused_whole(saved, text, cause):
    with pytest.raises(FileError, match=cause):
        open_table(saved(text, "t.json"), {})


@pytest.mark.parametrize(
    ("text", "cause"),
    [*BAD_VALUES, ("{'a': 1}", "double quotes"), pytest.param("[" * 10**5, "64 levels", id="open")],
)
def test_json_on_the_command_line_has_the_same_limits(text, cause):
    with pytest.raises(FileError, match=f"(?s)^--input: .*{cause}"):
        read_json(text, "--input")
