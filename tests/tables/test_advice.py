import pytest

from lattice.lir.advice import spell_options
from lattice.lir.errors import FileError
from lattice.tables.table import open_table

SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}


def test_options_are_respelled_and_a_users_own_words_are_not(tmp_path):
    (path := tmp_path / "rows.csv").write_text("--sheet,b\n1,2\n")
    with pytest.raises(FileError) as raised:
        open_table(path, SCHEMA, mapping={"text": "--map"})
    assert raised.value.message == "--map names the column `--map`, which is not there"
    spelled = spell_options(raised.value.message, str.upper)
    assert spelled == "MAP names the column `--map`, which is not there"


def test_an_error_lists_the_fields_that_have_no_column(tmp_path):
    (path := tmp_path / "rows.csv").write_text("a,b\n1,2\n")
    with pytest.raises(FileError) as raised:
        open_table(path, SCHEMA)
    assert raised.value.details == {"unbound_fields": ["text"]}
    assert spell_options(raised.value.fix, str.upper).endswith('as in MAP "text=COLUMN"')
