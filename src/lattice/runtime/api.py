"""`Runtime`: what the commands do, from Python."""

import asyncio
import json
import os
import time
import warnings
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Self, TypeAlias

from lattice.compiler import Workflow
from lattice.contracts.effects import Returned
from lattice.contracts.events import Event
from lattice.contracts.journal import RunRecord
from lattice.lir.diagnostics import Report
from lattice.lir.errors import LatticeError, UsageError
from lattice.lir.python_types import to_json
from lattice.lir.values import Json, compact
from lattice.runtime.actions import answering, batches, drift, forking, recovery, results
from lattice.runtime.actions.replay import as_replayed, replay
from lattice.runtime.actions.starting import Caps, admit, new_run, set_going
from lattice.runtime.driving.engine import Engine
from lattice.runtime.driving.streaming import BUFFER, TokenStream
from lattice.runtime.people import mailbox, review, review_sheet
from lattice.runtime.reading.costs import Spending, add_up, grouped, groupings, moment
from lattice.runtime.reading.runs import Run, find_run, is_live, run_of
from lattice.runtime.setup.bindings import Agents, Models, Provided, Tools

FilePath: TypeAlias = str | os.PathLike[str]

_NOT_GIVEN = object()
_FOLLOW_SECONDS = 0.05


class Runtime:
    """Use it with `async with`. Leaving waits for tool calls under way; other runs can resume."""

    def __init__(
        self,
        config: FilePath | None = None,
        *,
        models: Models | None = None,
        tools: Tools = (),
        agents: Agents = (),
        journal: FilePath | None = None,
    ) -> None:
        self._engine = Engine(Provided.of(models, tools, agents), config, journal)

    async def __aenter__(self) -> Self:
        self._engine.start_clock(takes_over=True)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._engine.aclose()

    async def check(self, workflow: Workflow) -> Report:
        """Compile and prove it, as `run` does first. Nothing is called."""
        return self._engine.check(workflow).report

    async def run(
        self,
        workflow: Workflow,
        input: object = None,
        *,
        max_usd: float | None = None,
        max_tokens: int | None = None,
    ) -> Run:
        """Run until it ends or must wait. A workflow that is not safe raises instead."""
        run_id = self._begin(workflow, input, Caps.of(max_usd, max_tokens))
        return self._view(await self._engine.settled(run_id))

    async def start(
        self,
        workflow: Workflow,
        input: object = None,
        *,
        max_usd: float | None = None,
        max_tokens: int | None = None,
    ) -> Run:
        """Return as soon as the run is safely in the journal. It goes on in the background."""
        run_id = self._begin(workflow, input, Caps.of(max_usd, max_tokens))
        await self._engine.recorder.sync()
        return await self.get(run_id)

    async def batch(
        self,
        workflow: Workflow,
        path: FilePath,
        *,
        limit: int | None = None,
        concurrency: int | None = None,
        max_usd: float | None = None,
        max_tokens: int | None = None,
        again: bool = False,
    ) -> AsyncIterator[Run]:
        """A run for each row of a file, in order. The same workflow and file continue a batch."""
        _refuse_negative(limit=limit, concurrency=concurrency)
        engine, source = self._engine, batches.BatchInput(Path(path))
        runnable, caps = engine.check(workflow).runnable(), Caps.of(max_usd, max_tokens)
        table = source.open(runnable.program)
        batch, _ = batches.open_batch(
            engine, runnable, source, table, limit=limit, caps=caps, again=again
        )
        rows = batches.run_batch(engine, batch, limit=limit, concurrency=concurrency)
        rows = drift.watched(engine, runnable.program, rows, warnings.warn)
        async with aclosing(rows):
            async for _row, run in rows:
                yield self._view(run)

    async def export(self, batch_id: str, path: FilePath) -> int:
        """Write a batch's results as they now stand, and say how many rows there are."""
        return results.export(self._engine, batch_id, Path(path))

    async def get(self, run: Run | str) -> Run:
        """The run as it now stands."""
        return self._view(self._find(run))

    async def runs(self, workflow: Workflow | str | None = None, *, limit: int = 50) -> list[Run]:
        """The latest ones, oldest first. A limit of 0 gives all."""
        _refuse_negative(limit=limit)
        latest = self._engine.journal.runs.latest(limit or None, _name_of(workflow))
        return [self._view(each) for each in latest]

    async def events(self, run: Run | str, *, after: int = -1) -> AsyncIterator[Event]:
        """The run's events so far, and then as they come, until it ends or must wait."""
        journal, run_id = self._engine.journal, self._find(run).run_id
        while True:
            goes_on = is_live(journal, run_id)
            for event in journal.runs.events(run_id, after):
                after = event.seq
                # Events that were read together share their large values.
                yield replace(event, data=json.loads(compact(event.data)))
            if not goes_on:
                return
            await asyncio.sleep(_FOLLOW_SECONDS)

    def tokens(self, run: Run | str | None = None, *, buffer: int = BUFFER) -> TokenStream:
        """What models and agents write from now on: in one run until it stops, or in all.

        They wait while `buffer` tokens are unread.
        """
        run_id = None if run is None else self._find(run).run_id
        stream = self._engine.tokens.subscribe(run_id, buffer)
        if run_id and not self._engine.is_driving(run_id):
            stream.close()
        return stream

    async def costs(
        self,
        workflow: Workflow | str | None = None,
        *,
        by: str | Sequence[str] = "workflow",
        since: date | str | None = None,
    ) -> list[Spending]:
        """Spending by any of `workflow`, `node`, `agent`, `model` and `day`."""
        names, began = groupings(by), moment(since)
        return grouped(add_up(self._engine.journal, _name_of(workflow), began), names)

    async def inbox(self, workflow: Workflow | str | None = None) -> list[mailbox.Request]:
        """The questions that wait for a person, oldest first."""
        return list(mailbox.open_questions(self._engine.journal, _name_of(workflow)))

    async def export_inbox(self, path: FilePath, workflow: Workflow | str | None = None) -> int:
        """Write the inbox as a sheet for people to fill in, and say how many rows it has."""
        return review_sheet.write_sheet(self._engine.journal, Path(path), _name_of(workflow))

    async def answer(
        self, request: mailbox.Request | str, answer: object, *, by: str | None = None
    ) -> Run:
        """The run goes on. An invalid answer raises, and leaves the request open."""
        request_id = request if isinstance(request, str) else request.request_id
        journal = self._engine.journal
        record = mailbox.find_question(journal, mailbox.whole_id(journal, request_id))
        mailbox.post(journal, record, _returned(answer), by)
        return self._view(await answering.carry_on(self._engine, record.run_id))

    async def answer_from(
        self,
        path: FilePath,
        *,
        by: str | None = None,
        locale: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> review.Review:
        """Take the answers in a filled-in sheet. A bad row fails alone, and is in `errors`."""
        form = review.open_sheet(Path(path), locale, encoding, sheet)
        taken = review.post_answers(self._engine.journal, form, by)
        runs = answering.carry_on_all(self._engine, taken.run_ids, taken.errors.append)
        async with aclosing(runs):
            taken.runs = [self._view(run) async for run in runs]
        return taken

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
        record = await recovery.resume(self._engine, self._find(run), failed=failed, caps=caps)
        return self._view(record)

    async def resume_all(self, *, failed: bool = False) -> list[Run]:
        """Every unfinished run and batch. A run that cannot go on here says why in its `error`.

        A batch that cannot go on raises, once all the rest has been taken as far as it will go.
        """
        errors: list[LatticeError] = []

        def keep(error: LatticeError, run: RunRecord | None) -> None:
            if run is None:
                errors.append(error)

        runs = [self._view(r) async for r in batches.resume_everything(self._engine, failed, keep)]
        if errors:
            raise errors[0]
        return runs

    async def cancel(self, run: Run | str) -> Run:
        """Stop it for good, once its tool calls under way are back."""
        return self._view(await recovery.cancel(self._engine, self._find(run)))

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
        verdict = recovery.verdict_of(None if done is _NOT_GIVEN else _returned(done), retry, fail)
        return self._view(await recovery.resolve(self._engine, self._find(run), verdict, step, by))

    async def replay(self, run: Run | str, workflow: Workflow | None = None) -> Run:
        """Run it again from the journal alone. Raises, naming the step, if it diverges."""
        record = self._find(run)
        replay(self._engine, record, workflow)
        return as_replayed(self._view(record))

    async def fork(
        self,
        run: Run | str,
        at: str,
        *,
        set: Mapping[str, object] | None = None,
        workflow: Workflow | None = None,
        allow_effects: bool = False,
    ) -> Run:
        """A new run that inherits the results before `at`, with those in `set` replaced."""
        original, replaced = self._find(run), _json(set or {})
        return self._view(
            await forking.fork(self._engine, original, workflow, at, replaced, allow_effects)
        )

    async def prune(self, *, older_than_days: float) -> int:
        """Delete runs that ended that long ago, and say how many."""
        _refuse_negative(older_than_days=older_than_days)
        return self._engine.journal.prune(time.time() - older_than_days * 86400)

    def _begin(self, workflow: Workflow, given: object, caps: Caps) -> str:
        engine = self._engine
        runnable = engine.check(workflow).runnable()
        caps.require_prices(runnable)
        run = new_run(runnable, {} if given is None else _json(given), caps)
        return set_going(engine, runnable, admit(engine, runnable, run))

    def _find(self, run: Run | str) -> RunRecord:
        return find_run(self._engine.journal, run if isinstance(run, str) else run.run_id)

    def _view(self, record: RunRecord) -> Run:
        return run_of(record, self._engine.journal)


def engine_of(runtime: Runtime) -> Engine:
    """For the parts of Lattice that a user may point at an open runtime."""
    return runtime._engine


def _refuse_negative(**numbers: float | None) -> None:
    for name, number in numbers.items():
        if number is not None and not number >= 0:
            raise UsageError(f"`{name}` cannot be {number}", fix="give a number that is 0 or more")


def _name_of(workflow: Workflow | str | None) -> str | None:
    return workflow.name if isinstance(workflow, Workflow) else workflow


def _json(value: object) -> Json:
    try:
        return to_json(value)
    except ValueError as error:
        raise UsageError(f"the value cannot be turned into JSON: {error}") from None


def _returned(value: object) -> Returned:
    return Returned(_json(value))
