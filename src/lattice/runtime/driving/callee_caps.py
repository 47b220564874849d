"""Counts what each call of a workflow that has a `budget` has spent."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from lattice.contracts import events
from lattice.contracts.effects import Address, Cost
from lattice.contracts.event_codec import decode
from lattice.lir.nodes import Budget
from lattice.lir.program import Program
from lattice.runtime.reading.history import enclosing, without_items


class CalleeCaps:
    """The callees' budgets in one run. A CALL inside a MAP or LOOP has a new one each time."""

    def __init__(self, program: Program) -> None:
        self.budgets = program.callee_budgets
        self._spent: defaultdict[str, Cost] = defaultdict(Cost)

    def around(self, step: str) -> Iterator[tuple[str, Budget]]:
        """Yield each CALL with a budget that holds the step."""
        for path in enclosing(step) if self.budgets else ():
            if not path.endswith("]") and (budget := self.budgets.get(without_items(path))):
                yield path, budget

    def count(self, step: str, cost: Cost) -> None:
        for path, _ in self.around(step):
            spent = self._spent[path]
            self._spent[path] = Cost(spent.nanos + cost.nanos, spent.tokens + cost.tokens)

    def passed_by(self, step: str, more: Cost) -> tuple[str, Budget] | None:
        """Return a CALL whose budget would be passed if the step spent this much more."""
        for path, budget in self.around(step):
            amounts = zip(self._spent[path], more, (budget.nanos, budget.tokens), strict=True)
            if any(cap is not None and spent + extra > cap for spent, extra, cap in amounts):
                return path, budget
        return None

    def restore(self, recorded: Iterable[events.Event]) -> None:
        """Count what the run spent before it was resumed."""
        reserved: dict[Address, Cost] = {}

        def settle(address: Address, used: Cost) -> None:
            held = reserved.pop(address, Cost())
            self.count(address.step, Cost(used.nanos - held.nanos, used.tokens - held.tokens))

        for event in recorded:
            match payload := decode(event):
                case events.ModelCallStarted() | events.ToolCallStarted() if payload.reserved:
                    reserved[Address(event.step, payload.attempt)] = payload.reserved
                    self.count(event.step, payload.reserved)
                case events.CallEnded() if payload.used:
                    settle(Address(event.step, payload.attempt), payload.used)
                case events.EffectWithdrawn():
                    settle(Address(event.step, payload.attempt), Cost())
