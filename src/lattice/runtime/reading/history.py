"""A run's past, folded from its events."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lattice.contracts import events
from lattice.contracts.codec import outcome_from, request_json, result_from
from lattice.contracts.effects import Address, CallModel, Effect, Failure, FindModel
from lattice.contracts.events import Event
from lattice.contracts.outcomes import Outcome
from lattice.interpreter.past import NOT_RECORDED, Past
from lattice.lir.values import Json

_ITEM = re.compile(r"\[\d*\]")


@dataclass(slots=True)
class Recorded:
    """One effect: what was asked, and the event that ended it, if one has."""

    request: dict[str, Json]
    ended: Event | None = None

    @property
    def result(self) -> object:
        return NOT_RECORDED if self.ended is None else result_from(self.ended.data["result"])

    @property
    def may_have_acted(self) -> bool:
        if self.request.get("effect", "read") == "read":
            return False
        return not (isinstance(result := self.result, Failure) and result.nothing_done)


class History(Past):
    def __init__(self, recorded: Iterable[Event] = ()) -> None:
        self.next_seq = 0
        self.trace: str | None = None
        self.endings: dict[str, Event] = {}
        self.effects: dict[Address, Recorded] = {}
        self.stop: Event | None = None
        """What last stopped the run from outside: a cancel or a cap."""
        self.has_alerted = False
        self.forks: list[str] = []
        """The forks of this failed run that were allowed to make its remaining calls."""
        self.open_requests: set[Address] = set()
        self._failures: dict[str, Outcome] = {}
        self._first_attempts: dict[str, int] = {}
        self._next_attempts: dict[str, int] = {}
        self._acted: set[str] = set()
        for event in recorded:
            self.apply(event)

    def apply(self, event: Event) -> None:
        self.next_seq = event.seq + 1
        step, data = event.step, event.data
        match event.kind:
            case events.RUN_STARTED:
                self.trace = data.get("trace")
            case events.STEP_ENDED:
                self.endings[step] = event
            case events.EFFECT_STARTED | events.EFFECT_ENDED:
                self._apply_effect(Address(step, data["attempt"]), event)
            case events.EFFECT_WITHDRAWN:
                self.open_requests.discard(Address(step, data["attempt"]))
                if data["type"] == "question":
                    self._start_afresh(step)
            case events.SCOPE_FAILING:
                self._failures[step] = outcome_from(data)
            case events.RUN_REOPENED:
                self._failures.clear()
                for path in data["steps"]:
                    self.endings.pop(path, None)
                    self._start_afresh(path)
            case events.RUN_STOPPING:
                self.stop = event
            case events.RUN_RESUMED:
                self.stop = None
            case events.RUN_STATUS if "fork" in data:
                self.forks.append(data["fork"])
            case events.ALERT:
                self.has_alerted = True

    def outcome(self, path: str) -> Outcome | None:
        return outcome_from(self.endings[path].data) if path in self.endings else None

    def failure(self, path: str) -> Outcome | None:
        return self._failures.get(path)

    def result(self, address: Address, effect: Effect) -> object:
        # The configuration may have changed, so a model is always looked up anew.
        if (recorded := self.effects.get(address)) is None or isinstance(effect, FindModel):
            return NOT_RECORDED
        request = request_json(effect)
        if isinstance(effect, CallModel) and request != recorded.request:
            return NOT_RECORDED
        return recorded.result if request["type"] == recorded.request["type"] else NOT_RECORDED

    def first_attempt(self, step: str) -> int:
        return self._first_attempts.get(step, 0)

    def has_acted(self, path: str) -> bool:
        return path in self._acted

    def interrupted_calls(self) -> list[Address]:
        """The `once` calls that began and never came back."""
        return [
            address
            for address, each in self.effects.items()
            if each.ended is None and each.request.get("effect") == "once"
        ]

    def unsettled_calls(self) -> list[str]:
        """The steps whose call may have changed something, but which have no ending."""
        acted = {address.step for address, each in self.effects.items() if each.may_have_acted}
        return sorted(acted - self.endings.keys())

    def failed_steps(self) -> list[str]:
        """What failed the run. Failures that an edge or `on_error` dealt with stand."""
        fatal = {path for path, event in self.endings.items() if event.data.get("fatal")}
        return sorted(
            path
            for path in fatal
            if all(outer in fatal or outer not in self.endings for outer in enclosing(path))
        )

    def last_call(self, step: str) -> dict[str, Json] | None:
        for attempt in reversed(range(self._next_attempts.get(step, 0))):
            recorded = self.effects.get(Address(step, attempt))
            if recorded and "effect" in recorded.request:
                return recorded.request
        return None

    def _apply_effect(self, address: Address, event: Event) -> None:
        if "request" in event.data:
            self.effects[address] = Recorded(event.data["request"])
            # A resumed step looks its model up again, so attempts do not always come in order.
            if address.attempt >= self._next_attempts.get(address.step, 0):
                self._next_attempts[address.step] = address.attempt + 1
            if event.data["request"].get("effect") == "once":
                self._acted.update(enclosing(address.step), [address.step])
        if "request_id" in event.data:
            self.open_requests.add(address)
        if event.kind == events.EFFECT_ENDED:
            self.effects[address].ended = event
            self.open_requests.discard(address)

    def _start_afresh(self, step: str) -> None:
        self._first_attempts[step] = self._next_attempts.get(step, 0)


def without_items(path: str) -> str:
    """The node that a step ran: `a/b` for `a[0]/b`."""
    return _ITEM.sub("", path)


def enclosing(path: str) -> Iterator[str]:
    """`a[0]/b[1]/c` is inside `a`, `a[0]`, `a[0]/b` and `a[0]/b[1]`."""
    return (path[:at] for at, character in enumerate(path) if character in "[/")
