"""The driver's side of WAIT: storing a run's waits, and ending those that need not wait."""

from collections.abc import Callable
from functools import partial

from lattice.contracts.codec import result_json
from lattice.contracts.effects import AwaitEvent, AwaitTime, Failure, Returned, Wait
from lattice.contracts.mailbox import RequestRecord
from lattice.contracts.runs import RunRecord
from lattice.runtime.driving import signals, timers
from lattice.runtime.driving.log import RunLog
from lattice.runtime.people import mailbox
from lattice.runtime.reading.history import History


class Waits:
    """Keeps one run's waits in step with the journal while the run is driven.

    A topic's lock comes before a run's, so signals are matched in `catch_up`, between the run's
    own transactions. The run is still `running` then, and a resume does what a crash left undone.
    """

    def __init__(self, log: RunLog, wake: Callable[[str], None]) -> None:
        """`wake` resumes another run, which has been given a signal that this one gave back."""
        self._log, self._run, self._journal, self._wake = log, log.run, log.journal, wake
        self._unmatched: list[str] = []
        self._given_back: set[str] = set()
        self._has_timers = False
        self._histories: dict[str, History] = {}

    def store(self, request: RequestRecord, wait: Wait) -> None:
        """Store a wait's request with the next commit, answered already if it need not wait."""
        request.state = "waiting"
        if isinstance(wait, AwaitEvent):
            request.topic = signals.topic_of(wait.event, wait.key)
        elif wait.until is not None:
            request.deadline = wait.until
        if result := self._known_result(request, wait):
            request.state, request.answer = "answered", result_json(result)
            request.answered_at = request.opened_at
        self._log.with_next_commit(partial(self._journal.requests.add, request))
        self.watch(request.request_id, wait, is_new=True)

    def watch(self, request_id: str, wait: Wait, *, is_new: bool) -> None:
        """Have `catch_up` fire a wait's timer and, if it is new, look for an early signal."""
        if is_new:
            self._unmatched.append(request_id)
        self._has_timers |= isinstance(wait, AwaitTime) or wait.timeout is not None

    def withdraw(self, request_id: str, wait: AwaitEvent) -> None:
        """Give back the signal, if any, that came for a wait which the run no longer needs."""
        self._log.with_next_commit(partial(self._journal.signals.give_back, request_id))
        self._given_back.add(signals.topic_of(wait.event, wait.key))

    def catch_up(self) -> None:
        """Give new waits the signals that came early, pass on unread ones, and fire timers."""
        if self._unmatched or self._given_back:
            self._log.commit()
        unmatched, self._unmatched = self._unmatched, []
        for request in filter(None, map(self._journal.requests.get, unmatched)):
            signals.collect(self._journal, request)
        while self._given_back:
            for run_id in signals.pass_on(self._journal, self._given_back.pop()):
                self._wake(run_id)
        if self._has_timers:
            timers.fire_in_run(self._journal, self._run.run_id)

    def _known_result(self, request: RequestRecord, wait: Wait) -> Returned | Failure | None:
        """Return the result for a run that must not wait: a repeat, or a fork with no effects.

        Either would otherwise take a signal that is meant for another run.
        """
        run = self._run
        if run.allow_effects:
            earlier = self._journal.runs.get(run.repeat_of) if run.repeat_of else None
            is_same = earlier and earlier.input == run.input and not run.forked_from
            return self._as_in(earlier.run_id, request, wait) if earlier and is_same else None
        if isinstance(wait, AwaitTime):
            return Returned(None)
        problem = (
            "a fork with no effects takes no signal, and the run had no such event:"
            f" replace the result of `{request.step}` to give it one"
        )
        original: RunRecord | None = run
        while original and (original := self._journal.runs.get(original.forked_from or "")):
            if result := self._as_in(original.run_id, request, wait):
                return result
        return Failure("effects_not_allowed", problem)

    def _as_in(self, run_id: str, request: RequestRecord, wait: Wait) -> Returned | Failure | None:
        """Return how the same wait ended at this step of an earlier run, if that is valid here."""
        if run_id not in self._histories:
            self._histories[run_id] = History(self._journal.runs.events(run_id))
        if (ended := self._histories[run_id].last_wait(request.step)) is None:
            return None
        was, result = ended
        if _subject(was) != _subject(wait):
            return None
        try:
            if isinstance(result, Returned) and isinstance(wait, AwaitEvent):
                mailbox.validate_answer(request, result.value)
        except mailbox.InvalidAnswer:
            return None
        return result


def _subject(wait: Wait) -> object:
    return (wait.event, wait.key) if isinstance(wait, AwaitEvent) else wait
