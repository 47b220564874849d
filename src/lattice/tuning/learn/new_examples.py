"""The answers in a journal that are worth teaching: people's corrections, and better models'."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lattice.contracts import events
from lattice.contracts.effects import AskPerson, Correction, QuestionContext, Returned
from lattice.contracts.event_codec import decode
from lattice.contracts.mailbox import RequestRecord
from lattice.lir.values import Json
from lattice.runtime.people.mailbox import question_in
from lattice.runtime.reading.history import without_items
from lattice.service import Service
from lattice.service.unsure import is_row_question
from lattice.tables import MODEL, PERSON


@dataclass(frozen=True, slots=True)
class NewExample:
    """An input and its right answer, which may become one of a node's examples."""

    node: str
    """Its path."""
    input: Json
    expected: Json
    source: str
    where: str
    is_from_file: bool = False


def examples_in_journal(service: Service, workflow: str) -> list[NewExample]:
    """Return the answers worth learning in a workflow's runs, in the order they were given."""
    runs, found = service.runs, list[tuple[float, NewExample]]()
    for run in runs.latest(None, workflow):
        found += _of_run(runs.events(run.run_id))
        found += _of_unsure_row(runs.closed_requests(run.run_id))
    return [new_example for _, new_example in sorted(found, key=lambda each: each[0])]


def _of_unsure_row(requests: Iterable[RequestRecord]) -> Iterator[tuple[float, NewExample]]:
    for each in (each for each in requests if is_row_question(each.request_id)):
        shown = question_in(each).context
        if shown.correction and each.answer:
            answer = each.answer.get("value")
            yield each.answered_at or 0, _correction(each, shown.correction, shown.input, answer)


def _of_run(recorded: Iterable[events.Event]) -> Iterator[tuple[float, NewExample]]:
    asked: dict[tuple[str, int], QuestionContext] = {}
    for event in recorded:
        match payload := decode(event):
            case events.Taught():
                node = without_items(event.step)
                yield (
                    event.at,
                    NewExample(node, payload.input, payload.expected, MODEL, event.run_id),
                )
            case events.RequestOpened(request=AskPerson(context=context)):
                asked[event.step, payload.attempt] = context
            case events.RequestAnswered(result=Returned(value=answer)):
                shown = asked.pop((event.step, payload.attempt), None)
                if shown and shown.correction and shown.has_input:
                    yield event.at, _correction(event, shown.correction, shown.input, answer)


def _correction(
    answered: events.Event | RequestRecord, of: Correction, given: Json, answer: Json
) -> NewExample:
    if of.options is not None and answer is not None:
        answer = answer[of.id_field]
    scope, slash, _ = without_items(answered.step).rpartition("/")
    return NewExample(scope + slash + of.node, given, answer, PERSON, answered.run_id)
