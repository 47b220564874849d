"""The methods of `Runtime` that measure and improve a workflow, from `eval` to `teach`."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from lattice.api.arguments import (
    FilePath,
    SheetOptions,
    TableOptions,
    file_of,
    naming_keywords,
    refuse_negative,
    warn,
)
from lattice.compiler import Workflow
from lattice.lir.errors import LatticeError
from lattice.lir.values import Json
from lattice.runtime.people.questions import Request
from lattice.service import Caps, Run, Service
from lattice.tables import InputFile
from lattice.tuning.progress import Progress

if TYPE_CHECKING:
    from lattice.tuning.learn.learning import Learned
    from lattice.tuning.teach.slips import LikelySlip
    from lattice.tuning.teach.unattended import Taught


class _Warnings(Progress):
    """Reports tuning's warnings as Python warnings."""

    def warn(self, text: str) -> None:
        warn(text)

    def bad_rows(self, problems: Sequence[LatticeError]) -> None:
        if problems:
            warn(f"left out as bad: {len(problems):,} of the file's rows, first {problems[0]}")


class Improving:
    """The part of `Runtime` that evaluates, tunes and teaches workflows.

    Each method loads the tuning code on first use, since most programs never call one.
    """

    _service: Service

    async def eval(
        self,
        workflow: Workflow,
        data: FilePath,
        *,
        report: FilePath | None = None,
        limit: int | None = None,
        concurrency: int | None = None,
        max_usd: float | None = None,
        max_tokens: int | None = None,
        **reading: Unpack[TableOptions],
    ) -> dict[str, Json]:
        """Measure a workflow on labelled rows, and return what `lattice eval --json` prints."""
        from lattice.tuning.eval.evaluation import EvalRequest, evaluate_workflow
        from lattice.tuning.eval.report import report_file

        refuse_negative(limit=limit, concurrency=concurrency)
        source, caps = InputFile(Path(data), **reading), Caps.of(max_usd, max_tokens)
        request = EvalRequest(workflow, source, limit, caps, concurrency)
        page = None if report is None else Path(report)
        with naming_keywords(), report_file(page, source.path.name) as write_report:
            figures: dict[str, Json] = await evaluate_workflow(self._service, request, _Warnings())
            write_report(figures)
        return figures

    async def tune(
        self,
        workflow: Workflow | FilePath,
        data: FilePath,
        *,
        max_error: float | None = None,
        max_escalated: float | None = None,
        max_usd: float | None = None,
        limit: int | None = None,
        **reading: Unpack[TableOptions],
    ) -> dict[str, Json]:
        """Write a workflow's tuned file, and return what `lattice tune --json` prints."""
        from lattice.tuning.tune.request import TuneRequest, goal_of, tune_workflow

        refuse_negative(limit=limit)
        with naming_keywords():
            goal = goal_of(max_error, max_escalated, max_usd)
            request = TuneRequest(file_of(workflow), InputFile(Path(data), **reading), limit, goal)
            return request.summary(await tune_workflow(self._service, request, _Warnings()))

    async def learn(
        self,
        workflow: Workflow | FilePath,
        results: FilePath | None = None,
        *,
        reviewed: bool = False,
        people_only: bool = False,
        dry_run: bool = False,
        **reading: Unpack[SheetOptions],
    ) -> "Learned":
        """Add corrections and better models' answers to the examples, and tune again if needed."""
        from lattice.tuning.learn.learning import learn
        from lattice.tuning.tune.request import last_request, tune_workflow

        service, path, progress = self._service, file_of(workflow), _Warnings()
        source = None if results is None else InputFile(Path(results), **reading)
        with naming_keywords():
            learned = learn(
                service, path, source, reviewed=reviewed, people_only=people_only, dry_run=dry_run
            )
            if learned.needs_tuning and not dry_run and (request := last_request(path, progress)):
                learned.tuning = request.summary(await tune_workflow(service, request, progress))
        return learned

    async def unsure_rows(self, batch_id: str) -> list[Request]:
        """Return a batch's unsure rows as questions, which `answer` takes as it does any other."""
        return list(self._service.unsure.questions(batch_id))

    async def run_unsure(self, workflow: Workflow | FilePath, batch_id: str) -> list[Run]:
        """Run a batch's unsure rows again, with the workflow's file as `learn` has left it."""
        unsure = self._service.unsure
        runnable = self._service.workflows.check(Workflow.load(file_of(workflow))).runnable()
        batch = unsure.batch_for(batch_id, runnable)
        return [run async for run in unsure.run_again(batch, runnable, warn)]

    async def slips(self, workflow: Workflow | FilePath) -> list["LikelySlip"]:
        """Return the examples that the rest contradict, which may have been labelled by mistake."""
        from lattice.tuning.teach.slips import likely_slips

        runnable = self._service.workflows.check(Workflow.load(file_of(workflow))).runnable()
        return await asyncio.to_thread(list, likely_slips(self._service, runnable.program))

    async def teach(
        self,
        workflow: Workflow | FilePath,
        data: FilePath,
        *,
        rows: int = 50,
        node: str | None = None,
        out: FilePath | None = None,
        by: str | None = None,
        max_usd: float | None = None,
        max_tokens: int | None = None,
        **reading: Unpack[TableOptions],
    ) -> "Taught":
        """Choose the rows whose answers would teach most. With `by`, that model answers them."""
        from lattice.tuning.teach.teaching import Teaching, TeachRequest
        from lattice.tuning.teach.unattended import teach
        from lattice.tuning.tune.request import last_request, tune_workflow

        refuse_negative(rows=rows)
        path, source, progress = file_of(workflow), InputFile(Path(data), **reading), _Warnings()
        request = TeachRequest(path, source, rows, node, by, Caps.of(max_usd, max_tokens))
        with naming_keywords():
            async with self._service.dry_run() as service:
                teaching = await Teaching.open(service, request, progress)
                taught = await teach(teaching, None if out is None else Path(out), progress)
            self._service.workflows.forget_checks()
            if teaching.added.total() and (again := last_request(path, progress)):
                taught.tuning = again.summary(await tune_workflow(self._service, again, progress))
        return taught
