"""Ways in which two batches, or a run and its fork, could both make one payment."""

import pytest

RUN = ("run", "flow.yaml", "--json", "--input")
ALL = ["001", "002", "003"]


def edit(shop, name, old, new):
    text = "\n".join(shop.read_lines(name))
    assert old in text
    shop.write(name, text.replace(old, new))


def paid(shop):
    return sorted(shop.read_lines("paid.txt"))


@pytest.fixture
def closed_shop(shop):
    """While the file `closed` is there, the tool does nothing."""
    guard = """
    import os
    from lattice import NothingDone

    def refund(order_id: str, amount: float) -> str:
        if os.path.exists("closed"):
            raise NothingDone("closed")
        with open("paid.txt", "a") as paid:
            print(order_id, file=paid)
        return "paid"
    """
    shop.write("shop.py", guard)
    edit(shop, "flow.yaml", "tool: refund", "tool: refund\n    retry: {attempts: 1}")
    shop.write("closed", "")
    return shop


@pytest.mark.parametrize("default", ["", ", via: {type: string, default: card}"])
def test_a_failed_row_is_not_retried_once_a_later_batch_has_paid_it(closed_shop, default):
    shop = closed_shop
    edit(shop, "flow.yaml", "amount: {type: number}", "amount: {type: number}" + default)
    first, *_ = shop.lattice(*RUN, "rows.csv").lines
    (shop.folder / "closed").unlink()
    edit(shop, "flow.yaml", "100", "200")
    assert shop.lattice(*RUN, "rows.csv").status == 0
    assert shop.lattice("resume", "--failed").status == 0
    assert shop.lattice("resume", first["run_id"], "--json").line["status"] == "repeat"
    shop.lattice("resume", first["batch_id"], "--failed")
    assert paid(shop) == ALL


def test_a_failed_run_is_not_retried_once_its_fork_has_paid(closed_shop):
    shop = closed_shop
    run_id = shop.lattice(*RUN, '{"order_id": "001", "amount": 1}').line["run_id"]
    (shop.folder / "closed").unlink()
    trial = shop.lattice("fork", run_id, "--at", "pay", "--json").line["run_id"]
    fork = shop.lattice("fork", trial, "--at", "pay", "--allow-effects", "--json").line["run_id"]
    assert f"{fork} has taken over" in shop.lattice("resume", "--failed").err
    assert fork in shop.lattice("show", run_id).out
    assert (shop.lattice("replay", run_id).status, paid(shop)) == (0, ["001"])


def interrupt_before_any_row(shop, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr("lattice.runtime.actions.batches.run_batch", interrupt)
        assert shop.lattice(*RUN, "rows.csv").status == 130


@pytest.mark.parametrize("change", ["--again", "100", "output:"])
def test_resume_does_not_start_the_rows_that_a_later_batch_has_paid(shop, monkeypatch, change):
    interrupt_before_any_row(shop, monkeypatch)
    if change != "--again":
        edit(shop, "flow.yaml", change, "200" if change == "100" else "key: $in.order_id\noutput:")
    later = shop.lattice(*RUN, "rows.csv", *(["--again"] if change == "--again" else []))
    resumed = shop.lattice("resume", "--json")
    assert [line["repeat_of"] for line in resumed.lines] == [line["run_id"] for line in later.lines]
    assert paid(shop) == ALL


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("flow.yaml", "amount: {type: number}", "amount: {type: number}, note: {type: integer}"),
        ("flow.yaml", "order_id: {type: string}", "order_id: {type: string}, note: {type: string}"),
        ("rows.csv", "Amount,Note", "Amount,Note,Checked"),
    ],
)
def test_rows_that_are_only_read_differently_are_the_same_rows(shop, name, old, new):
    shop.write("rows.csv", "Order ID,Amount,Note\n001,10,7\n002,20,8\n003,30,9\n")
    shop.lattice(*RUN, "rows.csv")
    edit(shop, name, old, new)
    if name == "rows.csv":
        header, *rows = shop.read_lines(name)
        shop.write(name, "\n".join([header, *(f"{row},yes" for row in rows)]))
    assert (shop.lattice(*RUN, "rows.csv").status, paid(shop)) == (0, ALL)


@pytest.mark.parametrize("indent", ["", "    "])
def test_another_key_makes_the_call_and_adding_or_removing_one_does_not(shop, indent):
    key = f"{indent}key: $in.order_id"
    shop.lattice(*RUN, "rows.csv")
    edit(shop, "flow.yaml", "edges:", f"{key}\nedges:")
    assert (shop.lattice(*RUN, "rows.csv").status, paid(shop)) == (0, ALL)
    edit(shop, "flow.yaml", key, f"{key} + '/1'")
    assert (shop.lattice(*RUN, "rows.csv").status, paid(shop)) == (0, sorted(ALL * 2))
    edit(shop, "flow.yaml", f"{key} + '/1'", "description: no key")
    assert (shop.lattice(*RUN, "rows.csv").status, paid(shop)) == (0, sorted(ALL * 2))


def test_a_cancelled_batch_starts_no_more_rows_and_keeps_no_key(shop, monkeypatch):
    edit(shop, "flow.yaml", "output:", "key: $in.order_id\noutput:")
    shop.write("rows.csv", "Order ID,Amount\n001,10\n002,500\n003,30\n")
    batch_id = shop.lattice(*RUN, "rows.csv", "--limit", 2).lines[0]["batch_id"]
    interrupt_before_any_row(shop, monkeypatch)
    waiting, unstarted = shop.lattice("cancel", batch_id, "--json").lines
    assert waiting["status"] == unstarted["status"] == "cancelled"
    assert shop.lattice("replay", unstarted["run_id"]).status == 0
    assert (shop.lattice("resume", "--json").lines, paid(shop)) == ([], ["001"])
    shop.lattice(*RUN, "rows.csv", "--again")
    assert paid(shop) == ["001", "003"]


def test_identical_rows_are_each_paid(shop):
    shop.write("rows.csv", "Order ID,Amount\n" + "001,10\n" * 20)
    assert (shop.lattice(*RUN, "rows.csv").status, len(paid(shop))) == (0, 20)


def test_a_fork_after_a_call_in_doubt_does_not_make_it_again(shop):
    edit(shop, "flow.yaml", "edges:", "  after: {op: PACK, value: 1, after: [pay]}\nedges:")
    run_id = shop.lattice(*RUN, '{"order_id": "001", "amount": 13}').line["run_id"]
    fork = ("fork", run_id, "--at", "after", "--allow-effects")
    said = shop.lattice(*fork)
    assert (said.status, "`pay` may have acted" in said.err) == (2, True)
    assert shop.lattice(*fork, "--set", 'pay="by hand"').status == 0
    assert "`pay` may have acted" in shop.lattice("cancel", run_id).err
    assert paid(shop) == ["001"]


PAY = "{op: TOOL_CALL, tool: refund, args: {order_id: '001', amount: 1}}"
GATES = {
    "through a switch": f"""
        nodes:
          ask: {{op: HUMAN, ask: "Pay?", out: $vars.ok}}
          which: {{op: SWITCH, value: $vars.ok.approved, after: [ask]}}
          pay: {PAY}
        edges: [{{from: which, to: pay, case: true}}]
        """,
    "with its own schema": f"""
        nodes:
          ask: {{op: HUMAN, ask: "Pay?", schema: {{type: boolean}}, out: $vars.ok}}
          pay: {PAY}
        edges: [{{from: ask, to: pay, when: $vars.ok}}]
        """,
    "inside a body": f"""
        nodes:
          each:
            op: MAP
            over: [1]
            as: n
            max_items: 1
            body:
              nodes: {{ask: {{op: HUMAN, ask: "Pay?", out: $tmp.ok}}}}
              output: $tmp.ok.approved
            out: $vars.all
          pay: {PAY}
        edges: [{{from: each, to: pay, when: all($vars.all)}}]
        """,
}


@pytest.mark.parametrize("gate", GATES)
@pytest.mark.parametrize("answer", ["yes", "no"])
def test_a_fork_pays_only_on_its_own_approval(shop, gate, answer):
    def answer_with(word):
        request = shop.lattice("inbox", "--json").line["request_id"]
        return shop.lattice("answer", request, word, "--json").line

    shop.workflow(GATES[gate] + "output: done")
    shop.lattice(*RUN, "{}")
    run_id = answer_with("yes")["run_id"]
    assert shop.lattice("fork", run_id, "--at", "pay", "--allow-effects").status == 3
    fork = answer_with(answer)
    assert (fork["status"], len(paid(shop))) == ("completed", 2 if answer == "yes" else 1)
    assert shop.lattice("replay", fork["run_id"]).status == 0
