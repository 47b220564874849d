"""Runs an evaluation, and gathers its figures and the warnings about them."""

import time
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

from lattice.compiler import Workflow
from lattice.lir.advice import Advice, Option
from lattice.lir.errors import LatticeError
from lattice.lir.program import Program
from lattice.lir.values import Json, digest
from lattice.service import Caps, Service
from lattice.tables import InputFile
from lattice.tuning.data import read_usable
from lattice.tuning.eval.figures import figures_of
from lattice.tuning.fields import name_of
from lattice.tuning.progress import Progress
from lattice.tuning.seen_rows import TaughtInputs
from lattice.tuning.targets import own_llm_nodes
from lattice.tuning.trials import Trial, TrialRunner
from lattice.tuning.tune.tuned_file import calibration_inputs


@dataclass(frozen=True)
class EvalRequest:
    """A workflow, the labelled rows to measure it on, and the limits on doing so."""

    workflow: Workflow
    source: InputFile
    limit: int | None
    caps: Caps
    concurrency: int | None


async def evaluate_workflow(service: Service, request: EvalRequest, progress: Progress) -> Json:
    """Run the labelled rows in a dry run, and return the figures that `--json` prints."""
    async with service.dry_run() as dry:
        checked = dry.workflows.check(request.workflow)
        runnable = checked.runnable()
        for finding in checked.report.findings:
            if finding.severity == "warning":
                progress.finding(finding)
        data = read_usable(request.source, runnable.program, request.limit, progress)
        path = request.workflow.path
        calibration = calibration_inputs(path, runnable.program) if path else set()
        runner = TrialRunner(dry, request.caps)
        await runnable.load_models(each.input for each in data.cases)  # Outside the rows' time.
        began = time.monotonic()
        with progress.counting(len(data.cases)) as count:
            trials = await runner.run(
                runnable,
                data.cases,
                concurrency=request.concurrency,
                on_row=lambda trial: count(trial.run),
            )
        seconds = time.monotonic() - began
    if not trials:
        raise LatticeError(
            "the cap was reached before any row was done",
            fix=Advice("raise ", Option("max-usd"), " or ", Option("max-tokens")),
            code="budget",
        )
    figures = figures_of(trials, runnable.program, runner.nanos, seconds)
    not_run = len(data.cases) - len(trials)
    warnings = [*data.warnings, *_unscored(trials), *_seen(trials, runnable.program, calibration)]
    if down := list(filter(_met_an_outage, trials)):
        warnings.append(f"a model was unavailable, which counts as failed: {_some(down, trials)}")
    if not_run:
        warnings.append(
            f"the cap was reached at {data.cases[len(trials)].where}, so these figures are of the"
            f" first {len(trials):,} of {len(data.cases):,} rows"
        )
    return figures | {
        "not_run": not_run,
        "bad_rows": [{"row": each.where, "message": each.message} for each in data.problems],
        "warnings": warnings,
    }


def _met_an_outage(trial: Trial) -> bool:
    return any(each.outcome.code == "unavailable" for each in trial.steps.values())


def _unscored(trials: Sequence[Trial]) -> Iterator[str]:
    for field in sorted({each for trial in trials for each in trial.unknown}):
        rows = [trial for trial in trials if field in trial.unknown]
        yield (
            f"`{name_of(field)}` is not scored in {_some(rows, trials)}: it comes from a call that"
            " changes something, and only `read` tools are called here"
        )


def _seen(trials: Sequence[Trial], program: Program, calibration: Set[str]) -> Iterator[str]:
    taught = TaughtInputs(program, own_llm_nodes(program))
    for rows, what in (
        ([each for each in trials if each in taught], "the examples"),
        ([each for each in trials if digest(each.case.input) in calibration], "the tuning's rows"),
    ):
        if rows:
            yield f"also among {what}, which flatters the figures: {_some(rows, trials)}"


def _some(rows: Sequence[Trial], trials: Sequence[Trial]) -> str:
    return f"{len(rows):,} of {len(trials):,} rows, from {rows[0].case.where}"
