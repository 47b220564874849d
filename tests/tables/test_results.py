import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lattice.lir.errors import FileError
from lattice.tables import Blank, ResultWriter, open_table

SUFFIXES = [".csv", ".tsv", ".jsonl", ".json", ".xlsx"]


def write(path, columns, rows):
    with ResultWriter(path, columns) as writer:
        for row in rows:
            writer.write(row)
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_values_read_back(tmp_path, suffix):
    kinds = {"id": "string", "n": "number", "big": "integer", "ok": "boolean", "tags": "array"}
    schema = {"properties": {name: {"type": kind} for name, kind in kinds.items()}}
    rows = [["007", -1.234, 10**18 + 1, True, ["a, b"]], ["=1+1", 2, -3, False, []]]
    table = open_table(write(tmp_path / f"r{suffix}", list(kinds), rows), schema)
    assert [list(row.value.values()) for row in table] == rows


AWKWARD = st.sampled_from([*"='+-@\",;|\t\r\n 1\0\x1b😀é", "_x0041_", "_x005F_", "#N/A", "\uffff"])


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.lists(AWKWARD, min_size=1, max_size=6).map("".join), min_size=20, max_size=20))
def test_any_text_reads_back(tmp_path_factory, suffix, texts):
    path = tmp_path_factory.mktemp("results") / f"r{suffix}"
    write(path, ["n", "text"], enumerate(texts))
    assert [row.cells["text"] for row in open_table(path, {})] == texts


@pytest.mark.parametrize("text", ["😀" * 20_000, "ab \x01" * 30_000], ids=["astral", "controls"])
def test_text_too_long_for_a_cell_is_not_lost(tmp_path, text):
    path = write(tmp_path / "r.xlsx", ["a", "b"], [[text, text + "!"]])
    assert "continued in Long text" in openpyxl.load_workbook(path).active["A2"].value
    assert [row.cells for row in open_table(path, {})] == [{"a": text, "b": text + "!"}]


def test_text_never_becomes_a_formula(tmp_path):
    row = ["=1+1", "+1", "-a", "@b", -5, "-5.5"]
    columns = ["=a", *"bcdef"]
    assert write(tmp_path / "r.csv", columns, [row]).read_bytes() == (
        b"\xef\xbb\xbf'=a,b,c,d,e,f\r\n'=1+1,'+1,'-a,'@b,-5,-5.5\r\n"
    )
    header, cells = openpyxl.load_workbook(write(tmp_path / "r.xlsx", columns, [row])).active
    assert [cell.value for cell in cells] == row
    assert "".join(cell.data_type for cell in (header[0], *cells)) == "sssssns"


def test_a_review_sheet_has_drop_downs_and_survives_being_saved(tmp_path):
    labels = [f"a rather long label, number {n}" for n in range(150)]
    rows = [[f"text {n}", Blank(tuple(labels))] for n in range(60)]
    path = write(tmp_path / "r.xlsx", ["text", "answer"], rows)
    book = openpyxl.load_workbook(path)
    (rule,) = book.active.data_validations.dataValidation
    sheet, cells = rule.formula1.split("!")
    assert [cell.value for (cell,) in book[sheet][cells]] == labels
    assert (str(rule.sqref), book.active.freeze_panes) == ("B2:B61", "A2")
    book.active["B61"] = labels[-1]
    book.save(path)
    table = open_table(path, {})
    assert [row.value["answer"] for row in table] == [None] * 59 + labels[-1:]
    assert table.warnings == []


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failure_leaves_the_earlier_file_and_nothing_else(saved, tmp_path, suffix):
    path = saved("earlier", f"r{suffix}")
    with pytest.raises(KeyboardInterrupt), ResultWriter(path, ["a"]) as writer:
        for number in range(100):
            writer.write([number])
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"


@pytest.mark.parametrize(
    ("name", "cause"),
    [("r.xls", "extension"), ("absent/r.csv", "No such file"), ("folder.csv", "cannot write")],
)
def test_a_path_that_cannot_be_written_fails_at_once(tmp_path, name, cause):
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(FileError, match=cause), ResultWriter(tmp_path / name, ["a"]):
        pytest.fail("rows would be run for nothing")


def test_results_that_cannot_take_their_place_are_kept(tmp_path):
    with pytest.raises(FileError) as raised, ResultWriter(tmp_path / "r.csv", ["a"]) as writer:
        writer.write([1])
        (tmp_path / "r.csv").mkdir()
    (kept,) = tmp_path.glob(".*.csv")
    assert str(kept) in raised.value.fix
    assert kept.read_text("utf-8-sig").split() == ["a", "1"]
