"""A run's past, folded from its events."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lattice.contracts import events
from lattice.contracts.codec import EVENT, QUESTION, TIMER, request_json
from lattice.contracts.effects import (
    Address,
    CallModel,
    CallTool,
    Effect,
    Failure,
    FindModel,
    Returned,
    SettleDoubt,
    ValidateType,
    Wait,
)
from lattice.contracts.event_codec import decode
from lattice.contracts.events import Event
from lattice.contracts.outcomes import Outcome
from lattice.contracts.requests import Request
from lattice.interpreter.progress import NOT_RECORDED, PriorProgress

_ITEM = re.compile(r"\[\d*\]")


@dataclass(slots=True)
class RecordedEffect:
    """What one effect asked, and its result if it has ended."""

    request: Request
    result: object = NOT_RECORDED
    ended_seq: int | None = None
    """The number of the event that ended it."""
    was_called: bool = True

    @property
    def may_have_acted(self) -> bool:
        if not isinstance(self.request, CallTool) or self.request.effect == "read":
            return False
        return self.was_called and not (
            isinstance(self.result, Failure) and self.result.nothing_done
        )


class History(PriorProgress):
    """The state that a run's events add up to, from which it is resumed, forked or replayed."""

    def __init__(self, recorded: Iterable[Event] = ()) -> None:
        self.next_seq = 0
        self.trace: str | None = None
        self.endings: dict[str, events.StepEnded] = {}
        self.effects: dict[Address, RecordedEffect] = {}
        self.stop: tuple[int, Outcome] | None = None
        """The cancel or cap that last stopped the run, after the number of its event."""
        self.has_alerted = False
        self.is_stalled = False
        """It was resumed, and since then has neither ended a step nor begun to wait."""
        self.forks: list[str] = []
        """The forks that took over from this run."""
        self.repeats: dict[str, events.CallRepeated] = {}
        """By step, the earlier call that its latest attempt met."""
        self.open_requests: set[Address] = set()
        self.recent_requests: set[Address] = set()
        """Those opened since the run last began to wait."""
        self._failures: dict[str, Outcome] = {}
        self._first_attempts: dict[str, int] = {}
        self._next_attempts: dict[str, int] = {}
        self._acted: set[str] = set()
        for event in recorded:
            self.apply(event)

    def apply(self, event: Event) -> None:
        """Take in the run's next event."""
        self.next_seq = event.seq + 1
        step, payload = event.step, decode(event)
        # Nearly every event is one of these three, and `match` would be slower to find them.
        if type(payload) is events.StepEnded:
            self.endings[step], self.is_stalled = payload, False
        elif type(payload) is events.ToolCallStarted:
            self._begin(step, payload.attempt, payload.request)
            if self.repeats and payload.reserved is not None:
                self.repeats.pop(step, None)
            if payload.request.effect == "once":
                self._acted.update(enclosing(step), [step])
        elif type(payload) is events.CallEnded:
            recorded = self.effects[Address(step, payload.attempt)]
            recorded.result, recorded.ended_seq = payload.result, event.seq
            recorded.was_called = payload.was_called
        else:
            self._apply_other(step, payload, event.seq)

    def outcome(self, path: str) -> Outcome | None:
        return self.endings[path].outcome if path in self.endings else None

    def is_replaced(self, path: str) -> bool:
        return path in self.endings and self.endings[path].is_replaced

    def failure(self, path: str) -> Outcome | None:
        return self._failures.get(path)

    def result(self, address: Address, effect: Effect) -> object:
        # The configuration may have changed, so a model is always looked up anew.
        if (recorded := self.effects.get(address)) is None or isinstance(effect, FindModel):
            return NOT_RECORDED
        now, then = request_json(effect), request_json(recorded.request)
        is_same = (
            now == then
            if isinstance(effect, CallModel | ValidateType)
            else now["type"] == then["type"]
        )
        return recorded.result if is_same else NOT_RECORDED

    def first_attempt(self, step: str) -> int:
        return self._first_attempts.get(step, 0)

    def has_acted(self, path: str) -> bool:
        return path in self._acted

    def interrupted_calls(self) -> list[tuple[Address, CallTool]]:
        """Return the `once` calls that began and never came back."""
        return [
            (address, call)
            for address, each in self.effects.items()
            if each.ended_seq is None
            and isinstance(call := each.request, CallTool)
            and call.effect == "once"
        ]

    def unsettled_calls(self) -> list[str]:
        """Return the steps whose call may have changed something, but which have no ending."""
        acted = {address.step for address, each in self.effects.items() if each.may_have_acted}
        return sorted(acted - self.endings.keys())

    def failed_steps(self) -> list[str]:
        """Return the steps that failed the run, but none that an edge or `on_error` dealt with."""
        fatal = {path for path, ended in self.endings.items() if ended.is_fatal}
        return sorted(
            path
            for path in fatal
            if all(outer in fatal or outer not in self.endings for outer in enclosing(path))
        )

    def last_call(self, step: str) -> CallTool | None:
        """Return the last tool call that the step asked for."""
        for attempt in reversed(range(self._next_attempts.get(step, 0))):
            recorded = self.effects.get(Address(step, attempt))
            if recorded and isinstance(recorded.request, CallTool):
                return recorded.request
        return None

    def result_of_call(self, step: str) -> Returned | None:
        """Return what the step's call gave, or what a person said that it gave."""
        for attempt in reversed(range(self._next_attempts.get(step, 0))):
            recorded = self.effects.get(Address(step, attempt))
            is_call = recorded and isinstance(recorded.request, CallTool | SettleDoubt)
            if recorded and is_call and isinstance(recorded.result, Returned):
                return recorded.result
        return None

    def last_wait(self, step: str) -> tuple[Wait, Returned | Failure] | None:
        """Return the step's last wait that ended, with its result."""
        for attempt in reversed(range(self._next_attempts.get(step, 0))):
            each = self.effects.get(Address(step, attempt))
            if each and isinstance(each.request, Wait):
                result = each.result
                return (each.request, result) if isinstance(result, Returned | Failure) else None
        return None

    def _apply_other(self, step: str, payload: events.Payload, seq: int) -> None:
        match payload:
            case events.ModelCallStarted():
                self._begin(step, payload.attempt, payload.request)
            case events.EffectPerformed():
                self._end(self._begin(step, payload.attempt, payload.request), payload.result, seq)
            case events.RequestOpened():
                address = self._begin(step, payload.attempt, payload.request)
                self.open_requests.add(address)
                self.recent_requests.add(address)
            case events.RequestAnswered():
                self._end(Address(step, payload.attempt), payload.result, seq)
                if isinstance(payload.result, Failure) and payload.result.nothing_done:
                    self.repeats.pop(step, None)
            case events.CallRepeated():
                self.repeats[step] = payload
            case events.EffectWithdrawn():
                self.open_requests.discard(Address(step, payload.attempt))
                if payload.request_type in (QUESTION, TIMER, EVENT):
                    self._start_afresh(step)
            case events.RunStarted():
                self.trace = payload.trace
            case events.ScopeFailing():
                self._failures[step] = payload.outcome
            case events.RunReopened():
                self._failures.clear()
                for path in payload.steps:
                    self.endings.pop(path, None)
                    self._start_afresh(path)
            case events.RunStopping():
                self.stop = seq, payload.why
            case events.RunResumed():
                self.stop, self.is_stalled = None, True
            case events.RunSettled():
                self.is_stalled = False
                self.recent_requests.clear()
            case events.RunForked():
                self.forks.append(payload.fork_id)
            case events.BudgetAlert():
                self.has_alerted = True

    def _begin(self, step: str, attempt: int, request: Request) -> Address:
        self.effects[address := Address(step, attempt)] = RecordedEffect(request)
        # A resumed step looks its model up again, so attempts do not always come in order.
        if attempt >= self._next_attempts.get(step, 0):
            self._next_attempts[step] = attempt + 1
        return address

    def _end(self, address: Address, result: object, seq: int) -> None:
        recorded = self.effects[address]
        recorded.result, recorded.ended_seq = result, seq
        self.open_requests.discard(address)

    def _start_afresh(self, step: str) -> None:
        self._first_attempts[step] = self._next_attempts.get(step, 0)


def without_items(path: str) -> str:
    """Return the node that a step ran: `a/b` for `a[0]/b`."""
    return _ITEM.sub("", path)


def enclosing(path: str) -> Iterator[str]:
    """Yield the steps around this one: `a`, `a[0]` and `a[0]/b` for `a[0]/b[1]`."""
    return (path[:at] for at, character in enumerate(path) if character in "[/")
