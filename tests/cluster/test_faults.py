"""Workers that die, freeze or lack something, and servers that go away."""

import pytest

from lattice.contracts.event_codec import EFFECT_ENDED
from tests.cluster.chaos import Chaos
from tests.cluster.rig import TOOLS
from tests.cluster.temporal import free_ports, wait_until

pytestmark = pytest.mark.cluster

PAY = ("run", "pay.yaml", "--input", '{"n": 1}')


def test_with_no_worker_or_no_temporal_the_command_says_so_and_nothing_is_lost(rig):
    rig.machine("desk", patience=1)
    said = rig.project.lattice(*PAY)
    assert said.status == 1
    assert "no worker answers" in said.err
    assert "`lattice worker`" in said.err

    nowhere = f"127.0.0.1:{free_ports(1)[0]}"
    rig.machine("desk", patience=1, address=nowhere)
    said = rig.project.lattice("run", "pay.yaml", "--input", rig.rows([2, 3]))
    assert said.status == 1
    assert f"Temporal at {nowhere} cannot be reached" in said.err
    assert "is accepted" in said.err
    rig.spawn("worker").wait_to_say("cannot be reached")

    rig.worker()
    rig.wait_for("completed", 3)
    assert rig.payments() == {1: 1, 2: 1, 3: 1}


def test_a_row_that_kills_its_worker_fails_alone_on_the_next(rig):
    first = rig.worker("--concurrency", 1)
    command = rig.spawn("run", "pay.yaml", "--input", rig.rows([666, 1, 2]))
    assert first.wait(60) == -9
    second = rig.worker()
    assert command.wait(90) == 1
    assert "`look` kills its process on this input" in command.said
    assert (second.poll(), rig.payments()) == (None, {1: 1, 2: 1})


def test_a_run_that_temporal_has_forgotten_is_sent_again(rig, temporal):
    forgotten = rig.machine("before", queue="forgotten")
    command = rig.spawn(*PAY, project=forgotten)
    (run,) = rig.wait_for("running")
    wait_until(lambda: temporal.ask("workflow", "terminate", f"--workflow-id={run.run_id}"))
    command.kill()
    rig.worker()
    assert rig.project.lattice("resume", run.run_id).out == "receipt 1\n"


def test_another_journals_worker_on_the_same_queue_says_so_and_loses_nothing(rig, postgres):
    stranger = rig.worker(env={"RIG_DATABASE": postgres.new_database()})
    command = rig.spawn(*PAY)
    stranger.wait_to_say("two journals share this queue")
    command.kill()
    rig.worker()
    rig.wait_for("completed")


def test_a_worker_says_what_is_wrong_with_its_namespace_or_database(rig):
    stranger = rig.spawn("worker", project=rig.machine("other", namespace="elsewhere"))
    url = f"postgresql://lattice:hunter2-secret@127.0.0.1:{free_ports(1)[0]}/lattice"
    cut_off = rig.spawn("worker", RIG_DATABASE=url)
    assert (stranger.wait(60), cut_off.wait(60)) == (1, 2)
    assert "has no namespace `elsewhere`" in stranger.said
    assert "127.0.0.1" in cut_off.said
    assert "hunter2" not in cut_off.said
    assert "Traceback" not in stranger.said + cut_off.said


def test_a_worker_that_lacks_something_leaves_the_run_for_another(rig, model):
    lacking = rig.worker(tools={"look": TOOLS["look"]}, has_model=False)
    sorting = rig.spawn("run", "sort.yaml", "--input", '{"n": 1}')
    paying = rig.spawn(*PAY)
    for process in (lacking, paying):
        process.wait_to_say("`pay`, which is not set up here")
    for process in (lacking, sorting):
        process.wait_to_say("SMALL_EXEC, which is not set here")

    changed = rig.worker(tools=TOOLS | {"pay": ("pay_in_cents", "once")}, has_model=False)
    changed.wait_to_say("`pay` has changed")
    assert not rig.payments()

    able = rig.worker()
    assert (paying.wait(60), sorting.wait(60)) == (0, 0)
    assert rig.noted("paid") == [[1, able.pid]]
    assert len(model.billed) == 1


def test_sigterm_lets_a_call_come_back_and_hands_on_what_is_unfinished(rig):
    leaving = rig.worker("--grace=0.2")
    rig.hold()
    paying = rig.spawn(*PAY)
    wait_until(rig.payments)
    rig.hold("hold-looks")
    looking = rig.spawn("run", "pay.yaml", "--input", '{"n": 2}')
    wait_until(lambda: len(rig.noted("looked")) == 2)

    leaving.terminate()
    staying = rig.worker()
    wait_until(lambda: [2, staying.pid] in rig.noted("looked"))
    assert leaving.poll() is None
    rig.let_go()
    rig.let_go("hold-looks")
    assert (leaving.wait(60), paying.wait(60), looking.wait(60)) == (0, 0, 0)
    assert rig.noted("paid") == [[1, leaving.pid], [2, staying.pid]]
    assert "Traceback" not in leaving.said


def test_a_worker_that_wakes_makes_no_call_for_a_lost_run_but_reports_one_it_had_made(rig):
    sleeper = rig.worker("--concurrency=2", env={"MAY_FREEZE": "1"})
    rig.hold()
    rig.spawn(*PAY)
    wait_until(rig.payments)
    rig.hold("freeze")
    rig.spawn("run", "pay.yaml", "--input", '{"n": 2}')
    wait_until(lambda: not (rig.shop / "freeze").exists())
    rig.let_go()

    heir = rig.worker()
    called, intended = rig.wait_for("in_doubt", 2)
    assert rig.project.lattice("resolve", intended.run_id, "--retry").out == "receipt 2\n"
    before = rig.events(intended)

    sleeper.thaw()
    called, intended = rig.wait_for("completed", 2)
    sleeper.wait_to_say(f"{intended.run_id} has gone to another writer")
    sleeper.terminate()
    assert sleeper.wait(60) == 0
    assert rig.noted("paid") == [[1, sleeper.pid], [2, heir.pid]]
    assert rig.events(intended) == before
    *_, interrupted, late = [each.data for each in rig.events(called) if each.kind == EFFECT_ENDED]
    assert (interrupted["result"]["code"], late["by"]) == ("interrupted", "the tool, late")
    assert called.outcome["value"] == "receipt 1"


def test_a_result_that_comes_back_while_the_database_is_down_is_kept(rig, postgres):
    worker = rig.worker()
    rig.hold()
    command = rig.spawn(*PAY)
    wait_until(rig.payments)
    postgres.stop(crash=True)
    try:
        rig.let_go()
        worker.wait_to_say("is held up")
        command.wait_to_say("waiting:")
    finally:
        postgres.start()
    assert command.wait(60) == 0
    (run,) = rig.runs()
    assert not any("request_id" in each.data for each in rig.events(run))
    assert (run.outcome["value"], rig.payments()) == ("receipt 1", {1: 1})


def test_no_effect_is_repeated_and_no_row_lost_in_chaos(rig, postgres, temporal):
    faults = ["kill_worker", "restart_postgres", "restart_temporal"]
    audit = Chaos(rig, postgres, temporal, rows=80).run(faults)
    assert (audit.repeated, audit.lost) == ([], [])
    assert audit.statuses.total() == 80
    assert audit.statuses["completed"] >= 60
