import csv
import re
import shutil

import openpyxl
import pytest

from tests.local.support import TINY
from tests.tutorials.reader import TUTORIALS, Reader

pytestmark = pytest.mark.model

HELPDESK = TUTORIALS.parents[1] / "examples" / "helpdesk"


def fill_in(path):
    """Write the right team in each empty `team` cell, and return how many there were."""
    teams = dict(csv.reader((HELPDESK / "monday-answers.csv").read_text("utf-8").splitlines()))
    tickets = csv.reader((HELPDESK / "monday.csv").read_text("utf-8").splitlines())
    team_of = {text: teams[ticket] for ticket, _, text in tickets}
    book = openpyxl.load_workbook(path)
    header, *rows = book.active.iter_rows()
    rows = [
        {name.value.lower(): cell for name, cell in zip(header, row, strict=True)} for row in rows
    ]
    empty = [row for row in rows if not row["team"].value]
    for row in empty:
        row["team"].value = team_of[row["description"].value]
    book.save(path)
    return len(empty)


def test_an_export_with_no_labels_is_taught_and_sorted(project):
    folder = project.folder
    shutil.copy(HELPDESK / "monday.csv", folder / "tickets.csv")
    shutil.copy(HELPDESK / "tuesday.csv", folder / "sample.csv")
    project.write("lattice.toml", f'[models]\nSMALL_EXEC = "local:{TINY}"')
    with Reader("teach-triage", folder) as reader:
        reader.follow("Name the teams")
        reader.follow("Answer some tickets")
        fill_in(folder / "ask.xlsx")
        reader.follow("Learn the answers")
        reader.type("set +e")  # Unsure rows make `run` exit with 1.
        reader.follow("Run the export")
        reader.type("set -e")
        unsure = fill_in(folder / "results.xlsx")
        reader.follow("Make it better")
        measured = reader.follow("Measure it")
    assert TINY not in reader.printed, "topics must load no language model"
    assert 0 < unsure < 72 - 30 and len(project.read_lines("team.jsonl")) == 30 + unsure
    assert float(re.search(r"([\d.]+)% \(.*\) +of those answered", measured)[1]) > 80
