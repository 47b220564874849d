"""One session of teaching a node from a file: what to ask next, and where the answers go."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from lattice.compiler import Workflow
from lattice.lir.advice import Advice, Option
from lattice.lir.errors import FileError, UsageError, suggest
from lattice.lir.nodes import AnyLlmNode, Call, Choose, Classify, ModelClass, Write
from lattice.lir.program import Program
from lattice.lir.values import Json, preview
from lattice.service import MODEL_CLASSES, NO_CAPS, Caps, Runnable, Service
from lattice.service.past_runs import PastRun
from lattice.service.trials import TrialBatch
from lattice.tables import MODEL, PERSON, InputFile
from lattice.tuning.learn.examples_file import add_examples
from lattice.tuning.learn.learning import create_missing_files
from lattice.tuning.learn.new_examples import NewExample
from lattice.tuning.learn.relinking import Relinker
from lattice.tuning.progress import Progress
from lattice.tuning.targets import own_llm_nodes
from lattice.tuning.teach import candidates, partial_programs
from lattice.tuning.teach.candidates import Candidate
from lattice.tuning.teach.choosing import Chooser, Question, examples_of, fit_of
from lattice.tuning.teach.text_pool import TextPool

DEFAULT_CAPS = Caps.of(1.0, None)
_ROUNDS, _SMALLEST_ROUND = 6, 10
_TRIALS_A_ROW, _FEWEST_TRIALS = 5, 200


@dataclass(frozen=True)
class TeachRequest:
    """What to teach, from which file, and how much may be spent on it."""

    workflow: Path
    source: InputFile
    rows: int
    node: str | None = None
    by: str | None = None
    """The class of the model that answers in a person's place."""
    caps: Caps = NO_CAPS


class Teaching:
    """Teaches one node. Each answer is in its examples file as soon as it is recorded."""

    def __init__(
        self,
        request: TeachRequest,
        runnable: Runnable,
        relinker: Relinker,
        path: str,
        rows: list[Candidate],
        pool: TextPool,
        batch: TrialBatch,
    ) -> None:
        self.request, self.path, self.rows = request, path, rows
        self.program = runnable.program
        self.node = own_llm_nodes(self.program)[path]
        self.added: Counter[str] = Counter()
        """The examples that were added, by source."""
        self._runnable, self._relinker, self._pool, self._batch = runnable, relinker, pool, batch
        self._chooser = Chooser(rows, pool, runnable.bindings.heads)
        self._asked: set[int] = set()
        self._recorded: set[int] = set()

    @classmethod
    async def open(cls, service: Service, request: TeachRequest, progress: Progress) -> Self:
        """Read and embed the file. The service must be a dry-run one."""
        create_missing_files(service.workflows.check(Workflow.load(request.workflow)).report.errors)
        workflow = Workflow.load(request.workflow)
        runnable = service.workflows.check(workflow).runnable()
        program = runnable.program
        path = _node_to_teach(program, request.node, progress)
        if request.by is not None:
            runnable.bindings.require_models([_model_class(request.by)])
        batch = service.trials.batch(DEFAULT_CAPS if request.caps == NO_CAPS else request.caps)
        read = candidates.read_rows(request.source, program, progress)
        if candidates.needs_trials(program, path):
            most = max(_FEWEST_TRIALS, _TRIALS_A_ROW * request.rows)
            progress.note(f"Running the steps before `{path}`, on the first {most:,} rows at most")
            rows = await candidates.from_trials(read, runnable, path, batch, most)
        else:
            rows = candidates.from_rows_alone(read, program, path)

        def report(done: int, total: int) -> None:
            if done < total:
                progress.note(f"Reading the rows: {done:,} of {total:,}")

        texts = [each.text for each in rows]
        pool = await asyncio.to_thread(TextPool, service, texts, report, runnable.bindings)
        return cls(request, runnable, Relinker(workflow, runnable), path, rows, pool, batch)

    @property
    def usd(self) -> float:
        """Return what has been spent on models."""
        return self._batch.nanos / 1e9

    def examples_file(self) -> Path:
        """Return the file that takes the answers. Raise if the node has none."""
        node = self.node
        if node.at is None:
            problem = "a compiled program holds its examples, and cannot be taught"
            raise UsageError(problem, fix="give the workflow that it was compiled from")
        if not node.examples_file:
            fix = f"add `examples: {node.id}.jsonl` to the node; `lattice teach` creates the file"
            problem = f"`{self.path}` has no `examples`, so it cannot keep an answer"
            raise FileError(problem, where=str(node.at), fix=fix)
        return (Path(node.at.file).parent / node.examples_file).resolve()

    async def next_questions(self, count: int) -> list[Question]:
        """Choose rows that have not been offered yet, by the examples as they are on disk now."""
        questions = await self._chooser.choose(*self._current(), count, self._asked)
        self._asked.update(each.row for each in questions)
        return questions

    def record(
        self, answers: Sequence[tuple[Question, Json]], source: str = PERSON
    ) -> list[FileError]:
        """Add answers to the examples file, and return why any was refused.

        An answer replaces one that this session gave, and never another person's.
        """
        file, relinker = self.examples_file(), self._relinker
        new = [
            NewExample(
                self.path,
                asked.candidate.node_input,
                answer,
                source,
                asked.candidate.where,
                is_from_file=asked.row in self._recorded,
            )
            for asked, answer in answers
        ]
        counts = add_examples(file, self.node, relinker.parts[file], new, relinker.refusals)
        refused = {id(each) for each, _ in counts.refused}
        kept = {
            asked.row
            for (asked, _), each in zip(answers, new, strict=True)
            if id(each) not in refused
        }
        self.added[source] += min(counts.added[source], len(kept - self._recorded))
        self._recorded |= kept if counts.added else set()
        return [FileError(e.message, fix=e.fix, where=each.where) for each, e in counts.refused]

    async def ask_model(self, progress: Progress) -> list[tuple[Question, Json]]:
        """Have the request's model answer, in rounds. Return the answers that were kept."""
        self.examples_file()
        program = partial_programs.answered_by(
            self.program, self.path, _model_class(self.request.by)
        )
        runnable, left = replace(self._runnable, program=program), self.request.rows
        size, kept = max(_SMALLEST_ROUND, -(-left // _ROUNDS)), []
        unanswered: list[str] = []
        with progress.counting(left) as count:
            while questions := await self.next_questions(min(size, left)):
                left -= len(questions)
                answers: list[tuple[Question, Json]] = []
                try:
                    runs = self._batch.run(runnable, (e.candidate.input for e in questions), None)
                    async with aclosing(runs):
                        for question in questions:
                            if (trial := await anext(runs, None)) is None:
                                left = -1
                                continue
                            count(trial.run)
                            past = PastRun(program, trial.record, trial.events)
                            if found := self._answer_in(past):
                                answers.append((question, found[0]))
                            else:
                                unanswered.append(trial.run.error or "it did not reach the node")
                finally:  # What was paid for is kept, whatever stops the round.
                    refusals = self.record(answers, MODEL)
                for refusal in refusals:
                    progress.warn(str(refusal))
                kept += [each for each in answers if each[0].row in self._recorded]
                if left < 0:
                    progress.warn("the cap was reached, so the other rows were not asked")
                    break
        if unanswered:
            progress.warn(f"rows with no sure answer: {len(unanswered):,}. First: {unanswered[0]}")
        return kept

    def slips(self) -> Iterator[dict[str, Json]]:
        """Yield the examples that the others contradict, the clearest first."""
        node, program = self._current()
        if isinstance(node, Classify):
            examples = examples_of(node, program)
            for place, likelier in fit_of(self._pool, node, program).slips():
                text, answer, _ = examples[place]
                yield {"input": text, "expected": answer, "likelier": likelier}

    def texts(self) -> list[Json]:
        """Return the node's input for each distinct row that is not blank."""
        return [self.rows[row].node_input for row in self._pool.rows]

    def _current(self) -> tuple[AnyLlmNode, Program]:
        program = self._relinker.without_unlabelled() if self.node.at else self.program
        return own_llm_nodes(program)[self.path], program

    def _answer_in(self, past: PastRun) -> list[Json]:
        """Return the node's answer as an example holds it, or nothing if it was not sure."""
        outcome, node = past.outcomes.get(candidates.step_of(self.path)), self.node
        if outcome is None or outcome.ending != "ok":
            return []
        is_item = isinstance(node, Choose) and outcome.value is not None
        return [
            outcome.value[node.id_field] if isinstance(node, Choose) and is_item else outcome.value
        ]


def _node_to_teach(program: Program, named: str | None, progress: Progress) -> str:
    every = dict(program.graph.walk())
    nodes = {
        path: node
        for path, node in own_llm_nodes(program).items()
        if not isinstance(node, Write)
        and all(isinstance(every[path[:at]], Call) for at, mark in enumerate(path) if mark == "/")
    }
    if not nodes:
        problem = "it has no node that classifies, extracts or chooses, outside a MAP or a LOOP"
        raise UsageError(problem, fix="run it, correct the results, and use `lattice learn`")
    if named is not None:
        if named not in nodes:
            raise UsageError(
                f"`{named}` is not a node that can be taught", fix=suggest(named, nodes)
            )
        return named
    first = min(nodes, key=lambda path: not nodes[path].examples_file)
    if others := [f"`{each}`" for each in nodes if each != first]:
        progress.note(f"Teaching `{first}`. Name a node to teach {' or '.join(others)} instead.")
    return first


def _model_class(named: str | None) -> ModelClass:
    for each in MODEL_CLASSES:
        if each == (named or "").upper():
            return each
    problem = Advice(Option("by"), f" names a class of model, and {preview(named)} is none")
    raise UsageError(problem, fix=f"choose among {', '.join(MODEL_CLASSES)}")
