import re

import pytest

from lattice.lir.errors import FileError
from lattice.tables import read_examples
from lattice.tables.example_edits import edited_examples
from lattice.tables.examples import ExampleRow

TEXT = {"type": "string"}
LABEL = {"enum": ["refund", "other"]}
CLAIM = {
    "type": "object",
    "required": ["id"],
    "properties": {"id": TEXT, "amount": {"type": "number"}},
}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("e.jsonl", '\n{"input": "hi", "expected": {"id": "07", "amount": 4.5}, "by": "Ann"}\n'),
        ("e.csv", 'input,expected\nhi,"{""id"": ""07"", ""amount"": 4.5}"\n'),
        ("e.csv", "Input,ID,Amount\nhi,07,4.50\n"),
        ("e.tsv", "input\texpected.id\texpected.amount\nhi\t07\t4,5\n"),
    ],
)
def test_an_object_is_json_or_a_column_per_field(saved, name, text):
    examples = read_examples(saved(text, name), TEXT, CLAIM)
    assert list(examples) == [(2, "hi", {"id": "07", "amount": 4.5}, False)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("e.csv", "input,expected,Source\na,other, Model\nb,other,person\nc,other,email\n"),
        (
            "e.jsonl",
            '{"input": "a", "expected": "other", "source": "model"}\n'
            '{"input": "b", "expected": "other", "source": 7}\n{"input": "c", "expected": "other"}',
        ),
    ],
)
def test_only_a_row_that_says_so_is_a_models(saved, name, text):
    marks = [row[3] for row in read_examples(saved(text, name), TEXT, LABEL)]
    assert marks == [True, False, False]


def test_a_field_called_source_is_no_mark(saved):
    path = saved("input,source,example_source\na,model,person\nb,web,model\n")
    assert list(read_examples(path, TEXT, {"properties": {"source": TEXT}})) == [
        (2, "a", {"source": "model"}, False),
        (3, "b", {"source": "web"}, True),
    ]


def test_an_example_may_expect_nothing(saved):
    optional = CLAIM | {"required": []}
    assert list(read_examples(saved("input,id\nhi,\n"), TEXT, optional)) == [(2, "hi", {}, False)]
    path = saved('{"input": {"a": 1}, "expected": null}', "e.jsonl")
    assert list(read_examples(path, {}, {"enum": ["a", None]})) == [(1, {"a": 1}, None, False)]


@pytest.mark.parametrize(
    ("name", "text"),
    [("e.jsonl", ""), ("e.jsonl", "\n"), ("e.xlsx", ""), ("e.csv", "input,expected\n")],
)
def test_an_empty_file_has_no_examples(saved, name, text):
    assert list(read_examples(saved(text, name), TEXT, LABEL)) == []


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("e.csv", "input,expected\na,Other\nb,refnd\n", r"e\.csv:3: .*did you mean `refund`"),
        ("e.jsonl", '{"input": "a", "expected": "other"}\n{"input": "b"}', r"e\.jsonl:2: .*both"),
    ],
)
def test_a_bad_example_is_reported_by_line(saved, name, text, cause):
    *_, mistake = read_examples(saved(text, name), TEXT, LABEL)
    assert re.search(cause, str(mistake))


def test_a_file_without_the_columns_is_refused(saved):
    with pytest.raises(FileError, match="one `input` and one `expected`"):
        list(read_examples(saved("ticket,team\na,other\n"), TEXT, LABEL))


@pytest.mark.parametrize(
    "text", ["Text,Label\na,other", "text,input,label,expected\nb,a,refund,other"]
)
def test_text_and_label_stand_for_input_and_expected(saved, text):
    assert list(read_examples(saved(text), TEXT, LABEL)) == [(2, "a", "other", False)]


def test_rows_can_be_added_to_a_file_of_text_and_label(saved):
    path, added = saved("text,label\na,other\n"), [ExampleRow(0, "b", "refund", "model")]
    path.write_bytes(edited_examples(path, {"input": TEXT, "expected": LABEL}, set(), added))
    rows = [row[1:] for row in read_examples(path, TEXT, LABEL)]
    assert rows == [("a", "other", False), ("b", "refund", True)]
