"""Searching runs by their text, which gives the same results in both databases."""

import random
import time
from dataclasses import replace

from lattice.contracts.batches import RowRecord
from lattice.contracts.runs import RunFilter
from lattice.journal.sql.checksums import dump
from tests.journal.records import add_batch, add_run, event, ids

TEXTS = {
    "french": ("Élodie a reçu l’œuvre", "élodie", "ELODIE", "E\u0301lodie", "oeuvre", "l'œuvre"),
    "german": ("Die Stromrechnung, Hauptstraße 5", "rechnung", "HAUPTSTRASSE 5", "5 strom"),
    "turkish": ("İSTANBUL ışık Łódź", "istanbul", "ISIK", "lodz"),
    "greek": ("Ο λογαριασμός", "ΛΟΓΑΡΙΑΣΜΟΣ"),
    "russian": ("Счёт оплачен", "счет", "ОПЛАЧ"),
    "arabic": ("الفَاتُورَة رقم ٤٥٦٧", "فاتورة", "4567"),
    "hindi": ("मेरा भुगतान नहीं हुआ", "भुगतान"),
    "chinese": ("我想申请退款，订单号是X99。", "退款", "款", "申请退款 x99", "我想申请退款"),
    "japanese": ("請求書をダウンロードできません", "ダウンロード", "ﾀﾞｳﾝﾛｰﾄﾞ", "請求書"),
    "korean": ("환불을 요청합니다", "환불"),
    "thai": ("ฉันต้องการขอคืนเงินค่าสินค้า", "คืนเงิน"),
    "order": ("Order A-17 of INV-2026-000123", "a-17", "A17", "000123", "inv-2026-000123", "0123"),
    "decoy": ("A box of 17, for ann at example.com: 2026 INV 请申", "box"),
    "address": ("ann@example.com wrote", "ANN@example.com", "ann@exam"),
    "typeset": ("Of\ufb01ce sub\u00adscription 💸", "office", "subscription", "💸"),
    "iban": ("DE89370400440532013000", "de89370400440532013000", "0400440532013000"),
    "near": ("DE89370400440532013001", "DE89370400440532013001"),
}  # fmt: skip


def found(journal, text, **wanted):
    return ids(journal.runs.search(RunFilter(text=text, **wanted), 99).items)


def end(journal, run, value):
    assert journal.runs.claim(run.run_id)
    version = journal.runs.get(run.run_id).version
    ended = replace(run, status="completed", outcome={"value": value})
    journal.runs.save(ended, [event(run.run_id, version)])
    journal.runs.release(run.run_id)


def test_a_word_is_found_in_any_script_and_case_and_only_where_it_is(journal):
    for name, (text, *_) in TEXTS.items():
        add_run(journal, name, "completed", input={"text": text})
    for name, (text, *queries) in TEXTS.items():
        for query in (text, *queries):
            assert found(journal, query) == [name], query
    assert found(journal, "elodie rechnung") == found(journal, "退申") == []


def test_any_part_of_three_characters_is_found(journal):
    chance = random.Random(1)
    texts = ["".join(chance.choices("abcdefgh123-./ é", k=60)) for _ in range(10)]
    for number, text in enumerate(texts):
        add_run(journal, f"r{number}", input=text)
    for number, text in enumerate(texts):
        for word in text.split():
            start = chance.randrange(len(word))
            part = word[start : start + chance.randrange(3, 30)]
            if sum(map(str.isalnum, part)) >= 3:
                assert f"r{number}" in found(journal, part), (text, part)


def test_a_query_is_only_text(journal):
    add_run(journal, "a", input='Refund 50% of "A_1" OR NOT\\\n\0!')
    add_run(journal, "b", input="refund 500")
    for text in ("50%", '"a_1"', "refund OR", "NOT refund", "refund:* & !50", "(or\0'"):
        assert found(journal, text) == ["a"], text
    for text in ("'; --", "%", "*", "\ud800", "y" * 60_000, " ".join(map(str, range(9000)))):
        assert found(journal, text) == []


def test_all_of_a_large_input_and_output_is_searched(journal, monkeypatch):
    filler = " ".join(f"word{number}x" for number in range(20_000))
    run = add_run(journal, "large", input={"pages": [f"aardvark {filler} Zanzibar-77"]})
    end(journal, run, {"lines": [filler, {"total": 1234.5, "payee": "Quixote"}]})
    for _ in ("among the newest runs", "in the index"):
        assert found(journal, "aardvark zanzibar-77 quixote 1234.5 word19999x") == ["large"]
        assert found(journal, "aardvark absent") == []
        if journal.is_shared:
            monkeypatch.setattr("lattice.journal.postgres.search_index._TRIED_IN_TURN", 0)


def test_the_id_workflow_key_error_and_cells_are_searched(journal):
    add_run(journal, "run_00ab12cd34ef5678", workflow="pay_refunds", key="order-77")
    add_batch(journal, "b", [])
    journal.batches.add_rows("b", [RowRecord(0, "scan.pdf", {"sum": "twelve"}, None, error="no")])
    add_run(journal, "unreadable", "failed", input=None, outcome={"message": "not a number"})
    journal.batches.set_run("b", 0, "unreadable")
    for text in ("run_00ab12cd34ef5678", "run_00ab", "00AB12", "refunds", "ORDER-77"):
        assert found(journal, text) == ["run_00ab12cd34ef5678"], text
    assert found(journal, "twelve scan.pdf number") == ["unreadable"]


def test_a_search_sees_what_another_writer_has_just_changed(journal, connect):
    writer = connect()
    run = add_run(writer, "a", input="question")
    assert found(journal, "question") == ["a"]
    assert not journal.search_index.has_unread()
    for before, after in (("nothing", "first"), ("first", "second")):
        end(writer, run, after)
        assert (found(journal, f"question {after}"), found(journal, before)) == (["a"], [])
        assert not journal.search_index.has_unread()


def test_text_combines_with_filters_and_pages(journal):
    with journal.transaction():
        for n in range(1100):
            add_run(journal, f"r{n}", "completed" if n % 500 else "failed", input=f"all n{n // 3}")
    assert not journal.search_index.update(0)
    assert found(journal, "all", statuses=["failed"]) == ["r1000", "r500", "r0"]
    assert found(journal, "all", workflow="other") == []
    first = journal.runs.search(RunFilter(text="all n0"), 2)
    second = journal.runs.search(RunFilter(text="all n0"), 2, first.next)
    assert (ids(first.items), ids(second.items), second.next) == (["r2", "r1"], ["r0"], None)


def test_pruning_and_clearing_leave_no_word_behind(journal, place):
    add_run(journal, "old", "completed", input="Xylophonist")
    add_run(journal, "kept", "waiting", input="drummer")
    assert found(journal, "xylophonist") == ["old"]
    assert journal.prune(time.time() + 1) == 1
    assert journal.database.value("SELECT count(*) FROM search_terms") == 1
    if not journal.is_shared:
        assert not any(
            b"phonist" in each.read_bytes() for each in place.parent.glob("*.db*") if each.is_file()
        )
    journal.search_index.clear()
    assert journal.database.value("SELECT count(*) FROM search_terms") == 0
    assert found(journal, "drummer") == ["kept"]


def test_a_run_that_is_erased_while_it_is_being_read_is_not_indexed(journal, monkeypatch):
    add_run(journal, "a", "completed", input="Xylophonist")
    store = journal.search_index._store

    def erase_first(terms):
        journal.database.write("UPDATE runs SET input = ?1, outcome = ?1", dump({}))
        journal.search_index.clear()
        store(terms)

    with monkeypatch.context() as patch:
        patch.setattr(journal.search_index, "_store", erase_first)
        journal.search_index.update(60)
    assert (found(journal, "xylophonist"), found(journal, "flow")) == ([], ["a"])
