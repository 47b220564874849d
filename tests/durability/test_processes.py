"""Several processes on one journal, and Ctrl-C."""

import signal
from collections import Counter

import psutil
import pytest

from tests.durability.shop import BATCH, PAY_THEN_MAIL, RUN, wait_until

EVERY_CALL = Counter(f"{tool} {order}" for tool in ("pay", "mail") for order in "ABCDEFGH")
KEYED = PAY_THEN_MAIL.replace("tool: pay,", "tool: pay, key: $in.order,")


def killed_while_paying(shop):
    shop.hold()
    shop.start(*RUN, calls=1).kill()
    shop.release()
    return shop.lattice("runs", "--json").line["run_id"]


def test_of_two_that_resume_a_run_one_is_told(shop):
    shop.flow("""
nodes:
  check: {op: TOOL_CALL, tool: check, args: {order: $in.order}}
  pay: {op: TOOL_CALL, tool: pay, args: {order: $in.order}, after: [check]}
output: done
""")
    shop.hold()
    first = shop.start(*RUN)
    wait_until(shop.events)
    first.kill()
    shop.project.write("calls.log", "")
    run_id = shop.lattice("runs", "--json").line["run_id"]
    rivals = [shop.start("resume", run_id, "--json") for _ in range(2)]
    wait_until(lambda: shop.calls and not all(each.is_running(0) for each in rivals))
    shop.release()
    winner, loser = sorted((each.said() for each in rivals), key=lambda said: said.status)
    assert winner.line["status"] == "completed"
    assert "already being run by another process" in loser.err
    assert shop.calls == ["pay A"]


def test_two_that_run_one_batch_share_it(shop):
    shop.hold()
    rivals = [shop.start(*BATCH), shop.start(*BATCH, calls=2)]
    shop.release()
    first, second = (each.said() for each in rivals)
    assert (first.status, len(first.lines)) == (0, 8)
    assert first.lines == second.lines
    assert Counter(shop.calls) == EVERY_CALL


@pytest.mark.parametrize(
    ("flow", "runs"), [(KEYED, 3), ("key: $in.order" + PAY_THEN_MAIL, 1)], ids=["tool", "workflow"]
)
def test_a_race_for_a_key_pays_once(flow, runs, shop):
    shop.flow(flow)
    shop.hold()
    rivals = [shop.start(*RUN) for _ in range(3)]
    wait_until(lambda: shop.calls and len(shop.lattice("runs", "--json").lines) == runs)
    assert all(each.is_running(0.1) for each in rivals)
    shop.release()
    assert [each.said().line["output"] for each in rivals] == ["paid A"] * 3
    assert Counter(shop.calls) == {"pay A": 1, "mail A": runs}


def test_a_key_stays_in_doubt_until_its_own_call_is_settled(shop):
    shop.flow(KEYED)
    first = killed_while_paying(shop)
    duplicate = shop.lattice(*RUN).line
    assert duplicate["status"] == "in_doubt"
    assert first in duplicate["error"]
    assert shop.lattice("resolve", duplicate["run_id"], "--fail").status == 1
    assert shop.lattice(*RUN).line["status"] == "in_doubt"
    assert shop.lattice("resolve", first, "--done", '"found"').status == 0
    assert shop.lattice("prune", "--older-than", "0s", "--json").line == {"pruned": 2}
    assert shop.lattice(*RUN).line["output"] == "found"
    assert shop.calls.count("pay A") == 1


@pytest.mark.parametrize(("command", "under_way", "rows"), [(RUN, 1, 1), (BATCH, 2, 8)])
def test_ctrl_c_waits_for_the_calls_under_way(command, under_way, rows, shop):
    shop.hold()
    running = shop.start(*command, calls=under_way)
    running.interrupt()
    assert running.is_running()
    shop.release()
    said = running.said()
    assert (said.status, len(shop.calls)) == (130, under_way)
    assert "lattice resume" in said.err
    assert [each["status"] for each in shop.lattice("resume", "--json").lines] == [
        "completed"
    ] * rows
    assert len(shop.calls) == len(set(shop.calls)) == 2 * rows


def test_a_second_ctrl_c_leaves_the_call_in_doubt(shop):
    shop.flow(PAY_THEN_MAIL.replace("tool: pay", "tool: pay_in_thread"))
    shop.hold()
    hears = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with shop.project.spawn(*RUN, preexec_fn=hears) as process:
        try:
            wait_until(lambda: shop.calls)
            process.send_signal(signal.SIGINT)
            assert "Ctrl-C again" in process.stderr.readline()
            wait_until(lambda: psutil.Process(process.pid).status() == "sleeping")
            process.send_signal(signal.SIGINT)
            _, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130
    assert "Traceback" not in err
    assert shop.lattice("resume", "--json").line["status"] == "in_doubt"
    assert shop.calls == ["pay A"]


def test_a_payment_beside_a_failure_is_in_doubt_after_a_kill(shop):
    shop.flow("""
concurrency: 2
nodes:
  ask: {op: HUMAN, ask: Sure?}
  pay: {op: TOOL_CALL, tool: pay, args: {order: $in.order}}
  check: {op: TOOL_CALL, tool: check, args: {order: $in.order}, retry: {attempts: 1}}
  send: {op: TOOL_CALL, tool: mail, args: {order: $in.order}}
output: done
""")
    shop.hold()
    shop.project.write("refuse", "")
    running = shop.start(*RUN, calls=1)
    wait_until(lambda: any(event["kind"] == "scope_failing" for event in shop.events()))
    assert running.is_running()
    assert shop.lattice("inbox", "--json").lines == []
    running.kill()
    run = shop.lattice("resume", "--json").line
    assert (run["status"], run["error_step"]) == ("in_doubt", "pay")
    run = shop.lattice("resolve", run["run_id"], "--done", '"paid A"', "--json").line
    assert (run["status"], run["error_step"]) == ("failed", "check")
    assert shop.calls == ["pay A"]
    assert shop.lattice("replay", run["run_id"]).status == 0


def test_a_cancel_from_another_process_waits_for_the_call(shop):
    shop.hold()
    running = shop.start(*RUN, calls=1)
    run_id = shop.lattice("runs", "--json").line["run_id"]
    cancelling = shop.start("cancel", run_id, "--json")
    wait_until(lambda: any(event["kind"] == "run_stopping" for event in shop.events()))
    shop.release()
    assert running.said().line["status"] == cancelling.said().line["status"] == "cancelled"
    assert shop.calls == ["pay A"]
    assert shop.lattice("replay", run_id).status == 0
