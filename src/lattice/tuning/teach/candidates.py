"""A file's rows, each with what one LLM node would be given for it."""

from collections.abc import Iterable, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from itertools import islice

from lattice.contracts.events import Event
from lattice.contracts.runs import RunRecord
from lattice.interpreter.llm.question import plain_text
from lattice.lir.errors import FileError, LatticeError
from lattice.lir.expressions import terms
from lattice.lir.nodes import Call, Choose, LlmNode
from lattice.lir.program import Program
from lattice.lir.values import Json, as_text
from lattice.service import Runnable
from lattice.service.past_runs import PastRun
from lattice.service.trials import TrialBatch
from lattice.tables import InputFile, is_blank
from lattice.tuning.data import problem_in_row, valid_input
from lattice.tuning.progress import Progress
from lattice.tuning.teach import partial_programs


@dataclass(frozen=True, slots=True)
class Candidate:
    """A row that could be asked about."""

    where: str
    input: Json
    """The row as the whole workflow's input."""
    node_input: Json = None
    options: dict[str, Json] = field(default_factory=dict)
    """For a choice: the items, by id."""

    @property
    def text(self) -> str:
        """Return the text that the node's head reads, or nothing if its fields are all blank."""
        parts = self.node_input.values() if isinstance(self.node_input, dict) else [self.node_input]
        return "" if all(map(is_blank, parts)) else plain_text(self.node_input)


def step_of(path: str) -> str:
    """Name a node as a run's events do."""
    return path.replace("/", "[]/")


def needs_trials(program: Program, path: str, *, with_options: bool = True) -> bool:
    """Tell whether the node's input or options come from earlier steps, and not from the row."""
    graph, parts = program.graph, []
    for name in path.split("/"):
        node = graph.by_id[name]
        assert isinstance(node, Call | LlmNode)
        graph = node.body if isinstance(node, Call) else graph
        parts += [
            node.input,
            *([node.options] if isinstance(node, Choose) and with_options else []),
        ]
    found = (term for each in parts for term in terms.walk(each.term))
    return any(isinstance(term, terms.Slot | terms.NodeFact) for term in found)


def read_rows(source: InputFile, program: Program, progress: Progress) -> Iterator[Candidate]:
    """Yield the rows that fit the workflow, and report the others. Blank ones are passed over."""
    table, problems = source.labelled_rows(program.input), []
    for row in (each for each in table if not each.is_empty):
        try:
            if row.error:
                raise FileError(row.error)
            yield Candidate(row.where, valid_input(row.value, program))
        except LatticeError as error:
            values = row.value.values() if isinstance(row.value, dict) else row.cells.values()
            if (row.error and not row.cells) or not all(map(is_blank, values)):
                problems.append(problem_in_row(row.where, error))
    for warning in table.warnings:
        progress.warn(warning)
    progress.bad_rows(problems)


def from_rows_alone(rows: Iterable[Candidate], program: Program, path: str) -> list[Candidate]:
    """Work out the node's input for each row, without running anything."""
    return list(filter(None, (_at_node(row, program, path, None, ()) for row in rows)))


async def from_trials(
    rows: Iterable[Candidate], runnable: Runnable, path: str, batch: TrialBatch, most: int
) -> list[Candidate]:
    """Work out the node's input for the first rows, by a dry run of the steps before it."""
    program, some, found = runnable.program, list(islice(rows, most)), []
    earlier = replace(runnable, program=partial_programs.before(program, path))
    async with aclosing(batch.run(earlier, (row.input for row in some), None)) as trials:
        for row in some:
            if trial := await anext(trials, None):
                found.append(_at_node(row, program, path, trial.record, trial.events))
    return list(filter(None, found))


def _at_node(
    row: Candidate, program: Program, path: str, record: RunRecord | None, events: Iterable[Event]
) -> Candidate | None:
    past = PastRun(program, record or RunRecord("", program.name, "", row.input, 0), events)
    if (given := past.input_of(step_of(path))) is None:
        return None
    options = {as_text(key): item for key, item in past.options_of(step_of(path))}
    return replace(row, node_input=given, options=options)
