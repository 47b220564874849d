"""Which texts mention a customer."""

import pytest

from lattice.lir.errors import UsageError
from lattice.text.mentions import Mentions


@pytest.mark.parametrize(
    ("wanted", "texts", "others"),
    [
        (
            "Ann",
            ["ANN's", "Annual, by ann", r'"Regards,\nAnn"', "Ａｎｎ"],
            ["Annual", "Joann", "Anné"],
        ),
        ("Ann Lee", ["ann_lee.pdf", "Ann\n> Lee", "Ann%20Lee", "Ann&nbsp;Lee"], ["Ann Leeds"]),
        ("12", ["id 12.", "C-12", "(12)", "١٢"], ["4120", "12.50", "2027-12-01", "rows.csv:12"]),
        (
            "ann@shop.example",
            ["<Ann@Shop.Example>.", "to=ann%40shop.example", "ann@shop.example.eml"],
            ["jo.ann@shop.example", "joann@shop.example", "ann@shop.example.org"],
        ),
        ("Zoë Strauß", ["ZOE\u0308 STRAUSS", r"Zo\u00eb Strau\u00df"], ["Zoe Strauss"]),
        ("Işık", ["IŞIK"], ["Işıklar"]),
        ("İpek", ["ipek"], ["ipekler"]),
        ("Οδυσσέας", ["ΟΔΥΣΣΈΑΣ"], ["Οδυσσέα"]),
        ("Анна", ["от АННА,"], ["Жанна"]),
        ("राम", ["श्री राम ने"], ["रामायण"]),
        ("山田太郎", ["お客様の山田太郎様"], ["山田花子"]),
        ("김철수", ["김철수님께"], ["김철호"]),
    ],
)
def test_only_the_whole_text_matches(wanted, texts, others):
    mentions = Mentions([wanted])
    assert [each for each in (*texts, *others) if mentions.in_text(each)] == texts


def test_a_value_is_searched_in_its_numbers_and_names():
    mentions = Mentions(["12", "Ann"])
    assert mentions.in_value([{"customer": 12.0, "other": 1}]) == "customer: 12"
    assert all(mentions.in_value({"ann": each}) for each in ({}, [], None, 1))
    assert not mentions.in_value({"id": 4120, "total": 12.5, "parts": ["An", "n"]})


@pytest.mark.parametrize("texts", [[], [""], ["Ann", " "], ["a"], ["%_"], [None]])
def test_a_text_that_would_match_anything_is_refused(texts):
    with pytest.raises(UsageError, match="at least two"):
        Mentions(texts)
