import json
import os

import openpyxl
import pytest

from lattice import Runtime, Workflow
from tests.connectors.support import calling, run

SUPPLIERS = """
    No.,Name,IBAN,Tax id,Limit
    00101,Nordwind Logistics GmbH,DE89 3704 0044 0532 0130 00,CHE-123.456.789,"1,200.50"
    00102,Müller & Söhne KG,AT61 1904 3002 3457 3201,,300
    00103,Johnson Plumbing Ltd,GB29 NWBK 6016 1331 9268 19,,40
    00104,Acme Steel Ltd,GB33 BUKB 2020 1555 5555 55,,50
    00105,Acme Steel Inc.,GB33 BUKB 2020 1555 5555 55,,60
    00106,Bauer Bau GmbH,,A-17,70
    00107,Orion Ltd,,12-3,80
    00108,Orion Foods Ltd,,,90
    00109,Anna Johnson,,,1
    00110,Broken Row Ltd,,,plenty
    00111,रमा ट्रेडर्स,,,2
"""
TOOL = """
    [tools.supplier]
    table = "suppliers.csv"
    keys = ["id", "iban", "tax_id"]
    names = "name"
    columns = { id = "No." }
    result = { required = ["id", "name"], properties = { limit = { type = "number" } } }
"""
NORDWIND, ACME = "DE89370400440532013000", "GB33BUKB20201555555555"

CASES = [
    ({"id": "00101"}, "exact", "1"),
    ({"iban": NORDWIND.lower()}, "exact", "1"),
    ({"tax_id": "CHE123456789"}, "exact", "1"),
    ({"tax_id": "a17"}, "exact", "6"),
    ({"name": "MUELLER AND SOEHNE KG"}, "exact", "2"),
    ({"name": "Acme Steel Limited", "iban": " "}, "exact", "4"),
    ({"name": "Acme Steel Inc", "iban": ACME}, "exact", "5"),
    ({"name": "nordwind logistics"}, "approximate", "1"),
    ({"name": "Nordwind Logistcs GmbH"}, "approximate", "1"),
    ({"name": "Nordwnid Logistics"}, "approximate", "1"),
    ({"name": "Invoice 7\nJohnson Plumbing Ltd\n1 Mill Road"}, "approximate", "3"),
    ({"name": "Nordwnd Logistics", "iban": NORDWIND}, "approximate", "1"),
    # Identifiers that are nearly right.
    ({"id": 101}, "unsure", "1"),
    ({"iban": NORDWIND[:-1] + "1"}, "unsure", "1"),
    ({"iban": NORDWIND.replace("0", "O")}, "unsure", "1"),
    ({"tax_id": "123"}, "unsure", "7"),
    # Duplicates and ties.
    ({"iban": ACME}, "unsure", "45"),
    ({"name": "Acme Steel"}, "unsure", "45"),
    ({"name": "Orion"}, "unsure", "78"),
    # Other companies and people.
    ({"name": "Johnston Plumbing Ltd"}, "unsure", "3"),
    ({"name": "Nordwind Logistics AG"}, "unsure", "1"),
    ({"name": "Nordwind Logistics Holding GmbH"}, "unsure", "1"),
    ({"name": "Nordwind Logistics\nHolding GmbH"}, "unsure", "1"),
    ({"name": "Nordwind Logistic GmbH"}, "unsure", "1"),
    ({"name": "Nordwind"}, "unsure", "1"),
    ({"name": "Baur Bau GmbH"}, "unsure", "6"),
    ({"name": "Anna Johnston"}, "unsure", "9"),
    # A listed company that someone else's invoice mentions.
    ({"name": "Zebra Catering Ltd\nNordwind Logistics GmbH"}, "unsure", "1"),
    ({"name": "Pia Roth\nNordwind Logistics GmbH"}, "unsure", "1"),
    ({"name": "Invoice 7\nPia Roth\nDelivered by\nNordwind Logistics GmbH"}, "unsure", "1"),
    # Columns that disagree, as when an invoice gives a known supplier a new account.
    ({"name": "Nordwind Logistics GmbH", "iban": "FR7630006000011234567890189"}, "unsure", "1"),
    ({"name": "Johnson Plumbing Ltd", "iban": NORDWIND}, "unsure", "31"),
    ({"name": "Nordwind Holding GmbH", "iban": NORDWIND}, "unsure", "1"),
    ({"name": "Zebra Catering", "iban": NORDWIND}, "unsure", "1"),
    ({"name": "Broken Row Ltd"}, "unsure", ""),
    ({"name": "Zebra Catering"}, "none", ""),
    ({"name": "???"}, "none", ""),
    ({"iban": None}, "none", ""),
]


@pytest.fixture
def suppliers(project):
    project.write("lattice.toml", TOOL)
    calling(project, "supplier")
    return project.write("suppliers.csv", SUPPLIERS)


def test_a_row_is_given_only_when_it_is_sure(project, suppliers):
    project.write("rows.jsonl", "\n".join(json.dumps(given) for given, _, _ in CASES))
    runs = project.lattice("run", "flow.yaml", "--input", "rows.jsonl", "--json").lines
    for (given, match, meant), each in zip(CASES, runs, strict=True):
        found = each["output"]
        rows = [found["row"]] if found["row"] else found["candidates"]
        ids = "".join(row["id"].removeprefix("0010") for row in rows)
        assert (found["match"], ids) == (match, meant), (given, found)
        assert bool(found["row"]) == (match in ("exact", "approximate")) != bool(found["reason"])
    assert runs[0]["output"]["row"]["limit"] == 1200.5
    assert "line 11 cannot be used: column `Limit`" in runs[-4]["output"]["reason"]


def test_names_that_differ_in_a_vowel_sign_are_different(project, suppliers):
    assert run(project, {"name": "रमा ट्रेडर्स"})["output"]["match"] == "exact"
    assert run(project, {"name": "राम ट्रेडर्स"})["output"]["row"] is None


def test_a_workbook_keeps_its_zeros_and_its_filtered_rows(project):
    book = openpyxl.Workbook()
    for row in (["Orders, March"], ["Order no", "Cost centre"], [42, "0070"], [43, "0080"]):
        book.active.append(row)
    book.active["A3"].number_format = "00000"
    book.active.row_dimensions[3].hidden = True
    book.save("orders.xlsx")
    project.write("lattice.toml", 'tools.order = { table = "orders.xlsx", keys = "order_no" }')
    calling(project, "order", order_no="string")
    row = run(project, {"order_no": "00042"})["output"]["row"]
    assert row == {"order_no": "00042", "cost_centre": "0070"}


async def test_an_edit_is_picked_up_though_size_and_time_stay(project, suppliers):
    flow, before = Workflow.load("flow.yaml"), suppliers.stat()
    async with Runtime() as rt:
        assert (await rt.run(flow, {"id": "00102"})).output["row"]["limit"] == 300
        project.write("suppliers.csv", SUPPLIERS.replace(",300", ",999"))
        os.utime(suppliers, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert (await rt.run(flow, {"id": "00102"})).output["row"]["limit"] == 999


def test_a_batch_run_again_sees_the_edited_table(project, suppliers):
    project.write("rows.csv", "name\nZebra Ltd\nOrion Ltd\n")
    command = "run", "flow.yaml", "--input", "rows.csv", "--json"
    assert project.lattice(*command).lines[0]["output"]["match"] == "none"
    project.write("suppliers.csv", SUPPLIERS + "    00112,Zebra Ltd,,,5\n")
    assert project.lattice(*command).lines[0]["output"]["match"] == "exact"


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "No such file"), ("No.,Name,Tax id,IBAN no\n1,A,,\n", "no column `iban`")],
)
def test_a_table_that_cannot_be_used_stops_the_run_until_it_can(project, suppliers, content, words):
    suppliers.write_text(content) if content else suppliers.unlink()
    said = project.lattice("check", "flow.yaml")  # A missing file may be on another machine.
    assert (said.status, words in said.out) == (bool(content), True)
    said = project.lattice("run", "flow.yaml", "--input", '{"id": "00101"}')
    assert said.status and words in said.err
    project.write("suppliers.csv", SUPPLIERS)
    assert project.lattice("resume", "--json").line["output"]["match"] == "exact"


def test_a_person_settles_a_doubtful_match_and_only_then_is_it_paid(project, suppliers):
    project.write("bank.py", "def pay(iban: str) -> str:\n    return iban")
    project.write("lattice.toml", TOOL + '    [tools.pay]\n    python = "bank:pay"')
    project.workflow("""
        input: {required: [text], properties: {text: {type: string}}}
        nodes:
          find: {op: TOOL_CALL, tool: supplier, args: {name: $in.text}, out: $vars.found}
          which:
            op: HUMAN
            ask: "Which supplier? {{ $vars.found.reason }}: {{ $vars.found.candidates }}"
            schema: {required: [id], properties: {id: {type: string}}}
            out: $vars.answer
          again: {op: TOOL_CALL, tool: supplier, args: {id: $vars.answer.id}, out: $vars.found}
          pay:
            op: TOOL_CALL
            tool: pay
            args: {iban: $vars.found.row.iban ?? ""}
            join: any
            out: $vars.paid
        edges:
          - {from: find, to: which, when: not exists($vars.found.row)}
          - {from: which, to: again}
          - {from: find, to: pay, when: exists($vars.found.row)}
          - {from: again, to: pay, when: exists($vars.found.row)}
        output: $vars.paid ?? null
    """)
    assert run(project, {"text": "Johnston Plumbing"})["status"] == "waiting"
    request = project.lattice("inbox", "--json").line
    assert "Johnson Plumbing Ltd" in request["ask"]
    answered = project.lattice("answer", request["request_id"], '{"id": "00103"}', "--json")
    assert answered.line["output"].startswith("GB29")


@pytest.mark.parametrize(
    ("args", "output", "words"),
    [
        ("{nmae: x}", "1", "did you mean `name`"),
        ("{name: x}", "$vars.r.row.limit + 1", "null"),
        ("{name: x}", '$vars.r.match == "sure"', "unsure"),
    ],
)
def test_check_knows_the_arguments_and_the_result(project, suppliers, args, output, words):
    node = f"{{op: TOOL_CALL, tool: supplier, args: {args}, out: $vars.r}}"
    project.workflow(f"nodes: {{find: {node}}}\noutput: {output}")
    said = project.lattice("check", "flow.yaml")
    assert said.status and words in said.out + said.err


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("", "no column to find a row by"),
        (', keys = "a", effect = "once"', "only read"),
        (', keys = "a", max_rows = 3', "`max_rows` goes only with `sql`"),
    ],
)
def test_wrong_settings_are_named(project, settings, words):
    project.write("lattice.toml", f'tools.t = {{ table = "a.csv"{settings} }}')
    calling(project, "t")
    assert words in project.lattice("check", "flow.yaml").err
