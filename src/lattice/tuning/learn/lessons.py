"""The answers in a journal that are worth teaching: people's corrections, and better models'."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lattice.contracts import events
from lattice.contracts.journal import Journal
from lattice.lir.values import Json
from lattice.runtime.reading.history import without_items
from lattice.tables import MODEL, PERSON


@dataclass(frozen=True, slots=True)
class Lesson:
    node: str
    """Its path."""
    input: Json
    expected: Json
    source: str
    where: str
    is_from_file: bool = False


def lessons_in_journal(journal: Journal, workflow: str) -> list[Lesson]:
    """In the order in which they were given."""
    found = [
        each
        for run in journal.runs.latest(None, workflow)
        for each in _of_run(journal.runs.events(run.run_id))
    ]
    return [lesson for _, lesson in sorted(found, key=lambda each: each[0])]


def _of_run(recorded: Iterable[events.Event]) -> Iterator[tuple[float, Lesson]]:
    asked: dict[tuple[str, int], dict[str, Json]] = {}
    for event in recorded:
        data = event.data
        if event.kind == events.TAUGHT:
            node = without_items(event.step)
            yield event.at, Lesson(node, data["input"], data["expected"], MODEL, event.run_id)
        elif event.kind == events.EFFECT_STARTED and data["request"]["type"] == "question":
            asked[event.step, data["attempt"]] = data["request"]["context"]
        elif event.kind == events.EFFECT_ENDED:
            shown = asked.pop((event.step, data["attempt"]), {})
            if {"corrects", "input"} <= shown.keys() and data["result"]["type"] == "returned":
                yield event.at, _correction(event, shown)


def _correction(answered: events.Event, shown: dict[str, Json]) -> Lesson:
    answer = answered.data["result"]["value"]
    if "options" in shown and answer is not None:
        answer = answer[shown["id"]]
    scope, slash, _ = without_items(answered.step).rpartition("/")
    node = scope + slash + shown["corrects"]
    return Lesson(node, shown["input"], answer, PERSON, answered.run_id)
