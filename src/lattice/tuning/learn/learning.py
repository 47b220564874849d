"""Gathers new examples from the journal and from a results file, and adds them to each node."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lattice.compiler import Workflow
from lattice.lir.advice import Advice, Option
from lattice.lir.diagnostics import Diagnostic
from lattice.lir.errors import FileError, LatticeError, UsageError
from lattice.lir.nodes import AnyLlmNode
from lattice.lir.values import Json
from lattice.runtime.wording import counted
from lattice.service import Service
from lattice.tables import EDITABLE, MODEL, PERSON, AtomicFile, InputFile, mark_replaceable
from lattice.tuning.learn.examples_file import OVERRULED, AddedCounts, Refusal, add_examples
from lattice.tuning.learn.new_examples import NewExample, examples_in_journal
from lattice.tuning.learn.relinking import Relinker
from lattice.tuning.learn.results_file import REVIEWED, ResultsFile
from lattice.tuning.targets import own_llm_nodes


@dataclass(frozen=True)
class FileChange:
    """What was added to one examples file."""

    node: str
    file: Path
    taught: AddedCounts

    def to_json(self) -> dict[str, Json]:
        taught = self.taught
        return {
            "node": self.node,
            "file": str(self.file),
            "added": taught.added.total(),
            "from_people": taught.added[PERSON],
            "from_models": taught.added[MODEL],
            "replaced": taught.replaced,
            "known": taught.known,
            "refused": len(taught.refused),
            "examples": taught.total,
        }

    def __str__(self) -> str:
        taught, added = self.taught, self.taught.added
        news = f"{added[PERSON]:,} from people, {added[MODEL]:,} model-labelled"
        news += f", of which {taught.replaced:,} replaced an older one" if taught.replaced else ""
        news = f"learned {added.total():,} ({news})" if added else "nothing new"
        return f"{self.node}: {news}; {self.file} has {counted(taught.total, 'example')}"


@dataclass
class Learned:
    """What `learn` changed, what it refused, and what it advises."""

    changes: list[FileChange] = field(default_factory=list)
    problems: list[LatticeError] = field(default_factory=list)
    """What the user asked to be learned, and was not."""
    notes: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    needs_tuning: bool = False
    """Whatever tuning there is no longer fits the examples."""
    tuning: dict[str, Json] | None = None
    """What came of tuning again, where that was done."""


def learn(
    service: Service,
    path: Path,
    results: InputFile | None = None,
    *,
    reviewed: bool = False,
    people_only: bool = False,
    dry_run: bool = False,
    relabelled: Sequence[NewExample] = (),
) -> Learned:
    """Add what people and better models answered to the examples files of a workflow's nodes."""
    if reviewed and results is None:
        problem = Advice(Option("reviewed"), " speaks of a results file")
        raise UsageError(problem, fix=Advice("name it with ", Option("from")))
    if not dry_run:
        create_missing_files(service.workflows.check(Workflow.load(path)).report.errors)
    workflow = Workflow.load(path)
    checked = service.workflows.check(workflow)
    is_stale = any(each.code == "stale_tuning" for each in checked.report.findings)
    runnable, learned = checked.runnable(), Learned(needs_tuning=is_stale)
    if not (nodes := own_llm_nodes(runnable.program)):
        raise UsageError("it has no LLM node, so there is nothing to teach", where=str(path))
    corrections = service.storage.unlearned(runnable.program.name)
    new_examples = [*examples_in_journal(service, runnable.program.name), *relabelled]
    if results is not None:
        sheet = ResultsFile(results, runnable.program, service, reviewed)
        new_examples += sheet.new_examples()
        learned.problems += sheet.problems
        if sheet.unreviewed:
            learned.advice.append(
                f"Left out as unchanged: {counted(sheet.unreviewed, 'row')} of {results.path.name}."
                f" To teach those that you found right, put yes in a `{REVIEWED}` column."
            )
    by_node: defaultdict[str, list[NewExample]] = defaultdict(list)
    for new_example in new_examples:
        if new_example.source == PERSON or not people_only:
            by_node[new_example.node].append(new_example)
    relinker = Relinker(workflow, runnable)
    for file, names in (files := _files(nodes, by_node, learned)).items():
        its_own = [each for name in names for each in by_node[name]]
        its_own.sort(key=lambda each: each.is_from_file)
        taught = add_examples(
            file, nodes[names[0]], relinker.parts[file], its_own, relinker.refusals, dry_run=dry_run
        )
        learned.changes.append(FileChange(", ".join(names), Path(os.path.relpath(file)), taught))
        learned.needs_tuning |= bool(taught.added)
        _report(taught.refused, learned, {each.run_id for each in corrections})
    if corrections and not dry_run:
        untaught = nodes.keys() - {name for names in files.values() for name in names}
        waiting = {each.where for name in untaught for each in by_node[name]}
        service.storage.mark_learned(each for each in corrections if each.run_id not in waiting)
    if not new_examples and results is None:
        learned.advice.append(
            f"No run of `{runnable.program.name}` has a correction or a better model's answer."
            " To teach it from a results file, correct that and give it with --from."
        )
    if results is not None and sheet.is_ours and not (dry_run or learned.problems):
        mark_replaceable(results.path)
    service.workflows.forget_checks()
    return learned


def _files(
    nodes: dict[str, AnyLlmNode], new_examples: dict[str, list[NewExample]], learned: Learned
) -> dict[Path, list[str]]:
    """Return the nodes that read each file. A workflow that is called twice has two."""
    files: dict[Path, list[str]] = {}
    has_any = any(each.examples_file for each in nodes.values())
    for name, node in nodes.items():
        if node.examples_file and node.at is None:
            problem = "a compiled program holds its examples, and cannot be taught"
            raise UsageError(problem, fix="give the workflow that it was compiled from")
        if node.examples_file and node.at:
            file = (Path(node.at.file).parent / node.examples_file).resolve()
            files.setdefault(file, []).append(name)
        elif (count := len(new_examples.get(name, ()))) or not has_any:
            loss = f"it cannot learn {counted(count, 'answer')}" if count else "it cannot learn"
            fix = f"add `examples: {node.id}.jsonl` to the node; `lattice learn` creates the file"
            problem = f"`{name}` has no `examples`, so {loss}"
            learned.problems.append(FileError(problem, where=str(node.at or ""), fix=fix))
    return files


def _report(refused: Sequence[Refusal], learned: Learned, unlearned_runs: set[str]) -> None:
    """Report the refusals, except of a learned correction that was since changed in its file."""
    for new_example, error in refused:
        message = f"not learned by `{new_example.node}`: {error.message}"
        problem = FileError(message, fix=error.fix, where=new_example.where)
        if new_example.is_from_file:
            learned.problems.append(problem)
        elif error.code != OVERRULED or new_example.where in unlearned_runs:
            # Nobody can mend the journal, so this must not fail every later `learn`.
            learned.notes.append(str(problem))


def create_missing_files(errors: Sequence[Diagnostic]) -> None:
    """Create the examples files that nodes name.

    The compiler has seen that each is in the project.
    """
    for error in errors:
        if error.code == "missing_file" and error.details.get("key") == "examples" and error.at:
            path = Path(error.at.file).parent / error.details["file"]
            if path.suffix.lower() in EDITABLE and not os.path.lexists(path):
                AtomicFile(path).create()
