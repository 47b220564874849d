"""Decides what a new mail starts: a run, a waiting run's next step, or nothing."""

from lattice.contracts.arrivals import Answer, Payload
from lattice.contracts.sources import Arrival, Intake
from lattice.documents.mail.own_ids import REPLY_EVENT, OwnId
from lattice.documents.mail.threads import answered_id, unanswerable
from lattice.triggers.imap.incoming import Incoming
from lattice.triggers.imap.loops import Turns

_LONGEST_NAME = 60


async def hand_over(mail: Incoming, content: bytes, intake: Intake, turns: Turns) -> None:
    """Record a mail, unless it is known. When this returns, it is on disk."""
    arrival, is_new = Arrival(mail.key, mail.label), intake.find(mail.key) is None
    if reason := _reason_to_skip(mail, intake):
        await intake.skip(arrival, reason)
        return
    is_looping = is_new and turns.is_one_too_many(mail)
    reason = "its sender seems to answer every mail automatically" if is_looping else None
    payload = Payload(
        f"{mail.thread['subject'][:_LONGEST_NAME].strip('. ') or 'mail'}.eml",
        content,
        answers=_answers(mail),
        unanswerable=unanswerable(mail.thread, reason),
    )
    await intake.take(arrival, payload)


def _reason_to_skip(mail: Incoming, intake: Intake) -> str | None:
    """Say why a mail starts nothing. Other automatic mail does: most invoices are automatic."""
    own, automatic = OwnId.parse(mail.thread["message_id"] or ""), mail.thread["automatic"]
    if own and intake.has_run(own.run_id):
        return f"{own.run_id} sent it"
    if mail.is_notification:
        return "it is a notification from Lattice"
    if automatic == "bounce":
        answered = answered_id(mail.thread)
        return "it is a bounce or a receipt" + (f" for {answered.run_id}" if answered else "")
    if automatic == "auto_reply" and not mail.files:
        return "it is an automatic reply, with no file attached"
    return None


def _answers(mail: Incoming) -> Answer | None:
    """Return the event that this mail is, if a person whom a run wrote to has replied."""
    asked, sender = answered_id(mail.thread), mail.thread["sender"]
    # A shared address is often a list, which marks all that it passes on.
    is_personal = mail.thread["automatic"] in (None, "list") and not mail.is_forged
    if asked and sender and is_personal and asked.may_be_answered_by(sender):
        return Answer(asked.run_id, REPLY_EVENT, str(asked))
    return None
