"""Spending. A call reserves its maximum in the journal first, and gets back what it did not use.

So neither concurrent calls nor a crash can pass a cap: a call whose usage never comes back
simply stays charged in full.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

from lattice.contracts.effects import Cost
from lattice.contracts.events import BudgetAlert
from lattice.contracts.models import ModelProfile
from lattice.lir.errors import ConfigError, LatticeError
from lattice.lir.program import Program
from lattice.lir.values import dollars_text, model_nanos
from lattice.runtime.driving.callee_caps import CalleeCaps
from lattice.runtime.driving.log import RunLog
from lattice.runtime.reading.costs import is_unreported
from lattice.runtime.reading.history import History

_POLL_SECONDS, _SHARED_POLL_SECONDS = 0.005, 0.05


class _Blocked(NamedTuple):
    """Why a reservation was refused: which cap, and whether calls under way may free it."""

    capped: str
    """The run, the batch or the step of a CALL whose cap is in the way."""
    may_ease: bool


class CapReached(LatticeError):
    """The next call could pass the cap of its run, its batch or a callee that holds it."""

    code = "budget"


def model_cost(profile: ModelProfile, input_tokens: int, output_tokens: int) -> Cost:
    """Return what these tokens cost. With no price, only the tokens count."""
    nanos = model_nanos(profile.usd_per_mtok or (0, 0), input_tokens, output_tokens)
    return Cost(nanos, input_tokens + output_tokens)


def require_price(profile: ModelProfile) -> None:
    if profile.usd_per_mtok is None:
        raise ConfigError(
            f"the price of {profile.name} is unknown, so a limit in dollars cannot be kept",
            fix="give it `usd_per_mtok = [input, output]` in lattice.toml",
            code="unknown_price",
        )


class Reservations:
    """Keeps one run within its caps, by reserving each call's largest cost before it is made."""

    def __init__(
        self, log: RunLog, holds: Counter[str], program: Program, history: History
    ) -> None:
        """`holds` counts the calls under way for each run and batch, across this runtime."""
        self._log = log
        self._run = log.run
        self._holds = holds
        self._warn_at = (
            program.budget.warn_at if program.budget and not history.has_alerted else None
        )
        self._callees = CalleeCaps(program)
        if self._callees.budgets and history.effects:
            self._callees.restore(log.journal.runs.events(log.run.run_id))

    def caps_dollars(self, step: str) -> bool:
        if any(budget.nanos is not None for _, budget in self._callees.around(step)):
            return True
        batch = self._run.batch_id and self._log.journal.batches.get(self._run.batch_id)
        return self._run.max_nanos is not None or bool(batch and batch.max_nanos is not None)

    @asynccontextmanager
    async def reserve(
        self, step: str, most: Cost, record_intent: Callable[[], object]
    ) -> AsyncIterator[None]:
        """Hold a reservation around a call, first waiting for any others that are in its way."""
        if not any(most):
            await self._log.commit_together(record_intent, durable=True)
            yield
            return
        run, is_shared = self._run, self._log.journal.is_shared
        while blocked := self._try_to_reserve(step, most, record_intent):
            if not blocked.may_ease:
                raise self._refusal(blocked.capped, step, most)
            await asyncio.sleep(_SHARED_POLL_SECONDS if is_shared else _POLL_SECONDS)
        holders = Counter(filter(None, (run.run_id, run.batch_id)))
        self._holds += holders
        try:
            yield
        finally:
            self._holds -= holders
            run.reservations -= 1

    def settle(self, step: str, reserved: Cost, used: Cost, result: object = None) -> None:
        """Replace a reservation with what the call used, as far as its result tells that."""
        if reserved.nanos and not is_unreported(result, used):
            self._run.totals.unreported_calls -= 1
        change = Cost(used.nanos - reserved.nanos, used.tokens - reserved.tokens)
        self._count(step, change)
        if (batch := self._run.batch_id) and any(change):
            spend = self._log.journal.batches.spend
            self._log.with_next_commit(lambda: spend(batch, *change, within_caps=False))
        if self._holds[self._run.run_id] <= 1:  # Otherwise the totals hold others' maximums.
            self._alert_once()

    def _try_to_reserve(
        self, step: str, most: Cost, record_intent: Callable[[], object]
    ) -> _Blocked | None:
        run, before = self._run, self._run.reservations
        if callee := self._callees.passed_by(step, most):
            return _Blocked(callee[0], may_ease=bool(self._holds[run.run_id]))
        if self._passes(most, 1):
            return _Blocked(run.run_id, may_ease=bool(self._holds[run.run_id]))
        try:
            with self._log.committing():
                if run.batch_id and (blocked := self._charge(run.batch_id, most)):
                    return blocked
                self._count(step, most)
                run.totals.unreported_calls += bool(most.nanos)
                run.reservations += 1
                record_intent()
        except BaseException:
            run.reservations = before
            raise
        return None

    def _charge(self, batch_id: str, most: Cost) -> _Blocked | None:
        batches = self._log.journal.batches
        if batches.spend(batch_id, *most, within_caps=True):
            return None
        if batches.get(batch_id) is None:  # It was pruned, and this run was kept.
            return None
        if self._holds[batch_id] or batches.is_reserved_elsewhere(batch_id):
            return _Blocked(batch_id, may_ease=True)
        # Another process's last call may have come back between those two questions.
        if batches.spend(batch_id, *most, within_caps=True):
            return None
        return _Blocked(batch_id, may_ease=False)

    def _passes(self, more: Cost, share: float) -> bool:
        run = self._run
        spent = (run.totals.nanos + more.nanos, run.totals.tokens + more.tokens)
        caps = (run.max_nanos, run.max_tokens)
        return any(cap is not None and n > cap * share for n, cap in zip(spent, caps, strict=True))

    def _count(self, step: str, cost: Cost) -> None:
        self._callees.count(step, cost)
        self._run.totals.nanos += cost.nanos
        self._run.totals.tokens += cost.tokens

    def _alert_once(self) -> None:
        if self._warn_at is not None and self._passes(Cost(), self._warn_at):
            totals, share, self._warn_at = self._run.totals, self._warn_at, None
            used = _in_words(totals.nanos, totals.tokens)
            message = f"the run has used {used}, over {share:.0%} of its budget"
            self._log.add("", BudgetAlert(message, share))

    def _refusal(self, blocker: str, step: str, most: Cost) -> CapReached:
        if budget := dict(self._callees.around(step)).get(blocker):
            return CapReached(
                f"the next call could use {_in_words(*most)}, which would pass the cap of"
                f" {_in_words(budget.nanos, budget.tokens)} on the workflow that `{blocker}` calls."
                " To go on: raise that workflow's `budget`, and run it again",
                details={"capped": blocker},
            )
        batch = self._log.journal.batches.get(blocker)
        capped = batch or self._run
        cap = _in_words(capped.max_nanos, capped.max_tokens)
        return CapReached(
            f"the next call could use {_in_words(*most)}, which would pass the"
            f" {'batch' if batch else 'run'}'s cap of {cap}",
            details={"capped": blocker},
        )


def _in_words(nanos: int | None, tokens: int | None) -> str:
    dollars = [] if nanos is None else [dollars_text(nanos)]
    return " and ".join(dollars + ([] if tokens is None else [f"{tokens:,} tokens"]))
