"""Tuning from start to finish: from a workflow and a file of rows to the tuned file."""

from dataclasses import dataclass
from pathlib import Path

from lattice.compiler.linking.tuned import Goal, read_tuned, tuned_path
from lattice.lir.advice import Advice, Option
from lattice.lir.errors import UsageError
from lattice.lir.values import Json
from lattice.service import Caps, Service
from lattice.tables import AtomicFile, InputFile
from lattice.tuning.data import read_usable
from lattice.tuning.progress import Progress
from lattice.tuning.tune import tuned_file
from lattice.tuning.tune.summary import summary_json
from lattice.tuning.tune.tuner import Tuned, tune


@dataclass(frozen=True)
class TuneRequest:
    """A workflow's file, the labelled rows to tune it on, and what to aim for."""

    workflow: Path
    source: InputFile
    limit: int | None
    goal: Goal

    def summary(self, tuned: Tuned) -> dict[str, Json]:
        """Return the outcome as `--json` prints it."""
        file = None if tuned.found_no_threshold else str(tuned_path(self.workflow))
        return {"file": file} | summary_json(tuned, self.goal)


def goal_of(max_error: float | None, max_escalated: float | None, max_usd: float | None) -> Goal:
    """Check a user's limits, before anything is loaded."""
    if max_error is not None and not 1e-6 <= max_error < 1:
        problem = Advice(Option("max-error"), " must be above 0 and below 1")
        raise UsageError(problem, fix="write 0.05 for 5%")
    if max_escalated is not None and not 0 <= max_escalated <= 1:
        problem = Advice(Option("max-escalated"), " must be from 0 to 1")
        raise UsageError(problem, fix="write 0.2 for 20%")
    Caps.of(max_usd, None)
    return Goal(max_error=max_error, max_escalated=max_escalated, max_usd=max_usd)


async def tune_workflow(service: Service, request: TuneRequest, progress: Progress) -> Tuned:
    """Choose the settings in a dry run, and write them beside the workflow.

    Nothing is written where no threshold meets `max_error`.
    """
    workflow, source, goal = request.workflow, request.source, request.goal
    async with service.dry_run() as dry:
        runnable = tuned_file.runnable_to_tune(dry, workflow, progress)
        data = read_usable(source, runnable.program, request.limit, progress)
        for warning in data.warnings:
            progress.warn(warning)
        with AtomicFile(tuned_path(workflow)) as draft:
            tuned = await tune(dry, runnable, data.cases, goal, progress.note)
            if tuned.found_no_threshold:
                return tuned
            rows = tuned_file.data_file(workflow, source, request.limit)
            tuned_file.require_safe(tuned, runnable)
            draft.write(tuned_file.file_text(tuned, runnable, rows, goal).encode())
            draft.publish()
    service.workflows.forget_checks()
    return tuned


def last_request(workflow: Path, progress: Progress) -> TuneRequest | None:
    """Return what the workflow was last tuned with, if it was, and those rows are still there."""
    if (file := read_tuned(workflow)) is None:
        return None
    if (source := tuned_file.source_of(workflow, file.data)).path.exists():
        progress.note(f"Tuning again, on {source.path}")
        return TuneRequest(workflow, source, file.data.limit, file.goal)
    progress.warn(
        f"it was tuned on {source.path}, which is gone, so it is not tuned again"
        f"\n  fix: lattice tune {workflow} DATA"
    )
    return None
