"""`Runtime`: each method converts its arguments and calls the service."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

from lattice.api.arguments import (
    BatchOptions,
    FilePath,
    SheetOptions,
    as_json,
    id_of,
    name_of,
    naming_keywords,
    refuse_negative,
    warn,
)
from lattice.api.improving import Improving
from lattice.compiler import Workflow, lir_schema, source_schema
from lattice.contracts.effects import Returned
from lattice.contracts.events import Event, Status
from lattice.contracts.models import ModelRequest
from lattice.lir.diagnostics import Report
from lattice.lir.errors import LatticeError
from lattice.lir.values import Json, canonical
from lattice.runtime.people.questions import Request
from lattice.runtime.people.review import Review
from lattice.runtime.reading.costs import Spending, grouped, groupings
from lattice.runtime.reading.runs import got_by_key
from lattice.service import (
    BUFFER,
    Agents,
    Caps,
    Models,
    Run,
    RunRequest,
    Service,
    TokenStream,
    Tools,
)
from lattice.service.batches import BatchRequest
from lattice.service.recovery import verdict_of
from lattice.service.unsure import is_row_question
from lattice.service.workflows import first_prompt, linked_program
from lattice.tables import InputFile

if TYPE_CHECKING:
    from lattice.service.backups import Backup, Restore
    from lattice.service.forgetting import Forgotten

_NOT_GIVEN = object()


class Runtime(Improving):
    """Checks and runs workflows from Python, against one journal.

    Use it with `async with`. Leaving waits for tool calls under way; other runs can resume.
    """

    def __init__(
        self,
        config: FilePath | None = None,
        *,
        models: Models | None = None,
        tools: Tools = (),
        agents: Agents = (),
        journal: FilePath | None = None,
    ) -> None:
        self._service = Service.open(
            config, journal=journal, models=models, tools=tools, agents=agents
        )

    async def __aenter__(self) -> Self:
        self._service.start_clock(takes_over=True)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._service.aclose()

    async def check(self, workflow: Workflow) -> Report:
        """Compile and prove a workflow, as `run` does first. Nothing is called."""
        return self._service.workflows.check(workflow).report

    async def compile(self, workflow: Workflow) -> str:
        """Return a safe workflow's LIR, as canonical JSON that `Workflow.load` can read."""
        return canonical(self._service.workflows.check(workflow).runnable().program.to_json())

    async def prompt(self, workflow: Workflow, node: str, input: object = None) -> ModelRequest:
        """Return what a node would send to its model. No model is called."""
        program = linked_program(self._service.workflows.check(workflow))
        return first_prompt(program, node, as_json(input))[0]

    @staticmethod
    def schema(*, lir: bool = False) -> dict[str, Json]:
        """Return the JSON Schema of workflow files, or of the LIR."""
        return lir_schema() if lir else source_schema()

    async def run(
        self,
        workflow: Workflow,
        input: object = None,
        *,
        max_usd: float | None = None,
        max_tokens: int | None = None,
        dry_run: bool = False,
    ) -> Run:
        """Run until it ends or must wait. A workflow that is not safe raises instead."""
        caps = Caps.of(max_usd, max_tokens)
        async with self._service.dry_run(dry_run) as service:
            return await service.runs.run(_request(service, workflow, input, caps))

    async def start(
        self,
        workflow: Workflow,
        input: object = None,
        *,
        max_usd: float | None = None,
        max_tokens: int | None = None,
    ) -> Run:
        """Return as soon as the run is safely in the journal. It goes on in the background."""
        service, caps = self._service, Caps.of(max_usd, max_tokens)
        run_id, is_new = service.runs.start(_request(service, workflow, input, caps))
        await service.storage.sync()
        run = service.runs.get(run_id)
        return run if is_new else got_by_key(run, is_fed=False)

    async def batch(
        self,
        workflow: Workflow,
        path: FilePath,
        *,
        out: FilePath | None = None,
        limit: int | None = None,
        concurrency: int | None = None,
        max_usd: float | None = None,
        max_tokens: int | None = None,
        again: bool = False,
        dry_run: bool = False,
        **reading: Unpack[BatchOptions],
    ) -> AsyncIterator[Run]:
        """Yield a run for each row of a file, in order. The same workflow and file continue."""
        refuse_negative(limit=limit, concurrency=concurrency)
        source, caps = InputFile(Path(path), **reading), Caps.of(max_usd, max_tokens)
        results = None if out is None else Path(out)
        async with self._service.dry_run(dry_run) as service:
            with naming_keywords():
                runnable = service.workflows.check(workflow).runnable()
                table = await asyncio.to_thread(source.inputs_of, runnable.program)
                request = BatchRequest(runnable, table, source.path, limit, caps, again, results)
                await service.batches.read_ahead(request)
                with service.batches.open(request) as rows:
                    for warning in rows.warnings:
                        warn(warning)
                    ended = await service.batches.start(rows, warn, concurrency)
                    async with aclosing(ended):
                        async for row in ended:
                            yield row.run

    async def resume_batch(
        self,
        batch_id: str,
        *,
        failed: bool = False,
        cancelled: bool = False,
        max_usd: float | None = None,
        max_tokens: int | None = None,
    ) -> AsyncIterator[Run]:
        """Carry on with a batch, and yield every row's run.

        With `failed` or `cancelled`, the rows that ended so are taken on too.
        """
        batches = self._service.batches
        rows = batches.reopen(
            batch_id, failed=failed, cancelled=cancelled, caps=Caps.of(max_usd, max_tokens)
        )
        async with aclosing(await batches.start(rows, warn)) as ended:
            async for row in ended:
                yield row.run

    async def cancel_batch(self, batch_id: str) -> list[Run]:
        """Cancel every row that has not ended, begun or not, and return their runs."""
        return [run async for run in self._service.batches.cancel(batch_id)]

    async def export(self, batch_id: str, path: FilePath) -> int:
        """Write a batch's results as they now stand, and return the number of rows."""
        return self._service.batches.export(batch_id, Path(path))

    async def get(self, run: Run | str) -> Run:
        """Return the run as it now stands."""
        return self._service.runs.get(id_of(run))

    async def runs(
        self,
        workflow: Workflow | str | None = None,
        *,
        status: Status | None = None,
        limit: int = 50,
    ) -> list[Run]:
        """Return the latest runs, oldest first. A limit of 0 gives all."""
        refuse_negative(limit=limit)
        runs = self._service.runs
        latest = runs.latest(limit or None, name_of(workflow), [status] if status else [])
        return [runs.view(each) for each in latest]

    def events(self, run: Run | str, *, after: int = -1) -> AsyncIterator[Event]:
        """Yield the run's events so far, and then as they come, until it ends or must wait."""
        return self._service.runs.follow(id_of(run), after)

    def tokens(self, run: Run | str | None = None, *, buffer: int = BUFFER) -> TokenStream:
        """Stream what models and agents write from now on: in one run until it stops, or in all.

        They wait while `buffer` tokens are unread.
        """
        if run is None:
            return self._service.tokens.subscribe(None, buffer)
        return self._service.runs.tokens(id_of(run), buffer)

    async def costs(
        self,
        workflow: Workflow | str | None = None,
        *,
        by: str | Sequence[str] = "workflow",
        since: date | str | None = None,
    ) -> list[Spending]:
        """Return spending by any of `workflow`, `node`, `agent`, `model` and `day`."""
        names = groupings(by)
        return grouped(self._service.reports.costs(name_of(workflow), since), names)

    async def inbox(
        self, workflow: Workflow | str | None = None, *, by: str | None = None
    ) -> list[Request]:
        """Return the questions that have no assignee or are open to `by`, oldest first."""
        inbox = self._service.inbox
        return list(inbox.questions(inbox.reviewer(by), name_of(workflow)))

    async def export_inbox(
        self, path: FilePath, workflow: Workflow | str | None = None, *, by: str | None = None
    ) -> int:
        """Write the inbox as a sheet for people to fill in, and return the number of rows."""
        inbox = self._service.inbox
        return inbox.write_sheet(Path(path), name_of(workflow), inbox.reviewer(by))

    async def answer(self, request: Request | str, answer: object, *, by: str | None = None) -> Run:
        """Answer a question, and carry on with its run. An invalid answer raises."""
        service = self._service
        request_id = request if isinstance(request, str) else request.request_id
        if is_row_question(request_id):
            return await service.unsure.answer(request_id, as_json(answer), by)
        question, reviewer = service.inbox.find(request_id), service.inbox.reviewer(by)
        with naming_keywords():
            reviewer.require_assigned(question)
        return await service.inbox.answer(question, as_json(answer), reviewer)

    async def answer_from(
        self, path: FilePath, *, by: str | None = None, **reading: Unpack[SheetOptions]
    ) -> Review:
        """Take the answers in a filled-in sheet. A bad row fails alone, and is in `errors`."""
        inbox = self._service.inbox
        with naming_keywords():
            taken = inbox.post_sheet(InputFile(Path(path), **reading), inbox.reviewer(by), warn)
        async with aclosing(inbox.continue_runs(taken, taken.errors.append)) as runs:
            taken.runs = [run async for run in runs]
        return taken

    async def signal(
        self, event: str, key: str | float, data: object = None, *, delivery_id: str | None = None
    ) -> Run | None:
        """Deliver an event, and return the run that took it once that has ended or waits again.

        Return None if it is kept until a run waits for it, or if this `delivery_id` was sent
        before. Data that does not fit the waiting step is kept too, and raises.
        """
        service = self._service
        sent = service.signals.send(event, as_json(key), as_json(data), delivery_id=delivery_id)
        sent.require_valid()
        return await service.runs.continue_answered(sent.run_id) if sent.run_id else None

    async def resume(
        self,
        run: Run | str,
        *,
        failed: bool = False,
        max_usd: float | None = None,
        max_tokens: int | None = None,
    ) -> Run:
        """Carry on until it ends or must wait. With `failed`, failed steps are tried afresh."""
        caps = Caps.of(max_usd, max_tokens)
        return await self._service.recovery.resume(id_of(run), failed=failed, caps=caps)

    async def resume_all(self, *, failed: bool = False) -> list[Run]:
        """Resume every unfinished run and batch. A run that cannot go on says why in its `error`.

        A batch that cannot go on raises, once all the rest has been taken as far as it will go.
        """
        errors: list[LatticeError] = []

        def keep(error: LatticeError, run_id: str | None) -> None:
            if run_id is None:
                errors.append(error)

        runs = [run async for run in self._service.recovery.resume_all(failed, keep, warn)]
        if errors:
            raise errors[0]
        return runs

    async def cancel(self, run: Run | str) -> Run:
        """Stop a run for good, once its tool calls under way are back."""
        return await self._service.recovery.cancel(id_of(run))

    async def resolve(
        self,
        run: Run | str,
        *,
        done: object = _NOT_GIVEN,
        retry: bool = False,
        fail: bool = False,
        step: str | None = None,
        by: str | None = None,
    ) -> Run:
        """Say what happened to a call in doubt: its result, or to call it again, or to give up."""
        result = None if done is _NOT_GIVEN else Returned(as_json(done))
        with naming_keywords():
            verdict = verdict_of(result, retry, fail)
            return await self._service.recovery.resolve(id_of(run), verdict, step, by)

    async def replay(self, run: Run | str, workflow: Workflow | None = None) -> Run:
        """Run it again from the journal alone. Raises, naming the step, if it diverges."""
        return self._service.debugging.replay(id_of(run), workflow)

    async def fork(
        self,
        run: Run | str,
        at: str,
        *,
        set: Mapping[str, object] | None = None,
        workflow: Workflow | None = None,
        allow_effects: bool = False,
    ) -> Run:
        """Start a run that inherits the results before `at`, with those in `set` replaced."""
        debugging, replaced = self._service.debugging, as_json(set or {})
        with naming_keywords():
            fork_id = await debugging.begin_fork(id_of(run), at, replaced, workflow, allow_effects)
        return await self._service.runs.wait(fork_id)

    async def again(self, run: Run | str) -> Run:
        """Make the calls that a run held back as repeats, in a new run that takes its place."""
        return await self._service.runs.wait(await self._service.debugging.begin_again(id_of(run)))

    async def prune(self, *, older_than_days: float, force: bool = False) -> int:
        """Delete the runs that ended that long ago, and return how many there were.

        Without `force`, those with unlearned corrections or half their calls made are kept.
        """
        refuse_negative(older_than_days=older_than_days)
        return self._service.storage.prune(older_than_days * 86400, force=force).deleted

    async def backup(self, target: FilePath) -> "Backup":
        """Write a verified copy of the journal to a new file, or into a folder. Runs go on."""
        return await asyncio.to_thread(self._service.backups.take, Path(target))

    async def restore(self, backup: FilePath) -> "Restore":
        """Restore the journal from a backup. No other process may be using the journal."""
        await self._service.idle()
        return self._service.backups.restore(Path(backup))

    async def release_restore(self, *, everything: bool = False) -> int:
        """Let new work make calls after a restore. Return how many runs and batches stay held.

        With `everything`, release those too, as is safe if nothing ran after the backup.
        """
        return self._service.backups.release(everything=everything)

    async def forget(self, *texts: str, erase: bool = False, cancel: bool = False) -> "Forgotten":
        """Find all that mentions a customer by any of these texts. Only `erase` changes anything.

        Erasing is refused while some of it is unfinished, unless `cancel` gives that work up.
        """
        return await self._service.forgetting.forget(texts, lambda _: erase, cancel=cancel)

    async def copy_journal(self, source: FilePath | None = None) -> dict[str, int]:
        """Copy a SQLite journal into this runtime's empty PostgreSQL one, and return the counts."""
        return self._service.storage.copy_from(None if source is None else Path(source))[0]


def service_of(runtime: Runtime) -> Service:
    """Return a runtime's service, for the parts of Lattice that a user may point at a runtime."""
    return runtime._service


def _request(service: Service, workflow: Workflow, given: object, caps: Caps) -> RunRequest:
    runnable = service.workflows.check(workflow).runnable()
    return RunRequest(runnable, {} if given is None else as_json(given), caps)
