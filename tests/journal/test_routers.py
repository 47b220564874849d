"""What every journal does for routers."""

import pytest

from lattice.contracts.routers import DecisionRecord, Reward


def decide(journal, name, router="r", at=10.0):
    journal.routers.add(DecisionRecord(name, router, at, "agent", name.encode(), {"agent": 0.5}))


def test_rewards_are_numbered_as_they_come_and_each_is_taken_once(journal, connect):
    for name, router in ("a", "r"), ("b", "r"), ("c", "other"):
        decide(journal, name, router)
    other = connect().routers
    assert other.reward("c", 0.1)
    assert other.reward("b", 0.2)
    assert not other.reward("a", 0.9, "other")
    assert journal.routers.reward("a", 0.3, "r")
    assert not journal.routers.reward("b", 0.4)
    assert not journal.routers.reward("unknown", 0.4)
    assert other.rewards("r", 0) == [Reward(1, "agent", b"b", 0.2), Reward(2, "agent", b"a", 0.3)]
    assert [each.number for each in other.rewards("r", 1)] == [2]


def test_a_reward_goes_with_its_transaction(journal):
    decide(journal, "a")
    with pytest.raises(RuntimeError), journal.transaction():
        journal.routers.reward("a", 1)
        raise RuntimeError
    assert journal.routers.rewards("r", 0) == []
    assert journal.routers.reward("a", 1)


def test_the_latest_snapshot_stands_for_its_rewards(journal):
    routers = journal.routers
    for name in "abcd":
        decide(journal, name)
    for name in "ab":
        routers.reward(name, 1)
    routers.put_snapshot("r", 2, b"two")
    routers.put_snapshot("r", 1, b"one")
    assert (routers.snapshot("r", 1), routers.snapshot("r", 2)) == ((2, b"two"), None)
    assert routers.reward("c", 1)
    assert not routers.reward("a", 1)
    journal.prune(before=20.0)
    assert routers.rewards("r", 0) == [Reward(3, "agent", b"c", 1)]
    assert not routers.reward("d", 1)
