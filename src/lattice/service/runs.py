"""Starting single runs, waiting for them, and reading them back."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from lattice.contracts.event_codec import decode
from lattice.contracts.events import Event, WouldCall
from lattice.contracts.mailbox import RequestRecord
from lattice.contracts.runs import Page, RunFilter, RunRecord
from lattice.lir.advice import Advice, Command
from lattice.lir.errors import JournalError, LatticeError
from lattice.lir.values import Json, compact
from lattice.runtime.actions.starting import ChosenId, RunRequest, admit, launch, run_with_id
from lattice.runtime.driving.engine import Engine, new_id
from lattice.runtime.driving.streaming import TokenStream
from lattice.runtime.ledger.previews import RepeatPreview
from lattice.runtime.reading.history import History
from lattice.runtime.reading.runs import Run, find_run, got_by_key, is_live, run_of

_FOLLOW_SECONDS = 0.05


@dataclass(frozen=True)
class DryRun(Run):
    """A run in which only `read` tools were called. It is not kept in the journal."""

    would_call: list[dict[str, Json]]
    """The calls that were left out, each with its `node`, `tool`, `args` and `certain`.

    One that has been made before also has `repeat_of`.
    """

    def to_json(self) -> dict[str, Json]:
        return super().to_json() | {"dry_run": True}


class RunIsStuck(LatticeError):
    """The answer is safe in the journal, but this process cannot take its run further."""

    code = "answer_recorded"


class Runs:
    """Starts runs and reads them. Where a run is named, any unique start of its id will do."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def start(self, request: RunRequest) -> tuple[str, bool]:
        """Start a run in the background. Return its id, and False if nothing new was begun."""
        admission = admit(self._engine, request)
        return launch(self._engine, admission), admission.is_new or admission.carries_on

    def ask_again(self) -> int:
        """Return the `again` for a `FromFile` whose calls are to be made anew."""
        return self._engine.journal.ledger.next_epoch()

    async def run(self, request: RunRequest) -> Run:
        """Start a run, and return it once it has ended or must wait."""
        run_id, is_new = self.start(request)
        run = await self.wait(run_id)
        return run if is_new else got_by_key(run, is_fed=request.origin is not None)

    async def wait(self, run_id: str) -> Run:
        """Return a run once it has ended or must wait, resuming it if it was interrupted."""
        return self.view(await self._engine.settled(run_id))

    def deliver_answers(self, run_id: str) -> None:
        """Resume a run in the background if answers wait in its mailbox."""
        if self._engine.journal.requests.answered(run_id):
            self._engine.take_up(run_id)

    async def continue_answered(self, run_id: str) -> Run:
        """Resume a run whose answer has just been posted. Raise `RunIsStuck` if it cannot go on."""
        try:
            self._engine.take_up(run_id)
            return await self.wait(run_id)
        except JournalError:
            raise
        except LatticeError as error:
            cause = f"{error.where}: {error.message}" if error.where else error.message
            resume = Command(
                f"run `lattice resume {run_id}`, or call `Runtime.resume` in the app that began it",
                "resume it where it began",
            )
            raise RunIsStuck(
                f"the answer is recorded, but its run cannot go on here: {cause}",
                fix=Advice(error.fix, ". Then " if error.fix else "", resume),
            ) from error

    def get(self, run_id: str) -> Run:
        return self.view(self.record(run_id))

    def record(self, run_id: str) -> RunRecord:
        """Return the run as it is stored, with its input. Raise if there is none."""
        return self.lookup(run_id) or find_run(self._engine.journal, run_id)

    def lookup(self, whole_id: str) -> RunRecord | None:
        """Return the stored run that has exactly this id, if there is one."""
        return self._engine.record(whole_id)

    def with_chosen_id(self, chosen: ChosenId) -> str | None:
        """Return the id if a run has it. Raise if its key started a run with other content."""
        return run_with_id(self._engine.journal, chosen)

    def view(self, record: RunRecord, *, is_queued: bool = False) -> Run:
        """Return a stored run as its users see it. `is_queued` says that it waits its turn here."""
        run = run_of(record, self._engine.journal, is_queued=is_queued)
        if not self._engine.is_dry_run:
            return run
        calls = [
            {"node": each.step, "tool": call.tool, "args": call.args, "certain": call.is_certain}
            | self._as_repeat(record, each.step, call)
            for each in self.events(run.run_id)
            if isinstance(call := decode(each), WouldCall)
        ]
        return DryRun(**vars(run), would_call=calls)

    def _as_repeat(self, record: RunRecord, step: str, call: WouldCall) -> dict[str, Json]:
        runnable = self._engine.stored(record.program, record.config)
        earlier = self._preview.repeat_of(record, runnable, step, call)
        return {"repeat_of": earlier} if earlier else {}

    @cached_property
    def _preview(self) -> RepeatPreview:
        return RepeatPreview(self._engine.real_ledger)

    def latest(
        self, limit: int | None, workflow: str | None = None, statuses: Sequence[str] = ()
    ) -> Iterable[RunRecord]:
        """Return the newest runs, or all with no limit, oldest first."""
        return self._engine.journal.runs.latest(limit, workflow, statuses)

    def search(self, wanted: RunFilter, limit: int, cursor: int | None) -> Page[RunRecord]:
        """Return a page of the runs that match, newest first."""
        return self._engine.journal.runs.search(wanted, limit, cursor)

    def is_live(self, whole_id: str) -> bool:
        """Say whether a process is driving the run, or it is queued for a worker."""
        return is_live(self._engine.journal, whole_id)

    def events(self, whole_id: str, after: int = -1) -> Iterator[Event]:
        """Yield the events that a run has so far. They share large values, so change none."""
        return self._engine.journal.runs.events(whole_id, after)

    def closed_requests(self, whole_id: str) -> list[RequestRecord]:
        return self._engine.journal.requests.closed(whole_id)

    def events_at(self, whole_id: str, seqs: Iterable[int]) -> Iterator[Event]:
        """Yield only the events with these numbers."""
        from lattice.runtime.reading.steps import events_at

        return events_at(self._engine.journal, whole_id, seqs)

    def history(self, whole_id: str) -> History:
        """Return what a run's events say of its steps and calls."""
        return History(self.events(whole_id))

    async def follow(self, run_id: str, after: int) -> AsyncIterator[Event]:
        """Yield copies of a run's events, as they come, until it ends or must wait."""
        run_id = self.record(run_id).run_id
        while True:
            goes_on = self.is_live(run_id)
            for event in self.events(run_id, after):
                after = event.seq
                yield replace(event, data=json.loads(compact(event.data)))
            if not goes_on:
                return
            await asyncio.sleep(_FOLLOW_SECONDS)

    def tokens(self, run_id: str, buffer: int) -> TokenStream:
        """Stream what is written in a run. It is empty unless this process drives the run."""
        run_id = self.record(run_id).run_id
        stream = self._engine.tokens.subscribe(run_id, buffer)
        if not self._engine.is_driving(run_id):
            stream.close()
        return stream


def fresh_id() -> ChosenId:
    """Make a run's id in advance, for a caller that must record it before the run starts."""
    return ChosenId(new_id("run"))
