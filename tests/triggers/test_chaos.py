"""A small run of the `arrivals` benchmark."""

from tests.triggers.chaos import Chaos


def test_arrivals_at_every_trigger_are_posted_once_through_kills(project, mailbox):
    audit = Chaos(project, mailbox, f"sqlite:///{project.folder}/books.db").run(50, kills=2)
    assert audit.is_clean, audit
    assert audit.sent.keys() == {"file", "mail", "request", "time"} and audit.resent
