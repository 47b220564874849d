"""Assignees, approvals and people's tokens, in every store."""

from dataclasses import replace

from lattice.contracts.access_tokens import TokenRecord
from lattice.contracts.mailbox import Approval
from tests.journal.records import add_run, request


def test_requests_are_listed_and_counted_by_assignee(journal):
    add_run(journal, "a")
    names = ["lead", None, "finance", "sales"]
    with journal.transaction():
        for number in range(1200):
            each = request(f"q{number}", opened_at=1.0 + number // 7, workflow=f"w{number % 3}")
            journal.requests.add(replace(each, assignee=names[number % 4]))
    requests, mine = journal.requests, ["finance", "lead", None]

    wanted = [f"q{number}" for number in range(1200) if number % 4 != 3]
    assert [each.request_id for each in requests.open_for(mine)] == wanted
    assert [each.request_id for each in requests.open_for(mine, after="q7")] == wanted[6:]
    assert len(list(requests.open_for(["lead"], "w0"))) == 100
    assert list(requests.open_for([])) == []
    assert requests.open_counts(mine) == {"w0": 300, "w1": 300, "w2": 300}
    assert requests.assignees() == ["finance", "lead", "sales"]


def test_a_request_keeps_its_assignee_reminder_and_approvals(journal, connect):
    add_run(journal, "a")
    journal.requests.add(first := replace(request("q"), assignee="Zoë", remind=3600.0))
    assert connect().requests.get("q") == first

    amended = replace(first, assignee="finance", approvals=(Approval("Zoë", 2.5, {"a": True}),))
    with journal.transaction():
        assert journal.requests.hold("q") == first
        journal.requests.amend(amended)
    assert connect().requests.get("q") == amended


def test_tokens_are_found_by_their_hash_until_they_are_removed(journal, connect):
    tokens = [TokenRecord("ff", "lead", 1.0), TokenRecord("aa", "clerk", 2.0)]
    for token in tokens:
        journal.access_tokens.add(token)
    other = connect().access_tokens
    assert (other.all(), other.person_with("aa")) == (tokens, "clerk")

    journal.access_tokens.remove("aa")
    assert (other.all(), other.person_with("aa")) == (tokens[:1], None)
