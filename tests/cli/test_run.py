import csv
import json

import pytest

ONE = '{"order_id": "001", "amount": %s}'
RUN = ("run", "flow.yaml", "--input")


@pytest.mark.parametrize(
    ("amount", "status", "exit_status"),
    [(10, "completed", 0), ('"ten"', "failed", 1), (500, "waiting", 3), (13, "in_doubt", 3)],
)
def test_json_is_one_line_and_the_exit_status_says_how_it_ended(shop, amount, status, exit_status):
    said = shop.lattice(*RUN, ONE % amount, "--json")
    assert (said.line["status"], said.status) == (status, exit_status)
    assert {"run_id", "output", "error", "cost_usd", "model_calls"} <= said.line.keys()


@pytest.mark.parametrize(
    ("stdin", "runs"),
    [
        (ONE % 1, 1),
        (json.dumps({"order_id": "1", "amount": 1}, indent=2), 1),
        (f"{ONE % 1}\n{ONE % 2}\n", 2),
        (f"[{ONE % 1}, {ONE % 2}]", 2),
        ("order_id,amount\n1,1\n2,2\n", 2),
    ],
)
def test_standard_input_takes_every_text_format(shop, stdin, runs):
    said = shop.lattice(*RUN, "-", "--json", stdin=stdin)
    assert [line["status"] for line in said.lines] == ["completed"] * runs


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (['{"order_id": '], "--input"),
        (["nowhere.csv"], "nowhere.csv"),
        (["rows.csv", "--out", "rows.csv"], "overwrite the input"),
        (["rows.csv", "--out", "results.doc"], "results.doc"),
        (["rows.csv", "--map", "amount"], "field=Column"),
        (["rows.csv", "--map", "amount=Amuont"], "Amount"),
        (["rows.csv", "--max-usd", "inf"], "cap"),
    ],
)
def test_bad_usage_is_refused_before_any_call(shop, args, message):
    said = shop.lattice(*RUN, *args)
    assert (said.status, said.out, shop.read_lines("paid.txt")) == (2, "", [])
    assert message in said.err


def test_results_keep_the_original_columns_and_a_bad_row_fails_alone(shop):
    shop.write("rows.csv", "Order ID;Amount;Status\n001;10;=1+1\n\n002;lots;open\n003;30;open\n")
    said = shop.lattice(*RUN, "rows.csv", "--out", "results.csv")
    header, first, second, third = csv.reader(shop.read_lines("results.csv"))
    assert header == ["Order ID", "Amount", "Status", "receipt", "run_status", "run_id", "error"]
    assert first[:5] == ["001", "10", "'=1+1", "paid 001", "completed"]
    assert (second[4], third[4], said.status) == ("failed", "completed", 1)
    assert "rows.csv:4" in second[6]
    assert "2 completed, 0 unsure, 1 failed" in said.err


def test_the_same_command_continues_a_batch(shop):
    first = shop.lattice(*RUN, "rows.csv", "--json", "--limit", 2).lines
    whole = shop.lattice(*RUN, "rows.csv", "--json").lines
    assert whole[:2] == first
    assert sorted(shop.read_lines("paid.txt")) == ["001", "002", "003"]
    shop.lattice(*RUN, "rows.csv", "--again")
    assert len(shop.read_lines("paid.txt")) == 6


@pytest.mark.parametrize("changed", ["rows.csv", "copy.csv", "flow.yaml"])
def test_a_change_repeats_no_call_and_lets_new_rows_go_on(shop, changed):
    first = shop.lattice(*RUN, "rows.csv", "--json").lines[1]["run_id"]
    if changed == "flow.yaml":
        shop.write(changed, "\n".join(shop.read_lines(changed)).replace("100", "200"))
    else:
        shop.write(changed, "Order ID,Amount\n004,40\n002,20\n")
    said = shop.lattice(*RUN, changed.replace("flow.yaml", "rows.csv"))
    assert (said.status, len(shop.read_lines("paid.txt"))) == (0, 3 + (changed != "flow.yaml"))
    assert f"a repeat of {first}" in said.out.splitlines()[1]
    assert "lattice again" in said.err


def test_a_file_of_new_rows_is_simply_a_new_batch(shop):
    shop.lattice(*RUN, "rows.csv")
    shop.write("rows.csv", "Order ID,Amount\n004,40\n")
    assert shop.lattice(*RUN, "rows.csv").status == 0


def test_with_a_key_a_changed_file_runs_only_its_new_rows(shop):
    shop.write("flow.yaml", "\n".join([*shop.read_lines("flow.yaml"), "key: $in.order_id"]))
    shop.lattice(*RUN, "rows.csv")
    shop.write("rows.csv", "Order ID,Amount\n002,20\n004,40\n004,40\n")
    assert shop.lattice(*RUN, "rows.csv").status == 0
    assert sorted(shop.read_lines("paid.txt")) == ["001", "002", "003", "004"]


def test_a_dry_run_lists_the_calls_and_makes_none(shop):
    shop.write("rows.csv", "Order ID,Amount\n001,10\n002,500\n")
    said = shop.lattice(*RUN, "rows.csv", "--dry-run")
    assert said.out.splitlines() == [
        'rows.csv:2: would call refund(amount=10, order_id="001")',
        'rows.csv:3: might call refund(amount=500, order_id="002")',
    ]
    assert (said.status, shop.read_lines("paid.txt")) == (0, [])
    assert shop.lattice("runs", "--json").lines == []


def test_a_dry_run_makes_up_no_result(shop):
    shop.workflow(
        """
        nodes:
          each:
            op: MAP
            over: [a, b]
            as: id
            max_items: 2
            body:
              nodes:
                pay: {op: TOOL_CALL, tool: refund, args: {order_id: $tmp.id, amount: 1}}
              output: $ctx.nodes.pay.outcome
            out: $vars.all
          next:
            op: TOOL_CALL
            after: [each]
            tool: refund
            args: {order_id: "{{ join($vars.all) }}", amount: 2}
        output: $vars.all
        """
    )
    line = shop.lattice("run", "flow.yaml", "--dry-run", "--json").line
    calls = [
        (call["node"], call["args"] and call["args"]["order_id"]) for call in line["would_call"]
    ]
    assert calls == [("each[0]/pay", "a"), ("each[1]/pay", "b"), ("next", None)]
    assert line["output"] is None


def test_export_writes_a_batch_as_it_now_stands(shop):
    shop.write("rows.csv", "Order ID,Amount\n001,500\n")
    batch = shop.lattice(*RUN, "rows.csv", "--json").line["batch_id"]
    shop.lattice("answer", shop.lattice("inbox", "--json").line["request_id"], '{"approved": true}')
    (shop.folder / "rows.csv").unlink()
    assert shop.lattice("export", batch, "--out", "now.jsonl").status == 0
    row = json.loads(*shop.read_lines("now.jsonl"))
    assert (row["Order ID"], row["receipt"], row["status"]) == ("001", "paid 001", "completed")


def test_control_characters_never_reach_the_terminal(shop):
    said = shop.lattice(*RUN, '{"order_id": "\\u001b]0;x\\u009b", "amount": 1}', "--json")
    shown = shop.lattice("show", said.line["run_id"]).out
    assert said.line["output"] == {"receipt": "paid \x1b]0;x\x9b"}
    assert not {"\x1b", "\x9b"} & set(said.out + shown)
