"""Matches signals with the WAIT steps that wait for them.

Signals with one event and key form a queue, and so do the waits for them. Each signal goes to the
oldest wait that it fits, and to no other. Both sides store their own row first and then look for
the other's under the topic's lock, so whichever comes second makes the match.
"""

import secrets
import time
from dataclasses import dataclass
from typing import Literal

from lattice.contracts.codec import result_json
from lattice.contracts.effects import Returned
from lattice.contracts.journal import Journal
from lattice.contracts.mailbox import RequestRecord
from lattice.contracts.signals import SignalRecord
from lattice.lir.errors import LatticeError, UsageError
from lattice.lir.values import Json, compact, digest, json_fault, preview
from lattice.lir.waits import name_text
from lattice.runtime.people import mailbox

MAX_DATA_CHARACTERS = 10_000_000


@dataclass(frozen=True)
class Delivery:
    """What became of a signal."""

    signal_id: str
    status: Literal["delivered", "kept", "invalid", "repeat"]
    """`delivered`: a wait took it. `kept`: none waits for it yet. `invalid`: it does not fit the
    wait's schema or checks, so it is kept and the run goes on waiting. `repeat`: its
    `delivery_id` had been sent before, so nothing was done."""
    run_id: str | None = None
    """The run that took it, or that it does not fit."""
    problem: str | None = None
    """Why it is invalid."""

    def require_valid(self) -> None:
        """Raise if the signal did not fit, for a sender who is there to be told."""
        if self.status == "invalid":
            raise LatticeError(
                f"the event does not fit what run {self.run_id} waits for: {self.problem}",
                fix=f"send one that does. The run waits on, and this is kept as {self.signal_id}",
                code="invalid_event",
                details={"signal_id": self.signal_id, "run_id": self.run_id},
            )


def topic_of(event: str, key: str) -> str:
    return digest([event, key])[:32]


def send(journal: Journal, event: str, key: Json, data: Json, delivery_id: str | None) -> Delivery:
    """Store a signal durably, and put it in the mailbox of the oldest wait that it fits."""
    event, key = _name("event", event), _name("key", key)
    if fault := json_fault(data):
        raise _refusal(f"the signal's data is not valid: {fault}")
    if (size := len(compact(data))) > MAX_DATA_CHARACTERS:
        problem = f"the signal's data has {size:,} characters of JSON"
        raise _refusal(f"{problem}, and the limit is {MAX_DATA_CHARACTERS:,}")
    topic = topic_of(event, key)
    unique = secrets.token_hex(16) if delivery_id is None else _name("delivery id", delivery_id)
    signal_id = f"sig_{digest([topic, unique])[:24]}"
    with journal.transaction(durable=True):
        journal.signals.lock(topic)
        signal = SignalRecord(signal_id, topic, event, key, data, time.time())
        if not journal.signals.add(signal):
            return Delivery(signal_id, "repeat")
        return _offer_to_waits(journal, signal)


def collect(journal: Journal, wait: RequestRecord) -> None:
    """Give a stored wait the oldest kept signal that fits it, and that came by its deadline."""
    if wait.topic is None or wait.state != "waiting":
        return
    with journal.transaction():
        journal.signals.lock(wait.topic)
        for signal in journal.signals.kept(wait.topic):
            is_late = wait.deadline is not None and signal.sent_at > wait.deadline
            if is_late or _offer(journal, signal, wait).status != "invalid":
                return


def pass_on(journal: Journal, topic: str) -> list[str]:
    """Offer the signals that withdrawn waits gave back to other waits. Return the runs woken."""
    with journal.transaction():
        journal.signals.lock(topic)
        woken = []
        for signal in journal.signals.kept(topic):
            delivery = _offer_to_waits(journal, signal)
            if delivery.run_id is None:
                break
            if delivery.status == "delivered":
                woken.append(delivery.run_id)
        return woken


def drop(journal: Journal, signal_id: str) -> None:
    """Discard a kept signal. Its id is still remembered, so sending it again does nothing."""
    with journal.transaction(durable=True):
        if signal := journal.signals.get(signal_id):
            journal.signals.lock(signal.topic)
            signal = journal.signals.get(signal_id)
        if signal is None or signal.request_id:
            problem = f"no signal is kept as {preview(signal_id)}"
            raise UsageError(problem, fix="`lattice signals` lists them", code="unknown_signal")
        journal.signals.mark_taken(signal_id, "dropped")


def _offer_to_waits(journal: Journal, signal: SignalRecord) -> Delivery:
    delivery = Delivery(signal.signal_id, "kept")
    for wait in journal.requests.waiting_for(signal.topic, time.time()):
        offered = _offer(journal, signal, wait)
        if offered.status == "delivered":
            return offered
        delivery = offered if delivery.status == "kept" else delivery
    return delivery


def _offer(journal: Journal, signal: SignalRecord, wait: RequestRecord) -> Delivery:
    try:
        answer = result_json(Returned(mailbox.validate_answer(wait, signal.data))) or {}
    except mailbox.InvalidAnswer as error:
        journal.signals.mark_refused(signal.signal_id, error.problem)
        return Delivery(signal.signal_id, "invalid", wait.run_id, error.problem)
    if not journal.requests.answer(wait.request_id, answer, signal.signal_id, time.time()):
        return Delivery(signal.signal_id, "kept")  # It has just timed out, or been withdrawn.
    journal.signals.mark_taken(signal.signal_id, wait.request_id)
    return Delivery(signal.signal_id, "delivered", wait.run_id)


def _name(what: str, value: Json) -> str:
    if fault := json_fault(value):
        raise _refusal(f"the signal's {what} is not valid: {fault}")
    try:
        return name_text(value)
    except ValueError as error:
        raise _refusal(f"the signal's {what} {error}") from None


def _refusal(problem: str) -> UsageError:
    return UsageError(problem, fix="nothing was stored, so send it again", code="invalid_signal")
