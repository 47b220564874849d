"""Gives a mail to the run that waits for it as a reply.

A reply becomes a signal only while a wait is there to take it. A signal that is kept for a wait
which never comes would hide a mail, and suppliers do send their next invoice as a reply.
"""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from lattice.contracts.arrivals import HELD, Answer, ArrivalRecord, Payload
from lattice.contracts.effects import AwaitEvent
from lattice.contracts.runs import UNFINISHED
from lattice.lir import nodes
from lattice.lir.errors import FileError, LatticeError
from lattice.lir.schema import Schema
from lattice.lir.values import Json
from lattice.runtime.driving import signals
from lattice.runtime.driving.engine import Engine
from lattice.runtime.people.mailbox import asked_in
from lattice.service.arrivals import Arrivals
from lattice.tables.documents import fields_of
from lattice.util.threads import in_thread


async def settle_reply(
    engine: Engine, arrival: ArrivalRecord, payload: Payload
) -> ArrivalRecord | None:
    """Deliver or hold a reply, and return its record. Return None if it is to start a run."""
    if (answer := payload.answers) is None:
        return None
    if (schema := _awaited_schema(engine, answer)) is not None:
        data = await in_thread(partial(fields_of, payload.file_name, payload.content, schema))
        if delivered := _deliver(engine, arrival, answer, data):
            return delivered
    if not _may_wait(engine, answer):
        return None
    note = f"it is a reply to {answer.run_id}, which may yet wait for it"
    if (arrival.state, arrival.note) == ("waiting", note):
        return arrival
    return Arrivals(engine).record(replace(arrival, state="waiting", note=note), payload)


def _may_wait(engine: Engine, answer: Answer) -> bool:
    run = engine.journal.runs.get(answer.run_id)
    if run is None or run.status not in UNFINISHED:
        return False
    steps = engine.program(run.program).graph.walk()
    return any(isinstance(node, nodes.Wait) and node.event == answer.event for _, node in steps)


def _awaited_schema(engine: Engine, answer: Answer) -> Schema | None:
    """Return the schema of the oldest wait for this reply, or None if there is no such wait."""
    topic = signals.topic_of(answer.event, answer.key)
    waits = map(asked_in, engine.journal.requests.waiting_for(topic, time.time()))
    return next((each.schema for each in waits if isinstance(each, AwaitEvent)), None)


def _deliver(
    engine: Engine, arrival: ArrivalRecord, answer: Answer, data: Json
) -> ArrivalRecord | None:
    """Store the signal and the arrival together. Return None if the wait has ended meanwhile."""
    journal = engine.journal
    with journal.transaction(durable=True):
        earlier = journal.triggers.arrival(arrival.trigger, arrival.key)
        if earlier and earlier.state not in HELD:
            return earlier
        journal.signals.lock(signals.topic_of(answer.event, answer.key))
        if _awaited_schema(engine, answer) is None:
            return None
        sent = signals.send(journal, answer.event, answer.key, data, None)
        if sent.status != "delivered" or sent.run_id is None:
            problem = f"the reply does not fit what {answer.run_id} waits for: {sent.problem}"
            raise FileError(problem, fix="the run waits on for another, so dismiss this one")
        arrival = replace(arrival, state="signalled", run_id=sent.run_id, note=None)
        journal.triggers.record(arrival)
    with suppress(LatticeError):  # The reply is safe, and the run shows why it stopped.
        engine.take_up(sent.run_id)
    return arrival
