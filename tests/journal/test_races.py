"""Processes that decide the same thing at once. Each round starts them together."""

import time
from collections import Counter
from contextlib import closing
from functools import partial
from itertools import chain

import pytest

from lattice.contracts.routers import DecisionRecord
from lattice.contracts.runs import RunRecord
from lattice.runtime.driving.log import Recorder, RunLog
from lattice.runtime.driving.streaming import TokenHub
from lattice.runtime.storage.journal_setup import open_journal
from tests.journal.processes import together
from tests.journal.records import add_batch, add_call, add_run, ids, request

ROUNDS = 12


def dawdle():
    """Between reading and writing, so that a missing lock shows at once."""
    time.sleep(0.004)


@pytest.fixture
def race(place):
    """For each round, what each racer returned."""

    def race(*racers, set_up=lambda journal, n: None):
        def run(number, racer, meet):
            with closing(open_journal(place)) as journal:
                results = []
                for n in range(ROUNDS):
                    if number == 0:
                        set_up(journal, n)
                    meet()
                    results.append(racer(journal, n, number))
                    meet()
                return results

        jobs = (partial(run, number, racer) for number, racer in enumerate(racers))
        return list(zip(*together(*jobs), strict=True))

    return race


def admit(journal, n, me):
    if journal.runs.with_key("flow", f"k{n}"):
        return False
    dawdle()
    return bool(add_run(journal, f"r{n}.{me}", key=f"k{n}"))


def make_call(journal, n, me):
    if journal.ledger.lock([b"k%d" % n, b"other%d" % me]):
        return False
    dawdle()
    add_call(journal, b"k%d" % n, f"r{n}.{me}", "calling")
    return True


def open_batch(journal, n, me):
    if journal.batches.with_identity(f"i{n}"):
        return False
    dawdle()
    return bool(add_batch(journal, f"b{n}.{me}", [], identity=f"i{n}"))


def start_row(journal, n, me):
    if journal.batches.run_of("b", n):
        return False
    dawdle()
    journal.batches.set_run("b", n, f"r{me}")
    return True


def spend(journal, n, me):
    is_within = journal.batches.spend(f"capped{n}", 6, 0, within_caps=True)
    dawdle()
    return is_within


def answer(journal, n, me):
    return journal.requests.answer(f"q{n}", {"by": me}, None, 1.0)


def claim(journal, n, me):
    return journal.runs.claim(f"free{n}")


def test_each_decision_has_one_winner(race):
    decisions = (admit, make_call, open_batch, start_row, spend, answer, claim)

    def set_up(journal, n):
        if n == 0:
            add_batch(journal, "b", [None] * ROUNDS)
        add_batch(journal, f"capped{n}", [], max_nanos=10)
        journal.requests.add(request(f"q{n}", add_run(journal, f"free{n}", "waiting").run_id))

    def decide(journal, n, me):
        won = []
        for decision in decisions[n % 4 :: 4]:
            with journal.transaction():
                won += [decision.__name__] * decision(journal, n, me)
        return won

    winners = Counter(chain(*chain(*race(decide, decide, decide, set_up=set_up))))
    assert winners == {each.__name__: ROUNDS // 4 for each in decisions}


def test_a_batch_that_is_being_cancelled_starts_no_row(race):
    def cancel(journal, n, me):
        with journal.transaction():
            journal.batches.cancel(f"b{n}")
            was_started = bool(journal.runs.ask_batch_to_cancel(f"b{n}"))
            dawdle()
        return not was_started

    def start(journal, n, me):
        with journal.transaction():
            journal.batches.run_of(f"b{n}", 0)
            if is_free := not journal.batches.is_cancelled(f"b{n}", 0):
                dawdle()
                add_run(journal, f"r{n}", batch_id=f"b{n}")
        return is_free

    rounds = race(cancel, start, set_up=lambda journal, n: add_batch(journal, f"b{n}", [None]))
    assert list(map(sum, rounds)) == [1] * ROUNDS


def log_of(journal, run_id):
    return RunLog(Recorder(journal, [], TokenHub()), journal.runs.get(run_id))


def test_no_mail_is_left_with_a_run_that_waits(race, connect):
    def let_go(journal, n, me):
        log = log_of(journal, f"r{n}")
        with log.committing():
            if not (journal.runs.must_cancel(f"r{n}") or journal.requests.answered(f"r{n}")):
                dawdle()
                log.run.status = "waiting"

    def post(journal, n, me):
        time.sleep(0.002)
        return answer(journal, n, me) if n % 2 else journal.runs.ask_to_cancel(f"r{n}")

    def set_up(journal, n):
        journal.requests.add(request(f"q{n}", add_run(journal, f"r{n}").run_id))

    race(let_go, post, set_up=set_up)
    assert connect().runs.counts() == {"running": ROUNDS}


def test_those_who_want_the_same_things_in_opposite_orders_all_get_them(race, connect):
    def settle(journal, n, me):
        """As a run does that closes a request, rewards a router and begins a call."""
        journal.runs.claim(f"r{n}.{me}", force=True)
        log = log_of(journal, f"r{n}.{me}")
        changes = [
            partial(journal.routers.reward, f"d{n}.{me}", 1.0),
            partial(journal.requests.close, f"q{n}.{me}"),
        ]
        for change in changes[:: 1 if me else -1]:
            log.with_next_commit(lambda c=change: (c(), journal.runs.get(""), dawdle()))
        with log.committing():
            journal.ledger.lock([b"a", b"b"][:: 1 if me else -1])

    def review(journal, n, me):
        with journal.transaction():
            for run in (0, 1, 2)[:: 1 if me % 2 else -1]:
                journal.requests.answer(f"q{n}.{run}", {}, None, 1.0)
                journal.runs.ask_to_cancel(f"r{n}.{run}")
                dawdle()

    def set_up(journal, n):
        for me in range(3):
            journal.requests.add(request(f"q{n}.{me}", add_run(journal, f"r{n}.{me}").run_id))
            journal.routers.add(DecisionRecord(f"d{n}.{me}", "router", 1.0, "agent", b"", {}))

    race(settle, settle, review, review, set_up=set_up)
    numbers = [each.number for each in connect().routers.rewards("router", 0)]
    assert numbers == list(range(1, 2 * ROUNDS + 1))


def test_pruning_takes_nothing_that_a_new_run_has_come_to_need(race, connect):
    def start(journal, n, me):
        with journal.transaction():
            is_kept = journal.has_program(f"p{n}")
            dawdle()
            if not is_kept:
                journal.put_program(f"p{n}", {})
            journal.runs.add(RunRecord(f"r{n}", "flow", f"p{n}", "x" * 9000, time.time()))

    def set_up(journal, n):
        journal.put_program(f"p{n}", {})
        add_run(journal, f"old{n}", "completed", program=f"p{n}", input="x" * 9000)

    race(start, lambda journal, n, me: journal.prune(time.time() + 60), set_up=set_up)
    journal = connect()
    assert ids(runs := list(journal.runs.latest(None))) == [f"r{n}" for n in range(ROUNDS)]
    assert all(journal.has_program(run.program) and run.input == "x" * 9000 for run in runs)
